"""What there is to learn: typed features, a coded target and the rows they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, suggestion
from outfold.core.findings import Finding
from outfold.core.metrics import Metric, custom_metric
from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.problem_types.base import Label, ProblemType
from outfold.core.problem_types.counts import Deviance
from outfold.core.problem_types.ranking import centre_by_query
from outfold.core.storage import storable


@storable("target")
@dataclass(frozen=True)
class Target:
    name: str
    # The name of its problem type.
    task: str
    # The user's own values, in the order of the probability columns. Empty for numbers.
    classes: tuple[Label, ...] = ()
    # The position of the positive class, for a binary target.
    positive: int | None = None
    # It was never negative in training, so no prediction or bound is.
    non_negative: bool = False
    # Tweedie's power, if it was set.
    power: float | None = None
    # The column of exposure. With one, `Problem.y` and predictions are rates per unit of it.
    exposure: str | None = None
    # For an event rate, the user's values that are counted as 0 and as 1.
    events: tuple[Label, ...] = ()
    # The levels whose quantiles are predicted, ascending.
    quantiles: tuple[float, ...] = ()
    # The features in which predictions never fall (1) or never rise (-1).
    monotone: dict[str, int] = field(default_factory=dict, hash=False)

    @property
    def outputs(self) -> int:
        """The columns of a prediction: a probability for each class, or a number and quantiles."""
        return len(self.classes) or 1 + len(self.quantiles)

    @property
    def type(self) -> ProblemType:
        kind = PROBLEM_TYPES[self.task]
        return kind.variant(self) if kind.variant else kind

    @property
    def deviance(self) -> Deviance | None:
        """The loss of a count or an amount, which has a log link."""
        loss = self.type.loss
        return loss if isinstance(loss, Deviance) else None

    def exposure_in(self, frame: pd.DataFrame) -> Floats:
        """Each row's exposure: NaN if it is missing or negative, and 1 if the target has none."""
        if self.exposure is None:
            return np.ones(len(frame))
        values = frame[self.exposure].to_numpy(dtype=float)
        return np.where(values >= 0, values, np.nan)

    def per_exposure(self, frame: pd.DataFrame, totals: Floats) -> tuple[Floats, Floats]:
        """Labels on the scale of predictions, and their weights: NaN and 0 without exposure."""
        weights = np.nan_to_num(self.exposure_in(frame))
        if self.exposure is None:
            return totals, weights
        return totals / np.where(weights > 0, weights, np.nan), weights

    def constant(self, y: Floats, weights: Floats) -> Floats:
        """The best prediction that ignores every feature."""
        if self.quantiles:
            return np.quantile(y, [0.5, *self.quantiles], weights=weights, method="inverted_cdf")
        loss = self.type.loss
        return loss.inverse_link(loss.baseline(y, weights, self.outputs)[None])

    def row_losses(self, y: Floats, predictions: Floats) -> Floats:
        """Each row's loss, by the problem type's own: log loss, say, or squared error."""
        return self.type.loss.per_row(y, predictions)

    def metric(self, name: str | None = None) -> Metric:
        """The default metric, one by name, or the user's own as `module:function`."""
        known = {metric.name: metric for metric in self.type.metrics}
        name = name or next(iter(known))
        if name not in known and ":" not in name:
            raise InputError(
                f"{name!r} is no metric for a {self.task} target. {suggestion(name, known)}"
            )
        return replace(known.get(name) or custom_metric(name), positive=self.positive)


@dataclass(frozen=True)
class Problem:
    """Rows with a usable target. Frames have a fresh RangeIndex, so positions index everything.

    A feature's dtype tells its kind: float64 for numbers, Categorical of strings for categories
    and booleans, datetime64 (UTC, without a zone) for instants, and string for free text.
    """

    features: pd.DataFrame
    # Class positions as integers, or the numbers themselves, per unit of any exposure.
    y: Floats
    target: Target
    # Row weights, times any exposure, with a mean of 1.
    weights: Floats
    # Each row's number in the user's table, counted from 1.
    rows: Ints
    # Typed columns that are no features, but may still say which rows belong together.
    context: pd.DataFrame
    # Why each column that is not a feature was left out.
    dropped: dict[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    # For ranking, the query that each row answers.
    queries: Ints | None = None
    # The feature that tells the time, if the rows to predict are later ones.
    time: str | None = None
    # Features that each fold screens, and may leave out: those built from related tables.
    optional: frozenset[str] = frozenset()

    @classmethod
    def of(cls, features: pd.DataFrame, y: Floats, target: Target) -> Self:
        """Unweighted rows that are already typed and coded."""
        count = len(features)
        return cls(
            features.reset_index(drop=True),
            y,
            target,
            np.ones(count),
            np.arange(1, count + 1),
            pd.DataFrame(index=pd.RangeIndex(count)),
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def exposure(self) -> Floats:
        return self.target.exposure_in(self.context)

    @property
    def totals(self) -> Floats:
        """The target as it was given. Whole numbers come back whole."""
        totals = self.y * self.exposure
        return np.where(
            np.isclose(totals, totals.round(), rtol=1e-12, atol=0), totals.round(), totals
        )

    def queries_of(self, rows: Ints | slice) -> Ints | None:
        return None if self.queries is None else self.queries[rows]

    def centred(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """These rows' targets or predictions as a loss compares them: within their queries."""
        return centre_by_query(values, self.queries_of(rows))

    def take(self, positions: Ints) -> Self:
        return replace(
            self,
            features=self.features.take(positions).reset_index(drop=True),
            y=self.y[positions],
            weights=self.weights[positions],
            rows=self.rows[positions],
            queries=self.queries_of(positions),
            context=self.context.take(positions).reset_index(drop=True),
        )

    @property
    def all_columns(self) -> pd.DataFrame:
        return self.with_features(self.context).features

    def with_features(self, names: Iterable[str]) -> Self:
        """Move any of these that are in the context to the features."""
        moved = [name for name in names if name in self.context and name not in self.features]
        if not moved:
            return self
        return replace(
            self,
            features=pd.concat([self.features, self.context[moved]], axis=1),
            context=self.context.drop(columns=moved),
            dropped={name: why for name, why in self.dropped.items() if name not in moved},
        )

    def using(self, names: Iterable[str]) -> Self:
        """Of the optional features, only these."""
        unused = self.features.columns.intersection(list(self.optional.difference(names)))
        return replace(self, features=self.features.drop(columns=unused)) if len(unused) else self

    def without(self, reasons: dict[str, str]) -> Self:
        """Move these features to the context, each with the reason why."""
        return replace(
            self,
            features=self.features.drop(columns=list(reasons)),
            context=pd.concat([self.context, self.features[list(reasons)]], axis=1),
            dropped=self.dropped | reasons,
        )


class Predictor(Protocol):
    def predict(self, features: pd.DataFrame) -> Floats:
        """One row for each row, and `Target.outputs` columns."""
