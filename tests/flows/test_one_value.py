"""Every flow says the same in the terminal, the report, the summary and MLflow."""

import json

import numpy as np
import pandas as pd
import pytest
from flows.orders import orders
from one_value import assert_one_value

from outfold.app.cli.verdict import tell
from outfold.core.settings.flows import FLOWS

MODEL = "models:/first/1"
COMMANDS = {
    "forecast": "days.csv --target sold --time day --horizon 3 --models theta --cores 1",
    "diagnose": "batch.csv --target amount",
    "drift": "batch.csv moved.csv",
    "monitor": f"{MODEL} batch.csv",
    "cluster": "batch.csv --k 2",
    "rules": "batch.csv",
    "update": f"{MODEL} batch.csv",
    "score": f"{MODEL} moved.csv",
}
FIXTURES = {"train": "trained", "lifecycle": "first"}


@pytest.mark.parametrize("flow", FLOWS)
def test_one_fact_has_one_value(flow, request, first, cli, capfd, tmp_path, monkeypatch):
    if flow in FIXTURES:
        result = request.getfixturevalue(FIXTURES[flow])
        capfd.readouterr()
        tell(lambda: result, as_json=False)
        assert_one_value(result.summary, capfd.readouterr().out)
        return
    monkeypatch.chdir(tmp_path)
    batch = orders(80, 77)
    batch.to_csv("batch.csv", index=False)
    batch.drop(columns="amount").assign(size=batch["size"] + 5).to_csv("moved.csv", index=False)
    days = {"day": pd.date_range("2024-01-01", periods=40), "sold": 9 + np.cos(np.arange(40.0))}
    pd.DataFrame(days).to_csv("days.csv", index=False)
    done = cli(flow, *COMMANDS[flow].split(), "--out", "out")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert done.code == (3 if flow == "score" else 0)
    assert_one_value(summary, done.out)
    if flow in ("drift", "score"):
        assert summary["answer"]["reply"] == "no"
