"""The monthly job under examples/, and the configs under configs/production/."""

import runpy
import shutil
from pathlib import Path

import pandas as pd

import outfold
from outfold.app.deployments import read_jobs

ROOT = Path(__file__).parents[2]


def test_the_first_months_of_flights(tmp_path):
    main = runpy.run_path(ROOT / "examples" / "monthly_flights" / "run.py")["main"]
    january, february = main(tmp_path, 2, 3000)
    assert january["lifecycle"]["decision"] == "promoted"
    assert len(pd.read_csv(tmp_path / "out" / "2013-02" / "score" / "predictions.csv")) == 3000
    assert february["lifecycle"]["comparison"]["rows"] > 200
    assert february.tables["versions"]["version"].tolist() == [1, 2]
    # Scoring the month and judging its labels are one batch, and not two.
    assert february.tables["history"]["realised"].notna().tolist() == [True]


def test_the_production_configs_can_be_served_and_run(credit, tmp_path):
    configs = shutil.copytree(ROOT / "configs" / "production", tmp_path / "configs" / "production")
    (tmp_path / "data").mkdir()
    shutil.copy(credit, tmp_path / "data")
    shutil.copy(ROOT / "data" / "credit_later.csv", tmp_path / "data")
    assert [len(job.crons) for job in read_jobs(sorted(configs.iterdir()))] == [1, 1]
    turn = outfold.run(configs / "lifecycle.yaml", models="linear", cores=1)
    assert turn["lifecycle"]["decision"] == "promoted"
    assert outfold.run(configs / "score.yaml")["predictions"]["published"]
