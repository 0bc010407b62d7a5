"""AdaBoost (Freund and Schapire, 1997): boosting with exponential loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData


@storable("adaboost")
@dataclass(frozen=True)
class AdaBoost:
    estimator: Any
    classes: int

    def predict(self, x: Floats) -> Floats:
        return (
            self.estimator.predict_proba(x) if self.classes else self.estimator.predict(x)[:, None]
        )


def fit_adaboost(rows: TrainingData) -> Iterator[AdaBoost]:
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
        yield AdaBoost(model.fit(rows.x, rows.y, sample_weight=rows.weights), rows.classes)


ADABOOST = ModelFamily("adaboost", "dense", fit_adaboost, cost=30.0, biased=True, max_rows=20_000)
