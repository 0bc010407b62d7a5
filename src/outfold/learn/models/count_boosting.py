"""LightGBM's settings for a deviance. Rare events and long tails need far more regularisation."""

from typing import Any

import numpy as np

from outfold.core.problem_types.counts import Deviance
from outfold.learn.models.family import TrainingData

# A leaf may be this large a share of the rows at the least, so that a short table still splits.
_MAX_LEAST_LEAF = 0.02
_LEAVES = 16


def deviance_settings(rows: TrainingData, loss: Deviance, shrinkage: float) -> dict[str, Any]:
    """A leaf is shrunk toward the mean as if it held `shrinkage` further events.

    The dispersion of a target with a mean of 1 is about the number of rows for each event.
    """
    settings: dict[str, Any] = {"tweedie_variance_power": loss.power} if 1 < loss.power < 2 else {}
    noise = loss.dispersion(rows.y, np.full(len(rows.y), rows.mean), rows.weights) - 1
    if noise > 1 and shrinkage:
        penalty = shrinkage * noise
        least = int(np.clip(penalty / 4, 2, max(_MAX_LEAST_LEAF * len(rows.y), 2)))
        settings |= {"lambda_l2": penalty, "cat_l2": penalty, "bagging_fraction": 0.5}
        settings |= {"min_data_in_leaf": least, "min_data_per_group": least, "num_leaves": _LEAVES}
    return settings
