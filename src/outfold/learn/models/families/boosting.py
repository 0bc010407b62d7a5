"""Gradient-boosted trees (Friedman, 2001) by LightGBM, from the base rate or on a linear fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem_types.counts import Deviance
from outfold.core.storage import storable
from outfold.learn.models.bit_sliced import MIN_ROWS, BitSlicedTrees
from outfold.learn.models.count_boosting import deviance_settings
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.interactions import Interaction, select_interactions, with_interactions
from outfold.learn.models.linear_model import LinearModel, inverse_link, ridge_path
from outfold.learn.models.trees import Trees
from outfold.learn.models.trend import Trend, fit_trend

# The total rounds at each stage. The loss is flat enough near its best for steps of 40%.
_ROUNDS = tuple(round(10 * 1.4**stage) for stage in range(18))
# These bound the time to predict, and the time to fit a long table (trees x rows x columns).
_MAX_TREES, _MAX_TREE_CELLS, _MIN_ROUNDS = 1600, 1e11, 80
# Beyond this multiple of the usual learning rate, steps overshoot.
_MAX_PACE = 3.0
# Longer steps also enlarge the noise in small leaves, so each added pace shrinks them as if by
# this share of the rows.
_PRIOR_SHARE, _MAX_PRIOR_ROWS = 0.0006, 600
# Enough rows to tell which interaction features help.
_SCREENING_ROWS = 8000
# An update adds this many trees, however long the batch, so that the model grows slowly.
_UPDATE_ROUNDS = 30
# LightGBM refuses a longer query.
_MAX_QUERY_ROWS = 10_000
_OBJECTIVES = {"squared_error": "l2", "absolute_error": "l1"}


@storable("boosted_trees")
@dataclass(frozen=True)
class BoostedTrees:
    # Each stage adds one block, so that stages share their trees.
    blocks: tuple[Trees, ...]
    classes: int
    start: LinearModel | None = None
    terms: tuple[Interaction, ...] = ()
    trend: Trend | None = None

    def predict(self, x: Floats) -> Floats:
        return inverse_link(self.scores(x), self.classes)

    def scores(self, x: Floats) -> Floats:
        scores = x @ self.start.slopes + self.start.intercepts if self.start else 0.0
        if self.trend:
            scores = scores + self.trend.scores(x)
        x = np.ascontiguousarray(with_interactions(x, self.terms))
        if len(x) >= MIN_ROWS and self._bit_sliced:
            return self._bit_sliced.scores(x, scores)
        for block in self.blocks:
            scores = scores + block.scores(x)
        return np.asarray(scores)

    @cached_property
    def _bit_sliced(self) -> BitSlicedTrees | None:
        """During the search, each block remembers its own scores instead."""
        plain = self.blocks and all(isinstance(block, Trees) for block in self.blocks)
        return BitSlicedTrees([block.text for block in self.blocks]) if plain else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bit_sliced"}


def _booster(
    rows: TrainingData,
    start: Floats | None = None,
    pace: float = 1.0,
    shrinkage: float = 20.0,
    prior_rows: float = 0.0,
    **parameters: Any,
) -> Any:
    """`prior_rows` adds to the L2 penalty as much as that many rows add to a leaf's curvature."""
    import lightgbm

    if rows.classes:
        objective = "binary" if rows.classes == 2 else "multiclass"
    elif isinstance(rows.loss, Deviance):
        objective = rows.loss.name
        parameters = deviance_settings(rows, rows.loss, shrinkage) | parameters
    else:
        objective = _OBJECTIVES[rows.loss.name]
    if rows.signs:
        parameters = parameters | {"monotone_constraints": rows.constraints}
        if objective == "l1":  # LightGBM cannot constrain it, but can Huber's loss, which is close
            objective, pace, parameters = "huber", 2 * pace, parameters | {"alpha": 0.25}
    count, width = rows.x.shape
    cells = count * width * max(rows.classes - 1, 1)
    settings = {
        "objective": objective,
        "num_class": rows.classes if rows.classes > 2 else 1,
        # A long or wide table takes larger steps, which bounds its time.
        "learning_rate": pace * np.clip(0.05 * (cells / 2e5) ** 0.25, 0.05, 0.1),
        "num_leaves": 16 if count < 10_000 else int(np.clip(48 * (count / 4e5) ** 0.4, 48, 255)),
        "min_data_in_leaf": int(np.clip(count // 100, 2, 10)),
        "min_data_in_bin": 1,
        "max_bin": 255 if count > 5000 else 127,
        "feature_fraction": 1.0 if width < 4 else max(0.2, min(0.7, 2.5 / width**0.5)),
        "bagging_fraction": 0.8,
        "bagging_freq": int(30 <= count < 1_000_000),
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
    if prior_rows and rows.queries is None:
        curvature = np.mean(rows.mean * (1 - rows.mean)) if rows.classes else 1.0
        settings["lambda_l2"] += prior_rows * curvature
    if rows.queries is not None:
        return _ranker(rows, settings)
    data = lightgbm.Dataset(
        rows.x,
        rows.y,
        weight=rows.weights if np.ptp(rows.weights) else None,
        init_score=None if start is None else start.ravel("F"),
        categorical_feature=list(rows.categorical),
        params=settings,
    )
    return lightgbm.Booster(settings, data)


def _ranker(rows: TrainingData, settings: dict[str, Any]) -> Any:
    """LambdaMART. It takes whole grades, with the rows of each query together."""
    import lightgbm

    assert rows.queries is not None and rows.relevance is not None
    queries = _split_long_queries(rows.queries, rows.seed)
    order = np.argsort(queries, kind="stable")
    gains = np.unique(np.quantile(np.unique(rows.relevance), np.linspace(0, 1, 31), method="lower"))
    settings |= {"objective": "lambdarank", "label_gain": gains.tolist()}
    data = lightgbm.Dataset(
        rows.x[order],
        np.searchsorted(gains, rows.relevance[order], side="right") - 1,
        weight=rows.weights[order],
        group=np.unique(queries, return_counts=True)[1],
        categorical_feature=list(rows.categorical),
        params=settings,
    )
    return lightgbm.Booster(settings, data)


def _split_long_queries(queries: Ints, seed: int) -> Ints:
    """A query that is too long becomes several, each a random sample of its rows."""
    _, codes, sizes = np.unique(queries, return_inverse=True, return_counts=True)
    parts = -(-sizes // _MAX_QUERY_ROWS)
    order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    return codes * parts.max() + np.argsort(order) % parts[codes]


def _terms_for(rows: TrainingData) -> tuple[Interaction, ...]:
    some = slice(None, None, 1 + len(rows.y) // _SCREENING_ROWS)

    def gains(x: Floats) -> Floats:
        sample = replace(rows, x=x, y=rows.y[some], weights=rows.weights[some], queries=None)
        booster = _booster(
            sample, learning_rate=0.2, num_leaves=12, max_bin=63, feature_fraction=0.5
        )
        for _ in range(max(30 // max(rows.classes - 1, 1), 5)):
            booster.update()
        return booster.feature_importance("gain")

    return select_interactions(rows.x[some], gains, barred=list(rows.signs))


def fit_boosting(
    rows: TrainingData,
    start: LinearModel | None = None,
    rounds: Sequence[int] = _ROUNDS,
    arithmetic: bool = False,
    ordered_levels: bool = False,
    trend: bool = False,
    **parameters: Any,
) -> Iterator[BoostedTrees]:
    """Other parameters are LightGBM's. `ordered_levels` cuts category codes as numbers."""
    if ordered_levels:
        rows = replace(rows, categorical=())
    terms = _terms_for(rows) if arithmetic else ()
    model, done = (
        BoostedTrees((), rows.classes, start, terms, fit_trend(rows) if trend else None),
        0,
    )
    wider = replace(rows, x=with_interactions(rows.x, terms))
    booster = _booster(wider, model.scores(rows.x) if start or model.trend else None, **parameters)
    for total in rounds:
        before = booster.current_iteration()
        for _ in range(total - done):
            booster.update()
        done = total
        # A round that finds no split adds no tree, unless it is the first.
        if booster.current_iteration() > before:
            text = booster.model_to_string(num_iteration=-1, start_iteration=before)
            model = replace(model, blocks=(*model.blocks, Trees(text.encode())))
        yield model


def fit_linear_boosting(rows: TrainingData, **parameters: Any) -> Iterator[BoostedTrees]:
    penalty = 1.0 + rows.x.shape[1] / 4
    return fit_boosting(
        replace(rows, queries=None), next(ridge_path(rows.x, rows, [penalty])), **parameters
    )


def update_boosted(model: BoostedTrees, rows: TrainingData, share: float, **_: Any) -> BoostedTrees:
    """Small trees on what the model gets wrong, in steps that add up to the batch's share."""
    wider = replace(rows, x=with_interactions(rows.x, model.terms))
    rate = 1 - (1 - min(share, 0.9)) ** (1 / _UPDATE_ROUNDS)
    booster = _booster(wider, model.scores(rows.x), learning_rate=rate, num_leaves=8, shrinkage=0)
    for _round in range(_UPDATE_ROUNDS):
        booster.update()
    return replace(model, blocks=(*model.blocks, Trees(booster.model_to_string().encode())))


def _max_stages(rows: int, columns: int, classes: int) -> int:
    """Bounds the time to predict."""
    rounds = _MAX_TREES * (2 / classes if classes > 2 else 1)
    return int(np.searchsorted(_ROUNDS, max(rounds, _MIN_ROUNDS), side="right"))


def _scale_up(
    stage: int, growth: float, shape: tuple[int, int, int], pace: float = 1.0, **_: Any
) -> dict[str, Any]:
    """More rows bear more rounds. Where those would take too long, fewer take longer steps."""
    rows, columns, classes = shape
    wanted = _ROUNDS[stage] * growth**0.2
    trees = min(_MAX_TREES, _MAX_TREE_CELLS / rows / (columns + 5))
    rounds = min(wanted, max(trees * (2 / classes if classes > 2 else 1), _MIN_ROUNDS))
    faster = min(pace * wanted / rounds, _MAX_PACE)
    prior_rows = min(_PRIOR_SHARE * rows, _MAX_PRIOR_ROWS) * (faster - pace)
    return {"rounds": (round(rounds),), "pace": faster, "prior_rows": prior_rows}


_SEARCH_SPACE = {
    "pace": (0.5, 0.7, 1.0),
    "num_leaves": (4, 8, 16, 32, 64),
    "min_data_in_leaf": (2, 5, 10, 20, 40),
    "feature_fraction": (0.2, 0.35, 0.5, 0.8),
    "bagging_fraction": (0.5, 0.7, 0.9),
    "lambda_l2": (0.1, 1.0, 5.0, 20.0),
    "extra_trees": (False, True),
    "ordered_levels": (False, True),
}

BOOSTING = ModelFamily(
    "boosting",
    "trees",
    fit_boosting,
    cost=4.0,
    candidates={
        "": {},
        "arithmetic": {"arithmetic": True, "ordered_levels": True, "pace": 1.2, "shrinkage": 3.0},
        "shallow": {"num_leaves": 5, "ordered_levels": True, "pace": 1.6},
        "random": {
            "extra_trees": True,
            "ordered_levels": True,
            "pace": 1.6,
            "num_leaves": 20,
            "min_data_in_leaf": 3,
        },
    },
    patient={"pace": 0.55},
    search_space=_SEARCH_SPACE,
    log_link=True,
    monotone=True,
    max_rows=50_000_000,
    early_stopping=True,
    max_stages=_max_stages,
    scale_up=_scale_up,
    update=update_boosted,
)
LINEAR_BOOSTING = ModelFamily(
    "linear_boosting",
    "unskewed",
    fit_linear_boosting,
    cost=4.0,
    candidates={"": {"num_leaves": 8, "pace": 1.2}},
    patient={"pace": 0.55},
    search_space=_SEARCH_SPACE,
    log_link=True,
    monotone=True,
    max_rows=1_000_000,
    early_stopping=True,
    max_stages=_max_stages,
    update=update_boosted,
)
