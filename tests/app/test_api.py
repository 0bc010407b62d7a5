"""The Python front door, as a newcomer meets it."""

import inspect
import os
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import outfold
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import fields_of, parse_settings
from outfold.core.settings.runs import TrainSettings


@pytest.mark.parametrize("flow", FLOWS)
def test_every_setting_is_in_the_signature_and_the_help(flow, cli, capfd):
    function, entry = getattr(outfold, flow), FLOWS[flow]
    fields = fields_of(entry.settings_class)
    assert set(inspect.signature(function).parameters) == set(fields)
    assert "seed: the seed of" in inspect.unwrap(function).__doc__
    with pytest.raises(SystemExit):
        cli(flow, "--help")
    shown = capfd.readouterr().out
    assert all(f"--{n.replace('_', '-')}" in shown for n in fields if n not in entry.positional)


def test_classes_in_costs_need_not_be_text():
    given = {"data": "d", "target": "y", "costs": {True: {False: 5}, 2: {1.5: 1}}}
    assert parse_settings(TrainSettings, given).costs == {"True": {"False": 5}, "2": {"1.5": 1}}


def test_a_series_as_target_is_answered_in_one_line():
    frame = pd.DataFrame({"x": range(50), "y": range(50)})
    with pytest.raises(outfold.InputError, match="this Series. It is the name of the column"):
        outfold.train(frame[["x"]], frame["y"])


def test_a_result_offers_frames_and_names_them(trained):
    scores = trained.tables["scores"].set_index("metric")
    assert scores.loc["roc_auc", "value"] == trained["scores"]["roc_auc"]["value"]
    assert trained.tables["findings"]["code"].tolist() == [each.code for each in trained.findings]
    with pytest.raises(KeyError, match="Did you mean 'thresholds'"):
        trained.tables["threshold"]
    with pytest.raises(KeyError, match="Did you mean 'score'"):
        trained["Score"]


def test_a_result_keeps_its_model_when_another_takes_its_folder(trained, tmp_path):
    folder = shutil.copytree(trained.model_path, tmp_path / "model")
    (folder / "run.json").write_text('{"run_id": "a later run"}')
    assert replace(trained, model_path=folder).model.run_id == trained["run_id"]


def test_a_threshold_changes_the_decisions_alone(trained, credit):
    usual, eager = trained.predict(credit), outfold.predict(trained.model, credit, threshold=0.1)
    assert (eager["prediction"] == "bad").equals(usual["probability_bad"] > 0.1)
    assert eager["probability_bad"].equals(usual["probability_bad"])


def test_check_shows_years_as_years_and_no_rare_levels():
    cases = [f"case {row // 2}" for row in range(600)]
    frame = pd.DataFrame({"built": [1990, 2001, 2002] * 200, "case": cases})
    values = outfold.check(frame, types={"case": "category"}).tables["columns"]["values"]
    assert values.tolist() == ["1990 to 2002, median 2001", ""]


def test_a_run_on_a_frame_is_repeated_as_its_report_says(credit, tmp_path):
    (tmp_path / "run.yaml").write_text("flow: rules\ndata: DataFrame\n")
    result = outfold.run(tmp_path / "run.yaml", data=pd.read_csv(credit)[["Status", "Records"]])
    assert result["rows"] == 600
    assert "run.yaml&#39;, data=frame)" in result.html


def test_a_blank_name_is_refused_before_the_table_is_opened():
    with pytest.raises(outfold.InputError, match="'register' needs a name"):
        outfold.train("absent.csv", "y", register=" ")


def test_a_path_that_is_not_utf8_is_bad_input(credit, tmp_path):
    with pytest.raises(outfold.InputError, match="not valid UTF-8"):
        outfold.drift(credit, credit, out=tmp_path / os.fsdecode(b"caf\xe9"))
