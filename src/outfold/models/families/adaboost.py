"""Boosting with exponential loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from outfold.arrays import Floats
from outfold.models.family import Family, Rows
from outfold.storage import storable


@storable
@dataclass(frozen=True)
class AdaBoosted:
    estimator: Any
    classes: int

    def predict(self, x: Floats) -> Floats:
        return (
            self.estimator.predict_proba(x) if self.classes else self.estimator.predict(x)[:, None]
        )


def fit_adaboost(rows: Rows) -> Iterator[AdaBoosted]:
    """Two classes get true probabilities; more go by SAMME, and numbers by AdaBoost.R2."""
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, GradientBoostingClassifier
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    for rounds in (30, 120):
        if rows.classes == 2:
            model = GradientBoostingClassifier(loss="exponential")
        elif rows.classes:
            model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=4))
        else:
            model = AdaBoostRegressor(DecisionTreeRegressor(max_depth=6), loss="exponential")
        model.set_params(n_estimators=rounds, random_state=rows.seed)
        yield AdaBoosted(model.fit(rows.x, rows.y, sample_weight=rows.weights), rows.classes)


ADABOOST = Family("adaboost", "dense", fit_adaboost, cost=30.0, most_rows=20_000)
