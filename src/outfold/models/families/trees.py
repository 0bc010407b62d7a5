"""scikit-learn's trees: one that is pruned, forests of them, and AdaBoost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from outfold.arrays import Floats
from outfold.models.family import Family, Rows
from outfold.storage import storable


@storable
@dataclass(frozen=True)
class Grown:
    estimator: Any
    mean: Floats
    # The share of the overall mean in each probability, since a pure leaf is never that sure.
    doubt: float

    def predict(self, x: Floats) -> Floats:
        if len(self.mean) == 1:
            return self.estimator.predict(x)[:, None]
        return (1 - self.doubt) * self.estimator.predict_proba(x) + self.doubt * self.mean


def _grow(estimator: Any, rows: Rows, doubt: float) -> Grown:
    estimator.set_params(random_state=rows.seed).fit(rows.x, rows.y, sample_weight=rows.weights)
    return Grown(estimator, rows.mean, doubt)


def fit_tree(rows: Rows, by_description_length: bool = False) -> Iterator[Grown]:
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
        tree.set_params(min_samples_leaf=2 + count // 2000)
        yield _grow(tree, rows, doubt=0.01 + 2 / (count + 2))


def fit_forest(
    rows: Rows, randomised: bool = False, leaf: int = 1, share: float | None = None
) -> Iterator[Grown]:
    from sklearn import ensemble

    count, width = rows.x.shape
    kind = "ExtraTrees" if randomised else "RandomForest"
    forest = getattr(ensemble, kind + ("Classifier" if rows.classes else "Regressor"))(
        n_estimators=200 if count < 1000 else 100,
        min_samples_leaf=leaf + count // 2000,
        max_features=share or (0.5 if randomised or not rows.classes else width**-0.5),
    )
    yield _grow(forest, rows, doubt=0.005)


def fit_adaboost(rows: Rows) -> Iterator[Grown]:
    """Exponential loss: as probabilities for two classes, and by SAMME or AdaBoost.R2 otherwise."""
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, GradientBoostingClassifier
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    for rounds in (30, 120):
        if rows.classes == 2:
            model = GradientBoostingClassifier(loss="exponential")
        elif rows.classes:
            model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=4))
        else:
            model = AdaBoostRegressor(DecisionTreeRegressor(max_depth=6), loss="exponential")
        yield _grow(model.set_params(n_estimators=rounds), rows, doubt=1e-3)


TREE = Family(
    "tree",
    "dense",
    fit_tree,
    cost=3.0,
    candidates={"": {}, "description_length": {"by_description_length": True}},
    simple=True,
    most_rows=50_000,
)
FOREST = Family(
    "forest",
    "trees",
    fit_forest,
    cost=10.0,
    candidates={"": {}, "random": {"randomised": True}},
    tuning={"randomised": (False, True), "leaf": (1, 3, 8), "share": (0.2, 0.5, 0.9)},
    most_rows=50_000,
)
ADABOOST = Family("adaboost", "dense", fit_adaboost, cost=30.0, most_rows=20_000)
