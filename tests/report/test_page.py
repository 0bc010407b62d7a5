"""The page as a browser shows it."""

import numpy as np
import pandas as pd
import pytest
from analysis.explanation.made_up import boosted, uniform
from playwright.sync_api import expect

from outfold.analysis.explanation.conformal_calibration import calibrate_conformal
from outfold.analysis.explanation.run import explain
from outfold.core.answer import Answer
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.report.blocks import Bars, Chapter, Code, Grid, Heat, Line, Plot, Points
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.explanations import explanation_chapters
from outfold.report.chapters.intervals import interval_chapters
from outfold.report.page import notebook_view, render_page

TEXTS = ["<script>", "{{x}}", "[red]", "$a_b$", "=1+1", '"><b>&amp;', "größe"]
TWO = np.array([1.0, 2.0])
SCORE = {"metric": "log_loss", "value": 0.4213, "low": 0.4011, "high": 0.4422, "baseline": 0.5934}


def everywhere(text):
    plots = [
        [Line(TWO, TWO, text), Points(TWO, TWO, text, names=[text])],
        [Bars([text, "b"], TWO, text)],
        [Heat(np.eye(1), [text], [text], text)],
    ]
    blocks = [Plot(text, text, text, marks, text) for marks in plots]
    blocks += [text, Code(text), Grid(text, pd.DataFrame({text: [text]}), text)]
    answer = Answer(text, "with care", text, text)
    return Chapter(
        "data", text, blocks, [Finding("outlier", "warned", text)], [text], answer=answer
    )


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text_in_every_place(opened, text):
    page = opened(render_page(text, [everywhere(text)]))
    places = [
        "h1",
        ".answer p",
        ".verdict li",
        ".finding p",
        "article h3",
        "h4",
        "figcaption",
        "pre",
        "th",
        "td",
    ]
    for place in [*places, "details > p", ".legend"]:
        assert all(text in shown for shown in page.locator(place).all_inner_texts() or [""]), place
    plots = page.locator(".plot .scroll > svg").all()
    assert [plot.locator("text").all_text_contents().count(text) for plot in plots] == [3, 3, 4]
    assert page.title() == text
    assert page.locator("script, b").count() == 0
    assert page.noise == []


def test_odd_columns_and_classes_reach_a_models_plots_unchanged(opened):
    features = uniform(300, 4).set_axis(TEXTS[:4], axis=1)
    y = np.digitize(features.sum(axis=1), [1.7, 2.3])
    trained = boosted(features, y, Target("y", "multiclass", tuple(TEXTS[4:])))
    chapters = [
        *error_chapters(trained),
        *interval_chapters(calibrate_conformal(trained)),
        *explanation_chapters(explain(trained)),
    ]
    page = opened(render_page("Odd names", chapters))
    assert set(TEXTS) <= set(page.locator("svg text").all_text_contents())
    assert page.locator("script, b").count() == 0
    assert page.noise == []


def test_the_first_screen_gives_the_score_and_the_worst_doubts_first(opened):
    statuses = ["passed", "warned", "failed", "not_run"]
    findings = [Finding("leak", status, f"It {status}.") for status in statuses]
    chapters = [
        Chapter("drift", "Later", ["Words."] * 40, findings),
        Chapter("models", "Score", ["Words."], verdict=["Measured so."], summary={"score": SCORE}),
    ]
    page = opened(render_page("Loans", chapters))
    verdict = page.locator("#verdict")
    for words in (
        "Log loss",
        "0.421",
        "0.401 to 0.442",
        "0.593",
        "Measured so.",
        "1 could not run",
    ):
        assert words in verdict.inner_text()
    assert verdict.locator(".status").all_inner_texts() == ["Failed", "Warning"]
    assert verdict.bounding_box()["height"] < 500
    assert page.locator("h2").all_inner_texts() == ["Models", "Drift"]
    verdict.get_by_text("Details").first.click()
    assert 0 < page.get_by_text("Later").bounding_box()["y"] < 130


def test_a_report_opens_with_the_answer_that_every_other_place_gives(opened, trained):
    answer, basis = opened(trained.html).locator("h1 + .answer p").all_inner_texts()
    assert [answer, basis] == trained["verdict"][:2] == list(trained.verdict[:2])
    assert answer.startswith("Can this model be used? ")
    for words in ("'Status'", "600 rows of credit", "5-fold cross-validation", "permutation"):
        assert words in basis


def test_only_chapters_with_the_score_or_a_warning_start_unfolded(opened):
    chapters = [
        Chapter("data", "Quiet", ["Words."], [Finding("leak", "passed", "Fine.")]),
        Chapter("models", "Score", ["Words."], summary={"score": SCORE}),
        Chapter("errors", "Doubt", ["Words."], [Finding("leak", "warned", "Look.")]),
    ]
    page = opened(render_page("Loans", chapters))
    assert page.locator("details[open] h3").all_inner_texts() == ["Score", "Doubt"]
    page.get_by_text("Quiet").click()
    expect(page.get_by_text("Fine.")).to_be_visible()


def test_a_long_table_unfolds_without_javascript(opened):
    grid = Grid("Rows", pd.DataFrame({"n": range(40)}))
    page = opened(render_page("Long", [Chapter("data", "Table", [grid])]))
    assert page.locator("td:visible").count() == 12
    page.get_by_text("28 more rows").click()
    assert page.locator("td:visible").count() == 40


def test_long_names_do_not_widen_a_narrow_window(opened):
    page = opened(render_page("x" * 300, [everywhere("long_name_" * 30)]))
    page.set_viewport_size({"width": 420, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_links_in_a_notebook_stay_within_the_report(opened):
    page = opened(notebook_view(render_page("Loans", [everywhere("words")])))
    frame = page.frame_locator("iframe")
    frame.locator("nav").get_by_text("Data").click()
    assert frame.locator("h1").inner_text() == "Loans"
    assert page.noise == []


def test_links_work_in_a_sandboxed_blob_as_mlflow_shows_it(opened):
    chapters = [Chapter(topic, "Words", ["Words."] * 60) for topic in ("data", "errors", "drift")]
    page = opened('<iframe sandbox="allow-scripts" width="620" height="700"></iframe>')
    page.evaluate(
        "html => document.querySelector('iframe').src ="
        " URL.createObjectURL(new Blob([html], {type: 'text/html'}))",
        render_page("Loans", chapters),
    )
    frame = page.frame_locator("iframe")
    for topic in ("Drift", "Data", "Errors"):
        frame.locator("nav").get_by_text(topic).click()
        heading = frame.get_by_role("heading", name=topic)
        expect(heading).to_be_in_viewport()
        assert 40 < heading.bounding_box()["y"] < 130


def test_without_a_score_the_findings_come_before_the_data():
    page = render_page(
        "Groups", [Chapter(topic, "A", ["Words."]) for topic in ("data", "patterns")]
    )
    assert page.index("<h2>Patterns") < page.index("<h2>Data")
