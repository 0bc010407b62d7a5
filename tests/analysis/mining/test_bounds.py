import numpy as np
import pytest
from scipy.stats import binom

from outfold.bounds import (
    margin_dimension,
    minimise_structural_risk,
    pac_rows,
    rows_for_precision,
    validation_bound,
    vc_bound,
)
from outfold.core.errors import InputError
from outfold.core.problem import Target
from outfold.learn.selection.screening import response, unit_columns
from outfold.learn.selection.structural_risk import by_structural_risk


def test_worked_values():
    # ε = 0.004 (ln 2000 + 1) + 0.0004 ln 80 = 0.0361564, and sqrt(1 + 0.4/ε) = 3.473191.
    assert vc_bound(0.1, 10_000, 10).value == pytest.approx(0.180867, abs=2e-6)
    # ε = 0.002 (ln 20 + ln 20) = 0.0119829, and sqrt(1 + 0.4/ε) = 5.863519.
    assert validation_bound(0.1, 1000, 20).value == pytest.approx(0.141123, abs=2e-6)
    assert margin_dimension(2, 3) == 37
    assert margin_dimension(2, 3, features=5) == 6
    # 10 (ln 973 + ln 20) = 98.8
    assert pac_rows(0.1, models=973) == 99
    # 2 ln 40,000 / (0.1 x 0.6)² = 5887.02
    assert pac_rows(0.1, models=1000, noise=0.2) == 5888
    # 240 log2 130 = 1685.4
    assert pac_rows(0.1, dimension=3) == 1686
    # The sizes that pollsters use for three points either way; and ln 40 / 0.0018 = 2049.4.
    assert rows_for_precision(0.03, error=0.5) == 1068
    assert rows_for_precision(0.03) == 2050


def test_a_bound_that_says_nothing_is_vacuous_however_large_the_class():
    assert not vc_bound(0, 1000, 10).vacuous
    assert all(vc_bound(0, 100, dimension).vacuous for dimension in (20, 200, 600, 1e9))


def test_structural_risk_stops_where_the_fit_no_longer_pays():
    errors, dimensions = [0.4, 0.1, 0.09, 0.0], [2, 5, 50, 5000]
    assert minimise_structural_risk(errors, dimensions, 5000)[0] == 1
    assert minimise_structural_risk(errors, dimensions, 50_000_000)[0] == 3


@pytest.mark.parametrize("confidence", [0.5, 0.95])
@pytest.mark.parametrize(
    ("rows", "models", "truth"), [(50, 1, 0.1), (200, 100, 0.3), (999, 9, 0.02)]
)
def test_the_validation_bound_holds_for_the_luckiest_model(rows, models, truth, confidence):
    best = np.random.default_rng(0).binomial(rows, truth, (2000, models)).min(axis=1) / rows
    held = [validation_bound(error, rows, models, confidence).value >= truth for error in best]
    assert np.mean(held) >= confidence


def best_threshold(rows, noise, random):
    """The training error and distance from 0.5 of the best cut of a line: VC dimension 1."""
    x = np.sort(random.random(rows))
    labels = (x > 0.5) ^ (random.random(rows) < noise)
    errors = (~labels).sum() + np.r_[0, np.cumsum(np.where(labels, 1, -1))]
    return errors.min() / rows, abs(np.r_[0, x][errors.argmin()] - 0.5)


def test_the_vc_bound_holds_where_the_training_error_does_not():
    random = np.random.default_rng(1)
    training, distance = np.transpose([best_threshold(400, 0.2, random) for _ in range(1000)])
    true, bounds = 0.2 + 0.6 * distance, [vc_bound(error, 400, 1) for error in training]
    assert not any(bound.vacuous for bound in bounds)
    assert np.mean([bound.value for bound in bounds] >= true) >= 0.95
    assert np.mean(training >= true) < 0.5


@pytest.mark.parametrize("noise", [0, 0.2])
def test_the_pac_rows_are_enough(noise):
    random = np.random.default_rng(2)
    rows = pac_rows(0.1, dimension=1, noise=noise)
    assert np.mean([best_threshold(rows, noise, random)[1] <= 0.1 for _ in range(200)]) >= 0.95

    # The hardest finite class: every wrong model errs on its own random tenth of the rows.
    rows = pac_rows(0.1, models=200, noise=noise)
    disagreements = random.binomial(rows, 0.1, (1000, 199))
    fooled = 2 * random.binomial(disagreements, noise) >= disagreements
    assert np.mean(~fooled.any(axis=1)) >= 0.95


@pytest.mark.parametrize("truth", [0.05, 0.2, 0.5])
def test_the_rows_for_a_precision_give_it(truth):
    def coverage(rows):
        errors = np.arange(rows + 1)
        return binom.pmf(errors, rows, truth)[np.abs(errors / rows - truth) <= 0.01].sum()

    assert coverage(rows_for_precision(0.01)) >= 0.95
    assert coverage(rows_for_precision(0.01, truth)) == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("classes", [(), ("a", "b")])
def test_structural_risk_picks_the_columns_that_matter(classes):
    random = np.random.default_rng(3)
    x = random.normal(size=(3000, 30))
    y = x[:, [4, 9, 20]].sum(axis=1) + random.normal(0, 0.3, 3000)
    target = Target("y", "binary" if classes else "regression", classes)
    basis = response((y > 0).astype(int) if classes else y, target)
    assert set(by_structural_risk(unit_columns(x), basis, 0)) == {4, 9, 20}


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: vc_bound(10, 100, 3), "error"),
        (lambda: vc_bound(0.1, 0, 3), "rows"),
        (lambda: validation_bound(0.1, 100, confidence=95), "confidence"),
        (lambda: pac_rows(0.1), "either"),
        (lambda: pac_rows(0.1, models=5, noise=0.5), "noise"),
    ],
)
def test_impossible_arguments_are_named(call, named):
    with pytest.raises(InputError, match=named):
        call()
