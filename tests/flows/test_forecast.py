"""The forecast flow, through the command line, a config, Python and Dask."""

import json
from pathlib import Path

import pandas as pd
import pytest

import outfold

ROOT = Path(__file__).parents[2]
QUICK = {"series": "city", "models": "ets,linear"}


@pytest.fixture(scope="module")
def houses():
    return pd.read_csv(ROOT / "data" / "houses.csv").query("month >= '2008'")


def test_a_later_run_scores_the_forecast_and_can_fail_on_it(cli, houses, tmp_path):
    houses.query("month < '2015'").to_csv(tmp_path / "2014.csv", index=False)
    houses.query("month >= '2015'").drop(columns="sales").to_csv(
        tmp_path / "ahead.csv", index=False
    )
    flags = ["--target", "sales", "--time", "month", "--horizon", 6, "--series", "city"]
    flags += ["--models", "ets,linear", "--future", tmp_path / "ahead.csv", "--json"]
    first = cli("forecast", tmp_path / "2014.csv", *flags, "--out", tmp_path / "first")
    assert first.code == 0, first.err
    summary, rows = json.loads(first.out), pd.read_csv(tmp_path / "first" / "forecast.csv")
    assert list(rows) == ["city", "month", "prediction", "low", "high"]
    assert list(rows["month"]) == [f"2015-0{month}-01" for month in range(1, 7)] * 6
    assert summary["score"]["metric"] == "mase" and summary["features"]["known_ahead"] == [
        "listings"
    ]
    assert summary["score"]["value"] < summary["score"]["baseline"]
    assert "Total of 6 series" in (tmp_path / "first" / "report.html").read_text()

    tripled = houses.assign(
        sales=houses["sales"].where(houses["month"] < "2015", houses["sales"] * 3)
    )
    tripled.to_csv(tmp_path / "2015.csv", index=False)
    config = {"flow": "forecast", "data": "2015.csv", "target": "sales", "time": "month", **QUICK}
    (tmp_path / "job.yaml").write_text(
        json.dumps(config | {"horizon": 6, "fail_on": "forecast_error"})
    )
    second = cli("run", tmp_path / "job.yaml", "--json")
    (earlier,) = json.loads(second.out)["earlier_forecasts"]
    assert (second.code, earlier["run_id"], earlier["values"]) == (3, summary["run_id"], 36)


def test_dask_gives_the_local_forecast(houses):
    from distributed import LocalCluster

    local = outfold.forecast(houses, "sales", "month", 3, **QUICK)
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = outfold.forecast(
            houses, "sales", "month", 3, dask=cluster.scheduler_address, **QUICK
        )
    pd.testing.assert_frame_equal(remote.tables["forecast"], local.tables["forecast"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [((), "('city' would do)"), (("--models", "teta"), "Did you mean 'theta'?")],
)
def test_bad_input_is_exit_2(cli, flags, message):
    named = ("--target", "sales", "--time", "month", "--horizon", 3)
    outcome = cli("forecast", ROOT / "data" / "houses.csv", *named, *flags)
    assert outcome.code == 2 and message in outcome.err
