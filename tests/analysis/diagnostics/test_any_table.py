"""Whatever the table, a diagnosis gives findings and a page, without a warning or a crash."""

import numpy as np
import pandas as pd
import pytest

from outfold.analysis.diagnostics import run
from outfold.report.page import render_page

pytestmark = pytest.mark.filterwarnings("error")


def awkward_columns(random, rows):
    normal = random.normal(size=rows)
    columns = {
        "normal": normal,
        "copy": 2 * normal,
        "constant": np.ones(rows),
        "empty": np.full(rows, np.nan),
        "holed": np.where(random.random(rows) < 0.5, np.nan, normal**2),
        "one wild": np.r_[1e15, random.normal(size=rows - 1)],
        "tiny": 1e-12 * random.lognormal(size=rows),
        "one nonzero": np.r_[1.0, np.zeros(rows - 1)],
        "counts": random.poisson(0.5, rows).astype(float),
        "when": pd.to_datetime(np.r_[np.nan, random.integers(0, 9000, rows - 1)], unit="D"),
        "levels": pd.Categorical(random.choice(["a", "<b>", "c", None], rows)),
        "many levels": pd.Categorical(random.zipf(1.3, rows).astype(str)),
        "text": pd.array([f"note {'x' * (row % 7)}" for row in range(rows)], dtype="string"),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables(study, seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([10, 13, 30, 110, 220]))
    frame = awkward_columns(random, rows)
    x, noise, index = frame["normal"].to_numpy(), random.normal(size=rows), np.arange(rows)
    targets = [
        x + noise,
        3 * x + 1,
        np.exp(3 * (x + noise)),
        np.maximum(x + noise, 0).round(),
        x > np.median(x),
        index < 2,
        np.where(index == 0, 2, index % 2),
        index % 5,
    ]
    frame = frame[random.permutation(frame.columns)[: random.choice([1, 2, 5, 13])]]
    before = frame.copy()
    found = study(frame, targets[seed % 8], predict=seed % 5 == 0, thorough=seed % 3 == 0)
    assert {"outlier", "influential", "nonlinearity"} <= set(found.findings)
    for finding in found.findings.values():
        assert all(1 <= row <= rows for row in finding.rows)
        assert finding.value is None or np.isfinite(finding.value)
        assert "nan" not in finding.message.split()
    assert "<b>" not in render_page("Diagnosis", found.chapters).split("Flagged rows", 1)[1]
    pd.testing.assert_frame_equal(frame, before)


def test_the_same_seed_gives_the_same_findings(study, line):
    X, y = line
    X[::5, 0], y[:4] = np.nan, 40
    first, second = study(X, y), study(X, y)
    assert first.findings == second.findings
    pd.testing.assert_frame_equal(first.tables["coefficients"], second.tables["coefficients"])


def test_checks_that_cannot_run_say_why(study, line):
    X, y = line
    assert study(X[:8], y[:8])["outlier"].status == "not_run"
    exact = study(X, X[:, 0] - X[:, 1])["influential"]
    assert exact.status == "not_run" and "exactly" in exact.message


def test_a_sampled_table_keeps_its_row_numbers_and_says_so(study, line, monkeypatch):
    monkeypatch.setattr(run, "_QUICK", run.WorkLimits(80, 3_000, 100, 5, 1))
    X, y = line
    y[::30] += 40
    found = study(X, y, thorough=False)
    assert set(found["outlier"].rows) == set(found.diagnosis.rows) & set(range(1, 601, 30))
    assert "300 of the 600 rows" in found["outlier"].message
