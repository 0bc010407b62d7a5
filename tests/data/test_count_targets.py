"""Counts, amounts and events as targets, and their exposure."""

import numpy as np
import pandas as pd
import pytest
from simulated import policies, policy_problem

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings, TargetSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.runs import TrainSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem, code_labels

DIED = np.arange(40) % 4 > 0


def table_of(y, days=None):
    days = np.arange(len(y)) % 7 + 1.0 if days is None else days
    return read_table(
        pd.DataFrame({"x": np.sin(range(len(y))), "days": days, "y": y}), ReadSettings()
    )


def problem_of(y, days=None, **settings):
    return build_problem(table_of(y, days), TargetSettings(target="y", **settings))


def findings_of(problem, code):
    return [finding for finding in problem.findings if finding.code == code]


@pytest.mark.parametrize(
    ("target", "task"), [("claims", "poisson"), ("cost", "tweedie"), ("spending", "gamma")]
)
def test_an_exposure_alone_picks_the_deviance_and_makes_a_rate(target, task):
    problem, frame = policy_problem(target, 500), policies(500)[0]
    assert problem.target.task == task and "exposure" not in problem.features
    np.testing.assert_allclose(problem.y, frame[target] / frame["exposure"])
    np.testing.assert_allclose(problem.weights, frame["exposure"] / frame["exposure"].mean())
    np.testing.assert_allclose(problem.totals, frame[target], rtol=1e-12)
    (hint,) = findings_of(policy_problem(target, exposure=None), "counts_or_amounts")
    assert f"--metric {task}" in hint.message


def test_a_symmetric_target_gets_no_hint():
    y = np.random.default_rng(0).normal(50, 5, 500).round()
    assert not findings_of(problem_of(y), "counts_or_amounts")


@pytest.mark.parametrize(
    "values", [(0, 1), (1, 2), (False, True), ("FALSE", "TRUE"), ("no", "yes"), ("alive", "dead")]
)
def test_the_event_is_found_even_if_most_rows_have_it(values):
    y = np.where(DIED, values[1], values[0])
    problem = problem_of(y, exposure="days")
    assert problem.target.task == "poisson"
    np.testing.assert_array_equal(problem.totals, DIED)
    np.testing.assert_array_equal(code_labels(table_of(y), problem.target)[1], DIED)


def test_an_unclear_event_is_the_rarer_value_unless_it_is_named():
    y = np.where(DIED, "left", "stayed")
    guessed = problem_of(y, exposure="days")
    assert guessed.target.events == ("left", "stayed")
    assert findings_of(guessed, "task_guessed")[0].raised
    np.testing.assert_array_equal(problem_of(y, exposure="days", positive="left").totals, DIED)


def test_rows_without_exposure_are_left_out_and_their_events_counted():
    days = np.r_[0, 0, np.nan, np.arange(37) % 5 + 1]
    problem = problem_of(np.where(DIED, "dead", "alive"), days, exposure="days")
    (finding,) = findings_of(problem, "no_exposure")
    assert (
        len(problem) == 37 and finding.rows == (1, 2, 3) and "amount of 2 rows" in finding.message
    )


@pytest.mark.parametrize(
    ("y", "days", "settings", "message"),
    [
        (np.arange(40) % 5, np.arange(40.0) - 1, {"exposure": "days"}, "negative in row 1"),
        (np.arange(40) % 5, ["long", "short"] * 20, {"exposure": "days"}, "must be numbers"),
        (np.arange(40) % 5, None, {"exposure": "days", "weight": "days"}, "is the exposure"),
        (np.arange(40) % 5, None, {"exposure": "y"}, "is the target"),
        (np.arange(40) % 5 - 1, None, {"task": "poisson"}, "negative in 8 rows"),
        (np.arange(40) % 5, None, {"task": "gamma"}, "--metric tweedie"),
        (list("abcd") * 10, None, {"exposure": "days"}, "an event of two values"),
    ],
)
def test_what_cannot_be_a_rate_is_refused(y, days, settings, message):
    with pytest.raises(InputError, match=message):
        problem_of(y, days, **settings)


def test_a_deviance_or_a_power_names_the_task():
    def settings(**given):
        return parse_settings(TrainSettings, {"data": "a.csv", "target": "y"} | given)

    assert settings(metric="gamma").part(TargetSettings).task == "gamma"
    powered = settings(tweedie_power=1.2).part(TargetSettings)
    assert build_problem(table_of(np.arange(40) % 5), powered).target.deviance.power == 1.2
    for clash in ({"metric": "poisson", "tweedie_power": 1.2}, {"task": "binary", "exposure": "e"}):
        with pytest.raises(InputError, match="Leave"):
            settings(**clash)
