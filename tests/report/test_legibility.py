"""No table or label is cut without a cue, no word is broken and no text is under 10 px."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from legibility import faults, unfold

from outfold.report.blocks import Bars, Chapter, Grid, Heat, Line, Links, Plot, Points
from outfold.report.page import render_page

# A desktop, MLflow's frame on one, a phone, and a small phone.
WIDTHS = (1280, 620, 400, 320)
NAMES = [
    "mean_number_of_visits_to_a_doctor_in_the_year_before",
    "weather: maximum of wind_speed, last 3 days, against the mean of all days",
    "WWWWWWWWWWWWMMMMMMMMMMMM",
    "東京都の平均気温と降水量",
    "a",
]


def faults_at_any_width(page):
    unfold(page)
    found = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        found += [(width, fault) for fault in faults(page)]
    return found


def hard_page():
    """Every kind of block, with long names, long numbers and many columns."""
    x, many = np.linspace(1e6, 9e8, len(NAMES)), [f"{NAMES[at % 5]} {at}" for at in range(19)]
    days = np.arange("2024-01-01", "2024-01-06", dtype="datetime64[D]")
    plots = [
        [Line(days, -x, NAMES[1], -2 * x, x, dots=True)],
        [Points(x, x), Points(x, x, "ringed", marked=True, names=NAMES)],
        [Bars(NAMES, x, low=x / 2, high=2 * x), Line.across(x, label=NAMES[0])],
        [Bars(NAMES[2:], -x[2:] / 1e17, "one", dots=True), Bars(NAMES[2:], x[2:] / 1e17, "two")],
        [Heat(np.outer(x, x) / 1e13, NAMES, NAMES)],
        [Heat(np.eye(19) * 1234, many, many)],
        [Links(NAMES, [None, 0, 1, 2, 0], NAMES[::-1])],
    ]
    blocks = [Plot(NAMES[1], NAMES[1], NAMES[0], marks, NAMES[0]) for marks in plots]
    for count in (1, 2, 3, 5, 8, 20):
        numbers = {f"p value {at}": [9.5e-12, -123456.7, 0.5, np.nan] * 5 for at in range(count)}
        blocks.append(Grid("Numbers", pd.DataFrame({"term": NAMES[1:] * 5, **numbers})))
    blocks.append(Grid("Dates", pd.DataFrame({"when": ["from 2024-01-01 to 9.5e-12 " * 9] * 2})))
    return render_page(NAMES[0], [Chapter("data", NAMES[1], [*blocks, "p = 9.5e-12 " * 40])])


def test_a_trained_models_report_is_legible(opened, trained):
    assert faults_at_any_width(opened(trained.html)) == []


def test_long_names_and_wide_tables_are_legible(opened):
    assert faults_at_any_width(opened(hard_page())) == []


@pytest.mark.parametrize(
    ("style", "kind"),
    [
        ("table { width: 2000px }", "table cut"),
        ("text { font-size: 7px !important }", "tiny"),
        ("text { font-size: 16px !important }", "label cut"),
        ("td { word-break: break-all }", "broken"),
        (".cue { display: none !important }", "cut"),
    ],
)
def test_each_kind_of_fault_is_noticed(opened, style, kind):
    page = opened(hard_page())
    page.add_style_tag(content=style)
    page.set_viewport_size({"width": 400, "height": 800})
    assert kind in {fault.split(":")[0] for fault in faults(page)}


def test_a_table_keeps_its_columns_where_they_fit_and_names_each_value_where_not(opened):
    frame = pd.DataFrame({f"column {at}": [123456.0] for at in range(9)})
    page = opened(render_page("Wide", [Chapter("data", "Table", [Grid("Values", frame)])]))
    assert page.locator("th:visible").count() == 9
    page.set_viewport_size({"width": 400, "height": 800})
    name = page.locator("td").last.evaluate("td => getComputedStyle(td, '::before').content")
    assert page.locator("td:visible").count() == 9 and "column 8" in name


def test_print_unfolds_everything(opened, trained):
    page = opened(trained.html)
    page.set_viewport_size({"width": 718, "height": 1000})
    hidden = "[...document.querySelectorAll('figure, tbody tr')].filter(e => !e.checkVisibility())"
    assert page.evaluate(f"{hidden}.length") > 20
    page.emulate_media(media="print")
    assert page.evaluate(f"{hidden}.length") == 0
    assert faults(page) == []


@pytest.mark.long
def test_every_kind_of_report_is_legible_alone_in_mlflow_and_in_print(tmp_path):
    script = Path(__file__).parents[2] / "benchmarks" / "report.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" 0 faults") >= 17
