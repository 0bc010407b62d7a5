"""Tenure outgrows the training rows in every later batch of a panel."""

from functools import cache

import numpy as np
import pytest
from analysis.drift.made_up import NUMBER, amounts, fit, reference_of, table

from outfold.analysis.monitoring.realised_loss import Measurement
from outfold.analysis.monitoring.verdict import monitor_batch


def customers(seed, days):
    return table(1000, seed, columns=3).assign(tenure=days + np.arange(1000.0) * 37 % 100)


@cache
def model():
    rows = customers(0, 0)
    trained = fit(rows, amounts(rows, 0) + rows["tenure"].to_numpy() / 50, NUMBER)
    return reference_of(trained), trained.ensemble


def judge(batch, *earlier, elapsed=("tenure",)):
    return monitor_batch(*model(), NUMBER, batch, earlier=earlier, elapsed=elapsed)


def test_labels_of_an_aged_batch_speak_for_the_next():
    first = judge(customers(1, 60))
    assert first.verdict == "unknown" and "time alone" in first.finding.message
    assert first.age == pytest.approx(1.6, abs=0.05)
    later = judge(customers(2, 80), Measurement(0.02, 1000, age=first.age))
    assert later.verdict == "harmless" and "showed no harm" in later.finding.message


@pytest.mark.parametrize(
    "earlier",
    [
        [Measurement(0.0, 1000, age=1.6), Measurement(0.3, 1000, age=1.7)],
        [Measurement(0.0, 30, age=1.6)],
        [Measurement(0.0, 1000)],
    ],
    ids=["harmed since", "few labels", "within the training range"],
)
def test_other_labels_do_not(earlier):
    assert judge(customers(2, 80), *earlier).verdict == "unknown"


def test_they_do_not_speak_for_far_older_rows_or_another_column():
    sound, batch = Measurement(0.0, 1000, age=1.6), customers(2, 80)
    assert not judge(customers(2, 300), sound).cleared
    assert judge(batch.assign(x0=batch["x0"] + 6), sound).verdict == "unknown"
    assert judge(batch, sound, elapsed=()).verdict == "unknown"
