"""The one family of all the user's estimators. Each candidate's hyperparameter is its estimator."""

from collections.abc import Iterator

from outfold.learn.models.family import FittedModel, ModelFamily, TrainingData
from outfold.learn.models.own.estimator import OwnEstimator
from outfold.learn.models.own.fitted import OwnFit
from outfold.learn.models.own.fitting import fit_own


def _fit(rows: TrainingData, estimator: OwnEstimator) -> Iterator[FittedModel]:
    assert rows.problem is not None
    yield fit_own(rows.problem, rows.seed, rows.threads, estimator)


# Its cost is unknown, so under a budget it is always begun. It takes all rows, as it would at home.
OWN = ModelFamily("own", "frame", _fit, 0.0, max_rows=2**62, races=False, fault=OwnFit.storage_fault)
