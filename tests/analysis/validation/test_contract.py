import json

import numpy as np
import pandas as pd
import pytest

from outfold.adapters.validation.contract import validate_table
from outfold.analysis.validation import screening
from outfold.analysis.validation.learning import learn_contract
from outfold.core.errors import InputError
from outfold.data.reading import read_table


def population(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": np.where(random.random(rows) < 0.2, np.nan, random.lognormal(8, 1.5, rows)),
            "debt": random.exponential(900, rows).round() * (random.random(rows) < 0.2),
            "home": random.choice(["rent", "own", "boat"], rows, p=[0.6, 0.39, 0.01]),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(0, 90, rows), "D"),
            "y": random.random(rows) < 0.3,
        }
    )


TRAINING = read_table(population(1000, 0))
SUITE = learn_contract(TRAINING, "y")
USED = ["income", "debt", "home", "day"]
BATCH = population(300, 1).drop(columns="y")


def raised(batch, suite=SUITE, used=USED, extra=None):
    validation = validate_table(suite, read_table(batch, schema=TRAINING.schema), used, extra)
    return [(each.code, each.status, *each.columns) for each in validation.findings if each.raised]


@pytest.fixture
def screened(monkeypatch):
    monkeypatch.setattr(screening, "_MAX_EXPECTATIONS", 0)


FAULTS = [
    (BATCH, []),
    (BATCH.rename(columns={"debt": "owed"}), [("missing_column", "failed", "debt")]),
    (BATCH.assign(income=BATCH.income * 100), [("unit_change", "failed", "income")]),
    (BATCH.assign(debt=BATCH.debt / 100), [("unit_change", "failed", "debt")]),
    (BATCH.assign(home=None), [("blank_column", "failed", "home")]),
    (BATCH.assign(day="soon"), [("wrong_type", "failed", "day")]),
    (BATCH.assign(debt=[-5, *BATCH.debt[1:]]), [("unusual_value", "warned", "debt")]),
    (BATCH.assign(home=["tent"] * 30 + ["own"] * 270), [("unusual_level", "warned", "home")]),
    (BATCH.assign(debt=BATCH.debt[:150]), [("missing_rate", "warned", "debt")]),
    (BATCH.assign(day=BATCH.day + pd.Timedelta(days=900)), []),
]


@pytest.mark.parametrize(("batch", "expected"), FAULTS)
def test_each_fault_is_named_alike_with_and_without_the_quick_look(request, batch, expected):
    assert raised(batch) == expected
    request.getfixturevalue("screened")
    assert raised(batch) == expected


def test_a_column_that_the_model_does_not_use_only_warns(screened):
    batch = BATCH.drop(columns="home").assign(debt=BATCH.debt * 100)
    assert {status for _, status, _ in raised(batch, used=["income"])} == {"warned"}


def test_new_values_in_a_column_that_the_model_does_not_use_are_no_news():
    batch = BATCH.assign(debt=[-5, *BATCH.debt[1:]], home="tent")
    assert raised(batch, used=["income"]) == []


def test_fresh_samples_of_any_size_pass(screened):
    for seed in range(2, 42):
        statuses = [status for _, status, *_ in raised(population([1, 5, 30, 500][seed % 4], seed))]
        assert "failed" not in statuses


def test_one_row_with_a_gap_is_not_a_blank_column_and_says_so(screened):
    table = read_table(BATCH[:1].assign(home=None), schema=TRAINING.schema)
    validation = validate_table(SUITE, table, USED)
    assert not validation.broken
    assert any(each.status == "not_run" and "home" in each.columns for each in validation.findings)


def test_the_suite_is_one_that_great_expectations_loads():
    import great_expectations as gx

    users = gx.get_context(mode="ephemeral")
    loaded = gx.ExpectationSuite(**json.loads(json.dumps(SUITE, allow_nan=False)))
    assert len(loaded.expectations) == len(SUITE["expectations"])
    assert raised(BATCH.assign(home=None), suite=loaded.to_json_dict()) == FAULTS[4][1]
    assert (
        gx.data_context.data_context.context_factory.project_manager.get_current_project() is users
    )


def test_an_edit_takes_effect(screened):
    edited = json.loads(json.dumps(SUITE))
    for clause in edited["expectations"]:
        if clause["kwargs"]["column"] == "debt" and clause["meta"]["check"] == "unusual_value":
            clause["kwargs"]["max_value"], clause["severity"] = 100, "critical"
    assert raised(BATCH, edited) == [("unusual_value", "failed", "debt")]


def test_a_users_own_suite_is_added_and_kept(tmp_path, screened):
    rule = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "income"}}
    path = tmp_path / "suite.json"
    path.write_text(json.dumps({"name": "mine", "expectations": [rule]}))
    validation = validate_table(SUITE, TRAINING, (), path)
    (failed,) = [each for each in validation.findings if each.raised]
    assert (failed.code, failed.status) == ("expectation", "failed")
    assert TRAINING.frame.income[np.array(failed.rows) - 1].isna().all()
    assert raised(BATCH, validation.suite) == [("expectation", "failed", "income")]
    assert raised(BATCH, extra={"expectations": [rule | {"severity": "warning"}]})[0][1] == "warned"


@pytest.mark.parametrize(
    "content",
    [
        "{",
        '{"expectations": 3}',
        '{"expectations": [{"type": "expect_magic", "kwargs": {}}]}',
        '{"expectations": [{"type": "expect_column_to_exist", "kwargs": {"colum": "a"}}]}',
    ],
)
def test_a_bad_suite_is_bad_input(tmp_path, content, screened):
    (tmp_path / "suite.json").write_text(content)
    with pytest.raises(InputError, match="suite"):
        raised(BATCH, extra=tmp_path / "suite.json")
