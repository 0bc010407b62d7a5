"""A surrogate tree: one small decision tree, as a readable alternative to the delivered model.

It is fitted to the target, and scored on the same held-out rows as the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from outfold.analysis.explanation.sampling import among, is_category, is_text, scored_splits
from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.core.problem import Problem
from outfold.core.stats import sample_positions
from outfold.learn.trained import TrainingResult

_MAX_ROWS, _MAX_CELLS, _MAX_LEVELS = 4000, 150_000, 10  # bound the time of the fits
_LEAVES, _MAX_LEAVES = 8, 20  # few enough to read, with more only for many classes


@dataclass(frozen=True)
class TreeCondition:
    column: str
    # "<=" or ">" a number or an instant; "is" or "is not" a level, or None for a missing value.
    relation: str
    value: float | pd.Timestamp | str | None
    # Whether rows that lack the number meet it too.
    or_missing: bool = False


@dataclass(frozen=True)
class Leaf:
    conditions: tuple[TreeCondition, ...]
    share: float
    prediction: Floats


@dataclass(frozen=True)
class SurrogateTree:
    leaves: tuple[Leaf, ...]
    metric: Metric
    score: float
    # The delivered model's, over the same rows.
    model_score: float


def fit_surrogate_tree(trained: TrainingResult, seed: int) -> SurrogateTree | None:
    """None where there is nothing that a rule could name, or no fold to score it on."""
    rng = np.random.default_rng(seed)
    whole = trained.problem
    most = int(np.clip(_MAX_CELLS // max(whole.features.shape[1], 1), 400, _MAX_ROWS))
    rows = sample_positions(len(whole), most, rng)
    if len(among(rows, trained.scored)) < most // 2:
        scored = trained.scored[sample_positions(len(trained.scored), most // 2, rng)]
        rows = np.union1d(rows, scored)
    problem = whole.take(rows)
    x, inputs = _inputs(problem.features)
    if not inputs:
        return None
    tested, predictions = [], []
    for train, test in scored_splits(trained):
        train, test = among(rows, train), among(rows, test)
        if problem.weights[train].any() and len(test):
            tree, answers = _grow(x[train], problem, train, seed)
            tested.append(test)
            predictions.append(answers[tree.apply(x[test])])
    if not tested:
        return None
    test = np.concatenate(tested)
    models = trained.held_out[np.searchsorted(trained.scored, rows[test])]
    score, model_score = (
        trained.metric.score(problem.y[test], answers, problem.weights[test])
        for answers in (np.concatenate(predictions), models)
    )
    tree, answers = _grow(x, problem, np.arange(len(x)), seed)
    return SurrogateTree(
        tuple(_leaves(tree, answers, x, inputs)), trained.metric, score, model_score
    )


@dataclass(frozen=True)
class _Input:
    column: str
    # For an indicator.
    level: str | None = None
    # The only other level, where there are two and none is missing.
    opposite: str | None = None
    # For a number or an instant: its distinct values, since the tree sees only their ranks.
    values: pd.Index | None = None


def _inputs(features: pd.DataFrame) -> tuple[Floats, list[_Input]]:
    """Ranks keep apart what the tree's single precision would merge, such as times."""
    vectors, inputs = [], []
    for name, column in features.items():
        if is_category(column):
            levels = column.value_counts(dropna=False).loc[lambda counts: counts > 0].index
            opposite = levels[1] if len(levels) == 2 and not levels.hasnans else None
            for level in levels[: _MAX_LEVELS if opposite is None else 1]:
                vectors.append(column.isna() if pd.isna(level) else column == level)
                inputs.append(_Input(name, None if pd.isna(level) else level, opposite))
        elif not is_text(column.dtype):
            ranks, values = pd.factorize(column, sort=True)
            vectors.append(np.where(ranks < 0, np.nan, ranks))
            inputs.append(_Input(name, values=values))
    return np.array(vectors, np.float32).T, inputs


def _grow(
    x: Floats, problem: Problem, rows: Ints, seed: int
) -> tuple[DecisionTreeRegressor, Floats]:
    """The tree, and what it predicts at each of its nodes."""
    y, weights, classes = problem.y[rows], problem.weights[rows], len(problem.target.classes)
    shape = {
        "max_leaf_nodes": int(np.clip(classes + 1, _LEAVES, _MAX_LEAVES)),
        "min_samples_leaf": max(3, len(x) // 100),
        "random_state": seed,
    }
    if not classes:
        centre = y.mean()
        tree = DecisionTreeRegressor(**shape).fit(x, y - centre, weights)
        return tree, tree.tree_.value[:, 0] + centre
    tree = DecisionTreeClassifier(criterion="entropy", **shape).fit(x, y, weights)
    # One more row in each node, shared out over the classes, keeps probabilities off zero.
    counts = np.full((tree.tree_.node_count, classes), 1 / classes)
    counts[:, tree.classes_] += tree.tree_.value[:, 0] * tree.tree_.n_node_samples[:, None]
    return tree, counts / counts.sum(axis=1, keepdims=True)


def _leaves(
    tree: DecisionTreeRegressor, answers: Floats, x: Floats, inputs: list[_Input]
) -> list[Leaf]:
    nodes = tree.tree_

    def below(node: int, rows: Ints, conditions: tuple[TreeCondition, ...]) -> Iterator[Leaf]:
        if nodes.children_left[node] < 0:
            yield Leaf(conditions, len(rows) / len(x), answers[node])
            return
        values, cut = x[rows, nodes.feature[node]], nodes.threshold[node]
        missing, split = np.isnan(values), inputs[nodes.feature[node]]
        left = np.where(missing, bool(nodes.missing_go_to_left[node]), values <= cut)
        sides = _sides(split, cut, missing[left].any(), missing[~left].any())
        children = nodes.children_left[node], nodes.children_right[node]
        for child, taken, side in zip(children, (left, ~left), sides, strict=True):
            needed = (earlier for earlier in conditions if not _implies(side, earlier))
            yield from below(child, rows[taken], (*needed, side))

    return list(below(0, np.arange(len(x)), ()))


def _sides(split: _Input, cut: float, missing_low: bool, missing_high: bool) -> list[TreeCondition]:
    """The conditions of the left branch and of the right one."""
    name, level = split.column, split.level
    if split.opposite is not None:
        return [TreeCondition(name, "is", split.opposite), TreeCondition(name, "is", level)]
    if split.values is None or np.isinf(cut):
        return [TreeCondition(name, "is not", level), TreeCondition(name, "is", level)]
    value = split.values[int(cut)]
    return [
        TreeCondition(name, "<=", value, missing_low),
        TreeCondition(name, ">", value, missing_high),
    ]


def _implies(later: TreeCondition, earlier: TreeCondition) -> bool:
    implying = "is" if earlier.relation == "is not" else earlier.relation
    return later.column == earlier.column and later.relation == implying
