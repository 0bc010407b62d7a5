"""Whose label it is, when an identifier came in more than one batch."""

from types import SimpleNamespace

import numpy as np
import pytest

from outfold.analysis.monitoring.delayed_labels import assign_to_batches
from outfold.analysis.monitoring.labels import Labels
from outfold.core.errors import InputError


def batch(first, last, seed):
    """Batches with one seed predict the same for the same identifier."""
    ids = np.arange(first, last)
    said = np.random.default_rng(seed).normal(size=(1000, 1))[ids]
    return SimpleNamespace(ids=ids, scored=SimpleNamespace(predictions=said))


def shares(first, last, *batches, unique_ids=False):
    labels = Labels(np.arange(first, last), np.zeros(last - first))
    return [len(each) for each in assign_to_batches(labels, batches, unique_ids)]


def test_customers_who_come_and_go_show_which_month_the_labels_are_for():
    months = batch(1, 101, 0), batch(11, 111, 1)
    assert shares(1, 101, *months) == [100, 0]
    assert shares(11, 111, *months) == [0, 100]


def test_a_batch_that_was_mended_takes_the_labels():
    mended = batch(1, 101, 0)
    mended.scored.predictions[:10] += 1
    assert shares(1, 101, batch(1, 101, 0), mended) == [0, 100]


def test_labels_that_could_be_for_either_month_are_refused_unless_ids_are_for_good():
    months = batch(1, 101, 0), batch(1, 101, 1)
    with pytest.raises(InputError, match="more than one monitored batch"):
        shares(1, 101, *months)
    assert shares(1, 101, *months, unique_ids=True) == [0, 100]


def test_a_few_unclear_labels_are_left_out():
    assert shares(1, 199, batch(1, 101, 0), batch(99, 199, 1)) == [98, 98]
