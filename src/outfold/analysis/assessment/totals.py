"""Actual against expected totals on held-out rows: overall, by decile (lift) and by segment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from outfold.core.arrays import Floats, Ints
from outfold.core.findings import CATALOGUE, Finding
from outfold.core.problem import Target
from outfold.core.rounding import figure, number, percent
from outfold.core.stats import clustered_margin
from outfold.learn.trained import TrainingResult

# A gap worth a warning, as a share of the total: overall, and in a decile.
_MAX_GAP, _MAX_DECILE_GAP = 0.03, 0.10
# The chance of a false alarm, for the total and again for all deciles together.
_LEVEL = 0.01
_DECILES, _ROWS_A_DECILE = 10, 30
# What a reader can take in: columns, and bands of a number or levels of a category in each.
_SEGMENTED_COLUMNS, _BANDS, _LEVELS = 6, 5, 8
# These bound the time to choose those columns.
_MAX_COLUMNS, _ROWS_TO_CHOOSE = 100, 5000
# A smaller segment says nothing, and might describe one person.
_MIN_SEGMENT_ROWS = 20


@dataclass(frozen=True)
class Comparison:
    """Weighted means of the target and of its predictions, in some rows."""

    rows: int
    # Their share of the weight or exposure.
    share: float
    actual: float
    expected: float
    # Half the width of an interval for the gap between the two.
    margin: float


@dataclass(frozen=True)
class HeldOutTotals:
    target: Target
    y: Floats
    predictions: Floats
    weights: Floats
    units: Ints

    @classmethod
    def of(cls, trained: TrainingResult) -> "HeldOutTotals":
        problem, rows = trained.problem, trained.scored
        values = problem.y[rows], trained.held_out[:, 0], problem.weights[rows]
        return cls(problem.target, *values, trained.folds.units[rows])

    def compare(self, rows: Ints | slice = slice(None), quantile: float = 0.975) -> Comparison:
        weights, errors = self.weights[rows], self.y - self.predictions
        shares = weights / weights.sum()
        actual, expected = shares @ self.y[rows], shares @ self.predictions[rows]
        own = clustered_margin(
            shares * (errors[rows] - actual + expected), self.units[rows], quantile
        )
        # Rows that happen to hold no large amount look steadier than they are.
        share = weights.sum() / self.weights.sum()
        usual = np.linalg.norm(self.weights * errors) / self.weights.sum() / np.sqrt(share)
        if self.target.non_negative and (
            mean := np.average(self.predictions, weights=self.weights)
        ):
            usual *= np.sqrt(expected / mean)
        margin = max(own, ndtri(quantile) * usual)
        return Comparison(len(weights), float(share), float(actual), float(expected), float(margin))

    def deciles(self, quantile: float = 0.975) -> list[Comparison]:
        """Parts of equal weight, from the lowest predictions up. Few rows make fewer parts."""
        count = int(np.clip(len(self.y) // _ROWS_A_DECILE, 1, _DECILES))
        parts = _equal_parts(self.predictions, self.weights, count)
        return [self.compare(parts == part, quantile) for part in np.unique(parts)]

    def segments(self, features: pd.DataFrame) -> dict[tuple[str, str], Comparison]:
        """By column and segment, for the columns along which the predictions vary most."""
        some = slice(None, None, 1 + len(features) // _ROWS_TO_CHOOSE)
        predictions = pd.Series(self.predictions[some])
        spreads = {
            str(name): predictions.groupby(segment_of(column).codes).transform("mean").var()
            for name, column in features.iloc[some, :_MAX_COLUMNS].items()
            if not isinstance(column.dtype, pd.StringDtype)
        }
        found = {}
        for name in sorted(spreads, key=lambda name: -spreads[name])[:_SEGMENTED_COLUMNS]:
            segments = segment_of(features[name])
            for code, label in enumerate(segments.categories):
                if (rows := segments.codes == code).sum() >= _MIN_SEGMENT_ROWS:
                    found[name, label] = self.compare(rows)
        return found


def predicts_means(trained: TrainingResult) -> bool:
    metric = trained.metric
    return trained.problem.target.type.loss_for(metric.name).smooth and not metric.is_custom


def totals_finding(held: HeldOutTotals) -> Finding:
    """Warns of a gap that is both beyond chance and large enough to matter."""
    size, name = np.average(np.abs(held.y), weights=held.weights), held.target.name
    whole, deciles = held.compare(quantile=1 - _LEVEL / 2), held.deciles(1 - _LEVEL / 2 / _DECILES)

    def gap(part: Comparison) -> float:
        """As a share of the typical value, so that a decile of tiny values cannot decide."""
        difference = abs(part.expected - part.actual)
        return difference / max(size, abs(part.actual)) if difference > part.margin else 0.0

    def stated(part: Comparison) -> str:
        if held.target.non_negative and part.actual:
            return f"add up to {percent(part.expected / part.actual)} of the actual {name!r}"
        return f"average {number(part.expected)} where {name!r} averages {number(part.actual)}"

    message, worst = f"Held-out predictions {stated(whole)}", max(deciles, key=gap)
    if gap(whole) > _MAX_GAP:
        value, limit = gap(whole), _MAX_GAP
    elif gap(worst) > _MAX_DECILE_GAP:
        value, limit = gap(worst), _MAX_DECILE_GAP
        place = f"{deciles.index(worst) + 1} of {len(deciles)}"
        message += f". In bin {place}, from the lowest predictions up, they {stated(worst)}"
    else:
        message += ". No gap, overall or in a decile, is both large and beyond chance."
        return Finding("biased_totals", "passed", message, (name,))
    message += f". {CATALOGUE['biased_totals'].remedy}"
    return Finding("biased_totals", "warned", message, (name,), value=value, threshold=limit)


def _equal_parts(values: Floats, weights: Floats, count: int) -> Ints:
    """Each row's part, by the middle of its value's weight, so that ties stay together."""
    _, which = np.unique(values, return_inverse=True)
    totals = np.bincount(which, weights)
    return ((np.cumsum(totals) - totals / 2) / totals.sum() * count).astype(int)[which]


def segment_of(column: pd.Series) -> pd.Categorical:
    """A category's commonest levels, or bands of a number or a date."""
    known = column.notna().to_numpy()
    labels = np.full(len(column), "(missing)", object)
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = sorted(map(str, column.value_counts().index[:_LEVELS]))
        levels = column[known].astype(str)
        labels[known] = levels.where(levels.isin(order), "(other)")
    else:
        values = column[known]
        show = (lambda day: str(day.date())) if column.dtype.kind == "M" else figure
        few = values.nunique() <= _LEVELS
        parts = values if few else _equal_parts(values.to_numpy(), np.ones(len(values)), _BANDS)
        bands = values.groupby(parts)
        ends = zip(bands.min(), bands.max(), strict=True)
        order = [" to ".join(dict.fromkeys(map(show, pair))) for pair in ends]
        labels[known] = np.array(order, object)[bands.ngroup()]
    return pd.Categorical(labels, list(dict.fromkeys([*order, "(other)", "(missing)"])))
