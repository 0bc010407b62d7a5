import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outfold.core.rounding import number
from outfold.report.blocks import Bars, Heat, Line, Plot, Points
from outfold.report.drawing.axes import fit_axis
from outfold.report.grids import cells_of
from outfold.report.page import draw
from outfold.report.wording import aligned


def tick_texts(values, **options):
    return [text for _, text in fit_axis([np.array(values)], **options).ticks]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (24442.3, "24,442"),
        (0.43152, "0.432"),
        (-0.00123456, "-0.00123"),
        (3.0, "3"),
        (1.5e-9, "1.5e-09"),
        (np.nan, "n/a"),
    ],
)
def test_numbers_read_plainly(value, text):
    assert number(value) == text


def test_numbers_in_a_column_share_their_decimals():
    assert aligned([10.94, 0.977, -0.3]) == ["10.9", "1.0", "-0.3"]
    assert aligned([0.5, 0.25, 0]) == ["0.50", "0.25", "0.00"]
    assert aligned([1200.0, -0.0004, np.nan]) == ["1,200", "0", "n/a"]


def test_ticks_are_round():
    assert tick_texts([0, 1]) == ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]
    assert tick_texts([0, 3]) == ["0", "1", "2", "3"]
    assert tick_texts([1945, 2015]) == ["1960", "1980", "2000"]
    assert tick_texts([0, 450_000]) == ["0", "100k", "200k", "300k", "400k"]
    assert tick_texts([1, 1000], log=True) == ["1", "10", "100", "1,000"]
    days = np.array(["2024-01-10", "2024-12-01"], "datetime64[D]")
    assert tick_texts(days) == ["Jan 2024", "Apr 2024", "Jul 2024", "Oct 2024"]


VALUES = st.floats(-1e30, 1e30, width=64) | st.sampled_from([np.nan, np.inf, 0.0])


@pytest.mark.filterwarnings("error")
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=6), st.booleans())
def test_any_values_give_valid_svg(pairs, log):
    x, y = np.array(pairs).reshape(-1, 2).T
    names = [str(value) for value in x]
    for marks in (
        [Line(x, y, low=y - 1, high=y + 1), Points(x, y, names=names)],
        [Bars(names, y, low=x, high=y)],
        [Heat(np.column_stack([x, y]), names, ["x", "y"])],
    ):
        svg = ElementTree.fromstring(draw(Plot("t", "x", "y", marks, log_x=log)).svg)
        assert not re.search("nan|inf", "".join(part.get("d", "") for part in svg))


def test_a_point_is_drawn_at_its_ticks():
    svg = ElementTree.fromstring(
        draw(Plot("t", "x", "y", [Points([0, 4, 10], [0, 600, 1000])])).svg
    )
    ticks = {text.text: text for text in svg.iter("text")}
    x, y = re.findall(r"M([\d.]+) ([\d.]+)m", svg[-1].get("d"))[1]
    assert float(x) == pytest.approx(float(ticks["4"].get("x")), abs=1)
    assert float(y) == pytest.approx(float(ticks["600"].get("y")) - 4, abs=1)


@pytest.mark.parametrize("mark", [Points, Line])
def test_a_million_values_are_thinned_but_keep_their_outlier(mark):
    y = np.random.default_rng(0).normal(size=1_000_000)
    y[654_321] = 100
    svg = draw(Plot("t", "x", "y", [mark(np.arange(len(y)), y)])).svg
    path = ElementTree.fromstring(svg)[-1].get("d")
    heights = re.findall(r"M[\d.]+ ([\d.]+)m" if mark is Points else r"[\d.]+ ([\d.]+)", path)
    assert len(svg) < 100_000
    assert min(map(float, heights)) < 40


def test_a_legend_shows_each_mark_as_it_is_drawn_and_no_two_alike():
    x = np.arange(3.0)
    lines = [Line(x, x, "band", x - 1, x + 1, dots=True), Line.across(x, 1, "one")]
    points = [Points(x, x, name, marked) for name in "ab" for marked in (False, True)]
    bars = [Bars("abc", x, "dots", dots=True), Line.across(x, 1, "one"), Line.across(x, 1, "two")]

    def paints(svg):
        place = ("d", "cx", "cy", "transform")
        parts = ElementTree.fromstring(svg)
        return [(p.tag, {k: v for k, v in p.items() if k not in place}) for p in parts]

    for marks in ([*lines, Line.across(x, 2, "two"), *points], bars):
        drawing = draw(Plot("t", "x", "y", marks))
        swatches = [swatch for swatch, _ in drawing.legend]
        assert len(set(swatches)) == len(marks)
        assert all(paint in paints(drawing.svg) for each in swatches for paint in paints(each))


def test_a_large_table_is_cut_and_says_so():
    cells = cells_of(pd.DataFrame(np.full((2000, 30), 0.5)))
    assert (len(cells.rows), len(cells.header)) == (100, 20)
    assert cells.note == "Holds the first 100 of 2,000 rows and 20 of 30 columns."


def test_two_counts_get_no_ticks_between_them():
    assert [text for _, text in fit_axis([np.array([1.0, 2.0])]).ticks] == ["1", "2"]
