"""A panel of customers in a few monthly snapshots: many rows, but few blocks of time."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from analysis.drift.made_up import CLASS, answers, fit, table

from outfold.analysis.explanation.permutation_importance import permutation_importance
from outfold.analysis.monitoring.worst_slices import worst_slices


def snapshot(month):
    rows = table(600, month, columns=3)
    return rows.assign(month=float(month), tenure=30.0 * month + np.arange(600) % 60)


def churned(rows):
    return answers(rows.assign(x0=rows["x0"] + np.minimum(rows["tenure"], 180) / 60 - 2), 0)


@cache
def trained():
    rows = pd.concat(map(snapshot, range(1, 5)), ignore_index=True)
    return fit(rows, churned(rows), CLASS, "roc_auc", time="month")


def test_an_auc_is_not_held_to_one_outcome_a_period():
    score = trained().score
    assert 0.7 < score.low < score.value - 0.01


def test_importance_within_one_snapshot_has_an_interval():
    latest = replace(trained(), fold_models=trained().fold_models[:1])
    strong, idle = permutation_importance(latest, [("x0",), ("x2",)], 3_000, 0)
    assert strong.significant and idle.high < strong.low


def test_a_slice_scored_on_one_snapshot_is_not_taken_for_exact():
    widths = [each.score.high - each.score.low for each in worst_slices(trained()).slices]
    assert min(widths) > 0.02
