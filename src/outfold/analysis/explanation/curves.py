"""Curves that show where held-out probabilities go right and wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from outfold.core.arrays import Floats

_MAX_BINS = 10
_ROWS_A_BIN = 25


@dataclass(frozen=True)
class Reliability:
    """For bins of rows: the mean probability, and the share that came true with a 95% interval."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Tradeoff:
    """What flagging every row from each probability down would give."""

    false_alarms: Floats
    recall: Floats
    precision: Floats


def reliability(probabilities: Floats, happened: np.ndarray, weights: Floats) -> Reliability:
    count = int(np.clip(len(happened) // _ROWS_A_BIN, 2, _MAX_BINS))
    # Bins of equal width would be empty where one class is rare, and bins of equal size would put
    # all confident rows in one. So the cuts fall evenly on the mean of the two scales.
    distinct, which, sizes = np.unique(probabilities, return_inverse=True, return_counts=True)
    scale = (np.cumsum(sizes) - sizes / 2) / len(which) + distinct / (distinct[-1] or 1)
    bins = np.minimum(scale / 2 * count, count - 1).astype(int)[which]
    sums = np.array([np.bincount(bins, weights * v) for v in (1, probabilities, happened, weights)])
    total, predicted, observed, squares = sums[:, sums[0] > 0]
    share, rows = observed / total, total**2 / squares
    # Wilson's interval.
    z2 = 1.96**2 / rows
    centre = (share + z2 / 2) / (1 + z2)
    reach = np.sqrt(z2 * (np.maximum(share * (1 - share), 0) + z2 / 4)) / (1 + z2)
    return Reliability(predicted / total, share, centre - reach, centre + reach)


def tradeoff(probabilities: Floats, happened: np.ndarray, weights: Floats) -> Tradeoff:
    alarms, recall, _ = roc_curve(
        happened, probabilities, sample_weight=weights, drop_intermediate=False
    )
    hits, misses = recall[1:] * (weights @ happened), alarms[1:] * (weights @ ~happened)
    precision = hits / (hits + misses)
    return Tradeoff(alarms, recall, np.r_[precision[0], precision])


def at_thresholds(
    probabilities: Floats, happened: np.ndarray, weights: Floats, thresholds: Floats
) -> pd.DataFrame:
    """What flagging the rows above each threshold gives, as shares."""
    members = weights * happened
    above = (probabilities > threshold for threshold in thresholds)
    flagged, hits = np.array([(weights[rows].sum(), members[rows].sum()) for rows in above]).T
    with np.errstate(invalid="ignore"):
        shares = {"recall": hits / members.sum(), "precision": hits / flagged}
    return pd.DataFrame({"threshold": thresholds, "flagged": flagged / weights.sum(), **shares})
