from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from analysis.drift.made_up import (
    CLASS,
    NUMBER,
    amounts,
    answers,
    fit,
    panel,
    reference_of,
    series,
    table,
)

from outfold.analysis.drift.importance_weighting import effective_rows, importance_weights
from outfold.analysis.drift.reference import build_reference
from outfold.analysis.monitoring.verdict import alpha_of_batch, monitor_batch
from outfold.analysis.monitoring.worst_slices import worst_slices
from outfold.core import storage
from outfold.core.problem import Problem
from outfold.core.settings.learn import SearchSettings
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model
from outfold.report.chapters.history import Entry, history_chapter
from outfold.report.chapters.monitoring import monitoring_chapters
from outfold.report.chapters.slices import slices_chapter
from outfold.report.page import render_page

SOURCE, BATCH = table(2000, 0), table(1000, 1)
LABELS = {NUMBER: amounts, CLASS: answers}


@cache
def model(target, metric=None):
    trained = fit(SOURCE, LABELS[target](SOURCE, 0), target, metric)
    return trained, reference_of(trained)


def judge(batch, y=None, target=NUMBER, metric=None):
    trained, reference = model(target, metric)
    return monitor_batch(reference, trained.ensemble, target, batch, y)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "none"),
        ({"x3": BATCH["x3"] + 5}, "harmless"),
        ({"x0": BATCH["x0"] + 0.6}, "harmless"),
        # The model ignores x2, but its errors grow with it.
        ({"x2": BATCH["x2"] + 0.4}, "harmful"),
        ({"x0": BATCH["x0"].mask(BATCH["x4"] > 1)}, "harmful"),
        ({"x0": np.nan}, "harmful"),
        ({"x0": BATCH["x0"] + 6}, "unknown"),
        ({"x0": BATCH["x0"].mask(BATCH["x4"] > 1.6, 500)}, "unknown"),
    ],
)
def test_verdicts(change, verdict):
    monitoring = judge(BATCH.assign(**change))
    assert monitoring.verdict == verdict
    assert "<svg" in render_page("monitor", monitoring_chapters(monitoring, NUMBER, "m"))


@pytest.mark.parametrize(
    ("target", "metric", "column"),
    [(NUMBER, None, "x2"), (NUMBER, "mae", "x2"), (CLASS, None, "x0"), (CLASS, "accuracy", "x0")],
)
def test_the_estimate_beats_the_training_score(target, metric, column):
    trained, _ = model(target, metric)
    batch = table(5000, 2)
    batch[column] = 0.7 * batch[column] + 0.8
    truth = trained.metric.score(LABELS[target](batch, 3), trained.ensemble.predict(batch))
    expected = judge(batch, None, target, metric).estimate.score
    assert expected.low < truth < expected.high
    assert abs(expected.value - truth) < abs(trained.score.value - truth) / 2


@pytest.mark.parametrize("target", [NUMBER, CLASS])
def test_only_labels_show_a_changed_relation(target):
    same = judge(BATCH, LABELS[target](BATCH, 5), target)
    assert (same.verdict, same.label_tests.findings[0].raised) == ("none", False)
    changed = judge(BATCH, LABELS[target](BATCH.assign(x0=BATCH["x3"]), 5), target)
    assert (changed.unlabelled_verdict, changed.verdict) == ("none", "harmful")
    assert "x3" in changed.label_tests.findings[0].columns


def test_a_covariate_shift_moves_class_shares_but_not_the_relation():
    batch = BATCH.assign(x0=BATCH["x0"] + 0.8)
    findings = judge(batch, answers(batch, 5), CLASS).label_tests.findings
    assert [finding.code for finding in findings if finding.raised] == ["label_shift"]


def test_labels_clear_a_batch_that_was_unknown():
    batch = table(3000, 4).assign(x0=lambda frame: frame["x0"] * 0.2 + 4)
    assert judge(batch).verdict == "unknown"
    assert judge(batch, amounts(batch, 5)).verdict == "harmless"


@pytest.mark.parametrize("rows", [1, 3, 25])
def test_a_tiny_batch_is_judged(rows):
    monitoring = judge(BATCH[:rows], answers(BATCH, 5)[:rows], CLASS)
    assert monitoring.verdict == "none" and np.isfinite(monitoring.estimate.score.high)


def test_time_moving_on_is_not_unknown():
    def dated(frame, start):
        when = pd.Series(pd.date_range(start, periods=len(frame), freq="h"))
        return frame.assign(when=when, month=when.dt.month * 1.0)

    trained = fit(dated(SOURCE, "2026-01-01"), amounts(SOURCE, 0), NUMBER, time="when")
    reference = build_reference(trained, {})
    batch = dated(BATCH, "2026-04-01")
    assert monitor_batch(reference, trained.ensemble, NUMBER, batch).verdict == "none"


def test_new_groups_are_not_drift():
    source = panel(60, 1)
    trained = fit(source, amounts(source, 0), NUMBER, group="person")
    reference = reference_of(trained)
    batches = (panel(20, seed) for seed in range(2, 8))
    verdicts = [monitor_batch(reference, trained.ensemble, NUMBER, b).verdict for b in batches]
    assert verdicts == ["none"] * 6


def test_row_weights_in_training_do_not_make_a_like_batch_harmful():
    weights = np.exp(-SOURCE["x2"].to_numpy())
    problem = replace(
        Problem.of(SOURCE, amounts(SOURCE, 0), NUMBER), weights=weights / weights.mean()
    )
    trained = train_model(problem, make_folds(problem), SearchSettings(models=("linear",)))
    labels = amounts(BATCH, 5)
    monitoring = monitor_batch(reference_of(trained), trained.ensemble, NUMBER, BATCH, labels)
    assert monitoring.label_tests.realised.value > 1.15 * trained.score.value
    assert monitoring.verdict == "none"


