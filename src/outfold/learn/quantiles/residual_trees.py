"""Small boosted trees for a custom loss, with their rounds chosen by cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from outfold.core.arrays import Floats
from outfold.learn.models.trees import Trees
from outfold.learn.resampling.folds import Split

# The total rounds at each stage.
_ROUNDS = (0, 10, 25, 55, 110, 220)
# From this many rows on, larger trees can be told from noise.
_MANY_ROWS = 5000

# Given a split's number and the trees' output on its training rows: the gradient and the Hessian.
Derivatives = Callable[[int, Floats], tuple[Floats, Floats]]
# Given a split's number and the trees' output on its held-out rows: their weighted losses.
Losses = Callable[[int, Floats], Floats]


def improves(losses: Floats, rival: Floats) -> bool:
    """By more than one standard error, so that the simpler of two close fits is kept."""
    gains = rival - losses
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


class ResidualTrees:
    """The last split holds out no rows. It is fitted only if the others show that trees help."""

    def __init__(
        self,
        x: Floats,
        splits: Sequence[Split],
        categorical: Sequence[int],
        signs: Mapping[int, int],
        seed: int,
    ) -> None:
        import lightgbm

        self._settings = {
            "objective": "none",
            "learning_rate": 0.1,
            "num_leaves": 6 if len(x) < _MANY_ROWS else 14,
            "max_bin": 63,
            "max_delta_step": 3.0,
            "lambda_l2": 1.0,
            "feature_fraction": 1.0 if x.shape[1] < 6 else 0.6,
            "min_data_per_group": 30,
            "monotone_constraints": [signs.get(column, 0) for column in range(x.shape[1])],
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "num_threads": 1,
            "verbosity": -1,
        }
        self._held_out = [x[test] for _, test in splits[:-1]]
        self._data = [
            lightgbm.Dataset(x[train], categorical_feature=list(categorical), params=self._settings)
            for train, _ in splits
        ]

    def fit(self, derivatives: Derivatives, losses: Losses, leaf_rows: int) -> list[Trees | None]:
        """Trees for each split, or None for each if they do not lower the held-out loss."""
        import lightgbm

        if not all(map(_varies, self._data)):
            return [None] * len(self._data)
        settings = self._settings | {"min_data_in_leaf": leaf_rows}
        boosters = [lightgbm.Booster(settings, data) for data in self._data]

        def grow(split: int, rounds: int) -> None:
            for _ in range(rounds):
                boosters[split].update(fobj=lambda scores, _: derivatives(split, scores))

        scores: list[Any] = [np.zeros(len(x)) for x in self._held_out]
        plain = best = np.concatenate([losses(*each) for each in enumerate(scores)])
        chosen = 0
        for done, total in pairwise(_ROUNDS):
            for split, x in enumerate(self._held_out):
                grow(split, total - done)
                scores[split] = boosters[split].predict(x, raw_score=True, num_threads=1)
            found = np.concatenate([losses(*each) for each in enumerate(scores)])
            if found.mean() >= best.mean():
                break
            best, chosen = found, total
        if not improves(best, plain):
            return [None] * len(boosters)
        grow(len(boosters) - 1, chosen)
        return [_stored(booster, chosen) for booster in boosters]


def _varies(data: Any) -> bool:
    """LightGBM refuses a custom loss on rows that no column tells apart."""
    data.construct()
    return any(data.feature_num_bin(at) > 1 for at in range(data.num_feature()))


def _stored(booster: Any, rounds: int) -> Trees:
    return Trees(booster.model_to_string(num_iteration=rounds).encode())
