"""A learnt contract against its own table, in Outfold and in plain Great Expectations."""

import json

import numpy as np
import pandas as pd
import pytest
from generated import AWKWARD, generated, saved

from outfold.adapters.validation.contract import validate_table
from outfold.analysis.validation.learning import learn_contract
from outfold.app.checking import check_table
from outfold.core.errors import InputError
from outfold.core.settings.serving import CheckSettings
from outfold.data.reading import read_table
from outfold.report.chapters.data import check_chapters


def plain_results(suite, frame):
    import great_expectations as gx

    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("a").add_dataframe_asset("a")
    batch = asset.add_batch_definition_whole_dataframe("a").get_batch({"dataframe": frame})
    suite = gx.ExpectationSuite(**json.loads(json.dumps(suite, allow_nan=False)))
    return batch.validate(suite, expectation_parameters=suite.suite_parameters).results


def rule(kind, column, **kwargs):
    return {"type": f"expect_column_{kind}", "kwargs": {"column": column, **kwargs}}


@pytest.mark.parametrize("seed", range(8))
def test_a_table_keeps_the_contract_learnt_from_it(seed, tmp_path):
    random = np.random.default_rng(seed)
    others = [str(name) for name in random.permutation(list(AWKWARD)) if "Skew" not in name]
    names = ["Skew.Maxis", "Skew.maxis", *others[: 9 if seed > 1 else None]]
    source = loaded = generated(random, [300, 120, 12, 40][seed % 4], names, random.random() / 2)
    if seed % 2:
        source = saved(source, tmp_path, "iso.csv")
        loaded = pd.read_csv(source)
    table = read_table(source)
    suite = learn_contract(table)
    for again in (table, read_table(source, schema=table.schema))[: 2 if seed < 2 else 1]:
        assert [each for each in validate_table(suite, again, names).findings if each.raised] == []
    results = plain_results(suite, loaded)
    assert len(results) >= len(names) - 2
    assert [each.expectation_config for each in results if not each.success] == []


def test_columns_that_differ_only_in_case_are_judged_apart():
    frame = generated(np.random.default_rng(0), 200, ["Skew.Maxis", "Skew.maxis"])
    table = read_table(frame)
    batch = read_table(frame * [1, 100], schema=table.schema)
    raised = [
        each for each in validate_table(learn_contract(table), batch, frame).findings if each.raised
    ]
    assert [(each.code, each.columns) for each in raised] == [("unit_change", ("Skew.maxis",))]


def test_a_contract_holds_no_value_of_one_person():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "pay": random.lognormal(10, 1, 301).round(2),
            "stamp": 1_700_000_013 + 1.5 * np.arange(301),
            "town": ["Oslo", "Rome"] * 150 + ["Pitcairn"],
        }
    )
    table = read_table(frame)
    suite = learn_contract(table)
    text = json.dumps(suite)
    assert "Oslo" in text and "Pitcairn" not in text
    for name in ("pay", "stamp"):
        assert not any(str(value) in text for value in frame[name].agg(["min", "median", "max"]))
    rare = read_table(frame[-1:], schema=table.schema)
    assert not any(each.raised for each in validate_table(suite, rare, frame).findings)


@pytest.mark.parametrize("name", ["iso.csv", "a.parquet"])
def test_a_users_suite_gets_the_verdicts_of_great_expectations_itself(name, tmp_path):
    frame = pd.DataFrame(
        {"zone": ["eu", "eu ", "us"] * 5, "n": range(15), "ok": ["yes", "no", "no"] * 5}
    )
    own = {
        "name": "mine",
        "suite_parameters": {"most": 10},
        "expectations": [
            rule("values_to_be_in_set", "zone", value_set=["eu", "us"]),
            rule("values_to_be_of_type", "n", type_="int64"),
            rule("values_to_be_in_set", "ok", value_set=["yes", "no"]),
            rule("max_to_be_between", "n", max_value={"$PARAMETER": "most"}),
            rule("min_to_be_between", "n", max_value={"$PARAMETER": "most"}),
        ],
    }
    path = saved(frame, tmp_path, name)
    table = read_table(path)
    first = validate_table(learn_contract(table), table, (), own)
    again = validate_table(first.suite, read_table(path, schema=table.schema), ())
    for validation in (first, again):
        verdicts = [each["success"] for each in validation.result["results"][-5:]]
        assert verdicts == [False, True, True, False, True]
    assert sum(each.success for each in plain_results(own, frame)) == 3
    with pytest.raises(InputError, match="suite_parameters"):
        validate_table({"expectations": []}, table, (), own | {"suite_parameters": {}})


def test_an_earlier_contract_has_size_columns_and_its_user_saw_parsed_values():
    size = rule("median_to_be_between", "|x|", min_value=0.2, max_value=20)
    size["meta"] = {"check": "unit_change", "of": "x", "usual": 2, "rows_needed": 5}
    suite = {"expectations": [size, rule("values_to_be_in_set", "ok", value_set=[True, False])]}
    frame = pd.DataFrame({"x": [-2.5, 0, 1.5] * 4, "ok": ["yes", "no"] * 6})
    for factor in (1, 100):
        batch = read_table(frame.assign(x=frame.x * factor))
        assert validate_table(suite, batch, ["x"]).broken == (factor == 100)


def test_a_boolean_that_predict_would_refuse_breaks_the_contract():
    table = read_table(pd.DataFrame({"ok": ["yes", "no"] * 20}))
    batch = read_table(pd.DataFrame({"ok": ["yes", "maybe"] * 20}), schema=table.schema)
    assert validate_table(learn_contract(table), batch, ["ok"]).broken


def test_an_empty_contract_is_not_said_to_be_kept():
    frame = pd.DataFrame({"x": [1.5, 2.5]})
    check = check_table(frame, CheckSettings(), None, {"expectations": []}, ["x"])
    assert check_chapters(check)[-1].verdict[0].startswith("Nothing was checked")