def test_all_batches_together_spend_no_more_than_one_budget():
    levels = [alpha_of_batch(0.05, number) for number in range(1, 5000)]
    assert sum(levels) < 0.05 and levels[365] > 1e-6


def test_the_reference_keeps_no_identifier_text_or_rare_level(tmp_path):
    source = SOURCE[:300].assign(
        note=pd.array([f"secret words {at}" for at in range(300)], dtype="string"),
        name=pd.Categorical([f"secret name {at // 4}" for at in range(300)]),
        account=7e11 + np.arange(300) * 13,
    )
    reference = build_reference(fit(source, amounts(source, 0), NUMBER), {}, 0, ["account"])
    storage.dump(reference, tmp_path / "reference.zip")
    assert b"secret" not in (tmp_path / "reference.zip").read_bytes()
    loaded = storage.load(tmp_path / "reference.zip")
    assert "account" not in loaded.records.bins and loaded.records.codes.dtype == np.uint8
    np.testing.assert_array_equal(loaded.held_out, reference.held_out)


def test_importance_weights_follow_the_density_ratio():
    weights = importance_weights(SOURCE, BATCH.assign(x3=BATCH["x3"] + 0.7))
    assert np.corrcoef(np.log(weights), SOURCE["x3"])[0, 1] > 0.8
    assert np.average(SOURCE["x3"], weights=weights) == pytest.approx(0.7, abs=0.15)
    assert (importance_weights(SOURCE, BATCH) == 1).all()
    assert effective_rows(importance_weights(SOURCE, BATCH.assign(x3=BATCH["x3"] + 2.5))) >= 500


def test_importance_weights_reach_every_row_of_a_long_table():
    source = table(60_000, 0, 2)
    weights = importance_weights(source, table(1000, 1, 2).assign(x0=lambda f: f["x0"] + 0.5))
    assert np.average(source["x0"], weights=weights) == pytest.approx(0.5, abs=0.15)


def test_the_worst_slice_is_where_the_noise_is():
    worst = worst_slices(model(NUMBER)[0])
    assert worst.slices[0].score.low > worst.overall.value
    assert slices_chapter(worst).summary["worst_slice"]["where"].startswith("x2 ≥")
    assert (slices_chapter(worst).topic, worst.finding.badge) == ("errors", "note")


def test_the_badge_of_the_worst_slice_follows_its_figures():
    source = table(1500, 0)
    noise = np.random.default_rng(1).normal(size=1500)
    even = worst_slices(fit(source, source["x0"].to_numpy() + noise, NUMBER))
    assert even.finding.badge == "passed" and not slices_chapter(even).verdict
    # In one level the relation is reversed, so there the model does worse than a constant.
    y = np.where(source["kind"] == "a", -3, 3) * source["x0"].to_numpy() + noise
    finding = worst_slices(fit(source, y, NUMBER)).finding
    assert finding.status == "warned" and finding.message.startswith("Where kind is a ")


def test_the_worst_slice_of_even_noise_is_not_made_to_look_bad():
    rises = []
    for seed in range(6):
        source = table(600, seed, 20)
        y = source["x0"].to_numpy() + np.random.default_rng(seed + 50).normal(size=600)
        rises += [each.rise for each in worst_slices(fit(source, y, NUMBER)).slices]
    assert abs(np.mean(rises)) < 0.15


def test_too_few_rows_have_no_worst_slice():
    chapter = slices_chapter(worst_slices(fit(SOURCE[:12], amounts(SOURCE, 0)[:12], NUMBER)))
    assert [finding.status for finding in chapter.findings] == ["not_run"]


def test_a_large_move_that_a_series_could_make_by_chance_is_told():
    source = series(600, 0, 0.99).assign(day=np.arange(600.0))
    trained = fit(source, amounts(source, 0), NUMBER, time="day")
    batch = source[:200].assign(day=np.arange(600.0, 800), x3=source["x3"][:200] + 0.7)
    found = monitor_batch(reference_of(trained), trained.ensemble, NUMBER, batch)
    findings = [
        each for chapter in monitoring_chapters(found, NUMBER, "m") for each in chapter.findings
    ]
    assert "x3" not in found.comparison.drifted
    assert any(each.code == "dependent_rows" and "x3" in each.columns for each in findings)


def test_a_labelled_batch_is_told_its_loss_and_where_the_labels_came_from():
    trained, reference = model(NUMBER)
    labels = amounts(BATCH, 1)
    found = monitor_batch(reference, trained.ensemble, NUMBER, BATCH, labels)
    (finding,) = monitoring_chapters(found, NUMBER, "m")[0].findings
    assert "1,000 labels from the batch, the RMSE is" in finding.message


def test_a_hopeless_estimate_says_so_and_does_not_flatten_the_history():
    trained, reference = model(NUMBER)
    found = monitor_batch(reference, trained.ensemble, NUMBER, BATCH)
    vague = replace(found, estimate=replace(found.estimate, informative=False))
    texts = [monitoring_chapters(each, NUMBER, "m")[0].verdict[1] for each in (found, vague)]
    assert ["Expect" in text for text in texts] == [True, False]
    metrics = {"expected_score": 0.5, "expected_low": 0.4}
    entries = [Entry(1, "", 0, "none", metrics | {"expected_high": high}) for high in (0.6, 40)]
    (line,) = history_chapter(entries, "log_loss").blocks[0].marks
    assert line.high[0] == 0.6 and line.high[1] < 1
