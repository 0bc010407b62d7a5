"""scikit-learn's pruned decision tree (CART), random forest and extremely randomised trees."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from outfold.core.disclosure import MIN_TARGETS
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.trees import Forest, forest_of


def _grow(estimator: Any, rows: TrainingData, smoothing: float) -> Forest:
    """`smoothing` is the base rate's share in each probability: a pure leaf is never that sure."""
    estimator.set_params(random_state=rows.seed, monotonic_cst=rows.constraints)
    estimator.fit(rows.x, rows.y, sample_weight=rows.weights)
    forest = forest_of(getattr(estimator, "estimators_", [estimator]), rows.x.shape[1])
    if not rows.classes:
        return forest
    return replace(forest, values=(1 - smoothing) * forest.values + smoothing * rows.mean)


def fit_tree(rows: TrainingData, by_description_length: bool = False) -> Iterator[Forest]:
    """Cost-complexity pruning, with the cost of a leaf in multiples of its description length."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    count, width = rows.x.shape
    # To name a column, a cut in it and the new leaf's values.
    nats = np.log(width) + np.log(count) * (1 + max(rows.classes - 1, 1)) / 2
    for multiple in (1.0,) if by_description_length else (16, 4, 2, 1, 0.5, 0.25, 0.06, 0.015):
        if rows.classes:
            cost = multiple * nats / np.log(2) / count
            tree = DecisionTreeClassifier(criterion="entropy", ccp_alpha=cost)
        else:
            tree = DecisionTreeRegressor(ccp_alpha=multiple * nats / count)
        tree.set_params(min_samples_leaf=max(MIN_TARGETS, 2 + count // 2000))
        yield _grow(tree, rows, smoothing=0.01 + 2 / (count + 2))


def fit_forest(
    rows: TrainingData,
    randomised: bool = False,
    trees: int = 200,
    leaf: int = MIN_TARGETS,
    share: float | None = None,
) -> Iterator[Forest]:
    from sklearn import ensemble

    count, width = rows.x.shape
    kind = "ExtraTrees" if randomised else "RandomForest"
    forest = getattr(ensemble, kind + ("Classifier" if rows.classes else "Regressor"))(
        n_estimators=trees,
        min_samples_leaf=max(leaf, 1 + count // 2000),
        max_features=share
        or (min(0.5, 3 / width**0.5) if randomised or not rows.classes else width**-0.5),
    )
    yield _grow(forest, rows, smoothing=0.005)


TREE = ModelFamily(
    "tree",
    "dense",
    fit_tree,
    cost=3.0,
    candidates={"": {}, "description_length": {"by_description_length": True}},
    simple=True,
    monotone=True,
    max_rows=50_000,
)
FOREST = ModelFamily(
    "forest",
    "trees",
    fit_forest,
    cost=5.0,
    candidates={"": {}, "random": {"randomised": True, "trees": 80}},
    search_space={
        "randomised": (False, True),
        "leaf": (MIN_TARGETS, 5, 8),
        "share": (0.2, 0.5, 0.9),
    },
    monotone=True,
    max_rows=50_000,
)
