import json

import numpy as np
import pandas as pd

from outfold.analysis.validation import profile
from outfold.app.checking import check_table
from outfold.core.settings.serving import CheckSettings
from outfold.data.reading import read_batches
from outfold.report.chapters.data import check_chapters

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "row": np.arange(6000),
        "x": np.where(np.arange(6000) % 10, RANDOM.normal(size=6000), np.nan),
        "late": [None] * 3000 + ["a", "b"] * 1500,
        "y": ["no"] * 5000 + ["yes", "no"] * 500,
    }
)


def test_a_streamed_profile_has_exact_counts_and_extremes(monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 1000)
    result = profile.profile_batches(read_batches(FRAME, rows=1500))
    x, late = result.columns["x"], result.columns["late"]
    assert (result.rows, x.missing, late.missing, late.type) == (6000, 600, 3000, "category")
    assert (x.spread[0], x.spread[2]) == (FRAME.x.min(), FRAME.x.max())
    assert 1000 <= len(result.sample) <= 1004
    assert (result.sample.frame.row == result.numbers - 1).all()
    assert abs(result.numbers.mean() - 3000) < 200


def test_a_users_own_expectation_sees_every_row_of_a_long_table(monkeypatch, tmp_path):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 1000)
    clause = {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "order"}}
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": [clause]}))
    frame = FRAME.assign(order=FRAME.row.replace(4000, 2000) + 0.5)
    check = check_table(frame, CheckSettings(suite=tmp_path / "suite.json"))
    (broken,) = (each for each in check.findings if each.status == "failed")
    assert broken.rows == (2001, 4001)


def test_the_summary_of_a_check():
    (chapter,) = check_chapters(check_table(FRAME, CheckSettings(target="y")))
    columns = chapter.summary["columns"]
    assert {name: (each["type"], each["missing"]) for name, each in columns.items()} == {
        "row": ("identifier", 0),
        "x": ("number", 600),
        "late": ("category", 3000),
        "y": ("boolean", 0),
    }
    assert (chapter.summary["task"], chapter.summary["positive"]) == ("binary", "yes")
    assert chapter.summary["features"]["dropped"] == {"row": "identifier"}


def test_a_wide_table_lists_its_target_and_left_out_columns_first():
    frame = pd.DataFrame(RANDOM.normal(size=(12, 101))).assign(same=1, y=["a", "b"] * 6)
    (chapter,) = check_chapters(check_table(frame, CheckSettings(target="y")))
    assert chapter.tables["columns"].column[:3].tolist() == ["y", "same", "0"]
