"""One fact has one value in the diagnostics: in a finding, its badge, a table and a plot."""

import re

import numpy as np
import pytest
from analysis.diagnostics.conftest import Study

from outfold.report.blocks import Grid, Plot, Points


@pytest.fixture
def line():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    return X, 2 * X[:, 0] - X[:, 1], random.normal(size=3000)


def shown(found, title):
    blocks = (block for chapter in found.chapters for block in chapter.blocks)
    return next(b for b in blocks if isinstance(b, Grid | Plot) and b.title.startswith(title))


def test_a_list_that_is_cut_short_is_not_the_count(line):
    X, truth, noise = line
    # A tail that thins out, rather than ending in a gap, is listed only in part.
    noise[:200] = 3 * 1.022 ** np.arange(200)
    X[200:400, 2] = 3 * 1.022 ** np.arange(200)
    found = Study(X, truth + noise)
    metrics = next(each.metrics for each in found.chapters if each.title == "Flagged rows")
    points = {mark.label: len(mark.x) for mark in shown(found, "Outlier map").marks}
    assert points["row"] + points["good leverage point"] == 3000
    for code, title in [("outlier", "Outliers"), ("harmless_leverage", "Good leverage points")]:
        count = int(re.match(rf"{title}: (\d+) rows", found[code].message)[1])
        listed = shown(found, title)
        assert len(listed.frame) < count <= 210
        assert f"The {len(listed.frame)} most extreme of {count} rows" in listed.caption
        assert count == metrics[f"flagged_{code}"] == points[title.lower().removesuffix("s")]


@pytest.mark.parametrize(
    ("trend", "thorough", "badge"),
    [(0, True, "passed"), (0.12, True, "note"), (0.5, True, "warned"), (0.5, False, "note")],
)
def test_a_rejected_assumption_is_never_badged_as_passed(line, trend, thorough, badge):
    X, truth, noise = line
    found = Study(X[:1500], (truth + noise * np.exp(trend * X[:, 0]))[:1500], thorough=thorough)
    p_value = shown(found, "Tests of assumptions").frame["p"][0]
    assert found["unequal_variance"].badge == badge
    assert (float(p_value) < 0.001) == (badge != "passed")
    assert f"p = {p_value})" in found["unequal_variance"].message


def test_an_outlier_has_one_label_and_one_cooks_distance(line):
    X, truth, noise = (each[:400] for each in line)
    X[:2], noise[:3] = [[6, 0, 0], [6, 0, 0.1]], [15, 14, 9]
    found = Study(X, 2 * X[:, 0] + noise)
    table = shown(found, "The most influential rows").frame.set_index("row")
    assert all("outlier" in table.loc[str(row), "flagged as"] for row in found["outlier"].rows)
    first = table.loc[str(found["influential"].rows[0])]
    cooks, unmasked = first["Cook's distance"], first["unmasked influence"]
    assert cooks != unmasked
    assert re.findall(r"Cook's distance is ([\d.]+)", found["influential"].message) == [cooks]
    assert f"outliers left out, {unmasked})" in found["influential"].message


def test_an_axis_of_logarithms_says_so(line):
    X, _, noise = (each[:600] for each in line)
    X[:, 0] = np.round(np.exp(2 + 1.2 * X[:, 0]))
    logs = np.log1p(X[:, 0])
    found = Study(X, 5 * logs + np.sin(2 * logs) + 0.3 * noise - 20)
    plot = shown(found, "Residuals against log(")
    points = next(mark for mark in plot.marks if isinstance(mark, Points))
    assert plot.x_label == "log(x0 + 1)" and points.x == pytest.approx(logs)
    assert "a curve along log(x0 + 1)" in found["nonlinearity"].message
