"""The user's fitted estimator as a member of the ensemble."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.errors import InputError
from outfold.core.problem import Target
from outfold.core.process import quiet
from outfold.core.storage import storable
from outfold.learn.features.dense import DenseTransform
from outfold.learn.features.encoder import Encoded, TableEncoder
from outfold.learn.models.own.columns import UserColumns
from outfold.learn.models.own.stored import StoredEstimator
from outfold.learn.models.target_transform import Coding, NumberCoding, coded_rows

# Room for a booster's single precision, and for no more.
_TOLERANCE = 1e-5


class OwnModelError(InputError):
    """The user's estimator failed. It holds only text, so it can come back from any worker."""


@storable("frame_view")
@dataclass(frozen=True)
class FrameView:
    """The typed rows themselves, in place of a matrix."""

    categorical: ClassVar[tuple[int, ...]] = ()

    def transform(self, encoded: Encoded) -> Any:
        return encoded.frame


@storable("encoded_columns")
@dataclass(frozen=True)
class EncodedColumns:
    """Imputed, standardised and one-hot encoded, for an estimator that takes only numbers."""

    names: tuple[str, ...]
    encoder: TableEncoder
    dense: DenseTransform

    def apply(self, predict: Any, frame: pd.DataFrame) -> Floats:
        return predict(self.dense.transform(self.encoder.encode(frame)))


@storable("own_fit")
@dataclass(frozen=True)
class OwnFit:
    stored: StoredEstimator
    inputs: UserColumns | EncodedColumns
    # The label that it was given for each class that its training rows held. Empty for numbers.
    labels: tuple[Any, ...] = ()
    # For a classifier without probabilities: a logistic regression on its scores (Platt scaling).
    calibrator: Any = None
    holds_rows: bool = False
    # Where it could not be fitted as the user would expect.
    caveats: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.inputs.names

    def predict(self, x: Any) -> Floats:
        return self.predict_with(self.stored.estimator, x)

    def predict_with(self, estimator: Any, frame: pd.DataFrame) -> Floats:
        try:
            with quiet(), np.errstate(all="ignore"):
                return self.inputs.apply(partial(self._outputs, estimator), frame)
        except Exception as error:
            raise OwnModelError(
                f"Your {type(estimator).__name__} cannot predict these rows ({described(error)})"
            ) from None

    def storage_fault(self) -> str | None:
        """Why it would not predict the same from a model folder. Asked in the main process."""
        rows, expected = self.__dict__["check"]
        try:
            found = self.predict_with(self.stored.load(), rows)
        except Exception as error:
            return f"it cannot be stored without pickle ({described(error)})"
        if not np.allclose(found, expected, _TOLERANCE, _TOLERANCE * np.abs(expected).max()):
            return "it predicts differently once stored, or from one call to the next"
        return None

    def _outputs(self, estimator: Any, x: Any) -> Floats:
        if not self.labels:
            found = np.asarray(estimator.predict(x), float).reshape(len(x), 1)
        elif self.calibrator is None:
            found = _in_order(estimator.predict_proba(x), estimator, self.labels)
        else:
            found = self.calibrator.predict_proba(class_scores(estimator, x, self.labels))
        if not np.isfinite(found).all():
            raise ArithmeticError("its predictions are not all finite")
        return found


def plain_coding(y: Floats, weights: Floats, target: Target) -> Coding:
    """It keeps the target's scale, but adds absent classes and keeps a deviance finite."""
    coding, _ = coded_rows(y[:, None], y, weights, target, log_link=False)
    return replace(coding, centre=0.0, spread=1.0) if isinstance(coding, NumberCoding) else coding


def class_scores(estimator: Any, x: Any, labels: tuple[Any, ...]) -> Floats:
    """The decision function, or else an indicator of the predicted class."""
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(x), float).reshape(len(x), -1)
    return np.eye(len(labels))[pd.Index(labels).get_indexer(np.ravel(estimator.predict(x)))]


def described(error: BaseException) -> str:
    """One line. scikit-learn's errors run on, with advice and with whole tracebacks."""
    if isinstance(error, InputError):
        return str(error).removesuffix(".")
    line = next(iter(str(error).strip().splitlines()), "").removesuffix(".")
    return f"{type(error).__name__}: {line[:300]}"


def _in_order(probabilities: Any, estimator: Any, labels: tuple[Any, ...]) -> Floats:
    """scikit-learn sorts the labels, but an estimator's `classes_` has the last word."""
    classes = np.asarray(getattr(estimator, "classes_", sorted(labels))).tolist()
    found = np.asarray(probabilities, float)[:, [classes.index(label) for label in labels]]
    return found / found.sum(axis=1, keepdims=True)
