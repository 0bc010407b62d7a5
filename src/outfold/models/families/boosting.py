"""Gradient-boosted trees, from the base rate or on top of a linear fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from outfold.arrays import Floats
from outfold.models.affine import Affine, link, ridge_path
from outfold.models.family import Family, Rows
from outfold.storage import storable

_ROUNDS = tuple(round(10 * 1.4**stage) for stage in range(18))


@storable
@dataclass(frozen=True)
class Trees:
    """Some rounds of a booster, in LightGBM's own text format."""

    text: bytes

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text.decode())

    def __getstate__(self) -> dict[str, bytes]:
        return {"text": self.text}

    def scores(self, x: Floats) -> Floats:
        # Threads cost more than they save on a few rows. 0 leaves the count to OpenMP.
        scores = self._booster.predict(x, raw_score=True, num_threads=int(len(x) < 5000))
        return scores.reshape(len(x), -1)


@storable
@dataclass(frozen=True)
class Boosted:
    # Each stage adds one block, so that stages share their trees.
    blocks: tuple[Trees, ...]
    classes: int
    start: Affine | None = None

    def predict(self, x: Floats) -> Floats:
        x = np.ascontiguousarray(x)
        scores = x @ self.start.slopes + self.start.intercepts if self.start else np.zeros((1, 1))
        return link(sum((block.scores(x) for block in self.blocks), scores), self.classes)


def fit_boosting(
    rows: Rows,
    start: Affine | None = None,
    rounds: tuple[int, ...] = _ROUNDS,
    pace: float = 1.0,
    ordered_levels: bool = False,
    **parameters: Any,
) -> Iterator[Boosted]:
    import lightgbm

    objective = "l1" if rows.absolute else "l2"
    if rows.classes:
        objective = "binary" if rows.classes == 2 else "multiclass"
    count, width = rows.x.shape
    settings = {
        "objective": objective,
        "num_class": rows.classes if rows.classes > 2 else 1,
        # A long or wide table takes larger steps, which bounds its time.
        "learning_rate": pace
        * np.clip(0.04 * (count * width * max(rows.classes - 1, 1) / 1e5) ** 0.25, 0.04, 0.12),
        "num_leaves": 16 if count < 10_000 else 48 if count < 1_000_000 else 96,
        "min_data_in_leaf": int(np.clip(count // 100, 2, 10)),
        "min_data_in_bin": 1,
        "max_bin": 255 if count > 5000 else 127,
        "feature_fraction": 1.0 if width < 4 else max(0.2, min(0.7, 2.5 / width**0.5)),
        "bagging_fraction": 0.8,
        "bagging_freq": int(count >= 30),
        "lambda_l2": 1.0,
        "min_data_per_group": 10,
        "seed": rows.seed,
        "extra_seed": rows.seed,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "num_threads": rows.threads,
        "verbosity": -1,
    } | parameters
    data = lightgbm.Dataset(
        rows.x,
        rows.y,
        weight=rows.weights if np.ptp(rows.weights) else None,
        init_score=(rows.x @ start.slopes + start.intercepts).ravel("F") if start else None,
        categorical_feature=[] if ordered_levels else list(rows.categorical),
        params=settings,
    )
    booster = lightgbm.Booster(settings, data)
    model, done = Boosted((), rows.classes, start), 0
    for total in rounds:
        before = booster.current_iteration()
        for _ in range(total - done):
            booster.update()
        done = total
        # A round that finds no split adds no tree.
        if booster.current_iteration() > before:
            text = booster.model_to_string(num_iteration=-1, start_iteration=before)
            model = replace(model, blocks=(*model.blocks, Trees(text.encode())))
        yield model


def fit_linear_boosting(rows: Rows, **parameters: Any) -> Iterator[Boosted]:
    penalty = 1.0 + rows.x.shape[1] / 4
    return fit_boosting(rows, next(ridge_path(rows.x, rows, [penalty])), **parameters)


_TUNING = {
    "pace": (0.5, 0.7, 1.0),
    "num_leaves": (4, 8, 16, 32, 64),
    "min_data_in_leaf": (2, 5, 10, 20, 40),
    "feature_fraction": (0.2, 0.35, 0.5, 0.8),
    "bagging_fraction": (0.5, 0.7, 0.9),
    "lambda_l2": (0.1, 1.0, 5.0, 20.0),
    "extra_trees": (False, True),
    "ordered_levels": (False, True),
}

BOOSTING = Family(
    "boosting",
    "trees",
    fit_boosting,
    cost=4.0,
    candidates={
        "": {},
        "random": {
            "extra_trees": True,
            "ordered_levels": True,
            "pace": 1.5,
            "num_leaves": 32,
            "min_data_in_leaf": 3,
        },
        "shallow": {"num_leaves": 5, "ordered_levels": True, "pace": 1.5},
    },
    tuning=_TUNING,
    most_rows=50_000_000,
    stops_early=True,
    copies=2,
)
LINEAR_BOOSTING = Family(
    "linear_boosting",
    "evened",
    fit_linear_boosting,
    cost=4.0,
    candidates={"": {"num_leaves": 8}},
    tuning=_TUNING,
    most_rows=1_000_000,
    stops_early=True,
)
