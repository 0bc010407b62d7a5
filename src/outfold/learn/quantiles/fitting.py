"""Fit quantiles around out-of-fold predictions, and cross-fit them so that they can be scored.

A location-scale model comes first, since it shares the rows among all levels. Boosted trees then
correct each level under pinball loss, and a last shift makes it cover as it should (Romano,
Patterson and Candès, 2019). Each part is kept only if it lowers the held-out loss.

Under monotone constraints every part is monotone in the prediction and in the constrained
columns. A varying scale would not be, so then the curves and trees alone follow the spread.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.optimize import isotonic_regression

from outfold.core.arrays import Floats, Ints
from outfold.core.problem_types.quantile import pinball_losses
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.models.quantile_model import QuantileCurve, QuantileModel, ScaleModel, Support
from outfold.learn.quantiles.residual_trees import ResidualTrees, improves
from outfold.learn.quantiles.ties import is_coarse, jittered
from outfold.learn.resampling.folds import Split

_KNOTS, _MAX_BINS = 41, 16  # the curves are lines between knots, through the values of bins
_ROWS_A_BIN = 150  # puts a bin's typical error within about 6%
# A curve is tried as a constant, and with bins that have about so many rows beyond the quantile.
_TAIL_ROWS_A_BIN = (120, 25)
# A leaf has this many rows, and this many beyond the quantile.
_LEAF_ROWS, _TAIL_ROWS_A_LEAF = 25, 5
# In typical errors: the width over which the corner of the pinball loss is rounded.
_SMOOTHING = 0.1


@dataclass(frozen=True)
class HeldOutRows:
    # The ensemble's out-of-fold prediction, and then the encoder's columns.
    x: Floats
    y: Floats
    weights: Floats
    # They hold out each row once.
    splits: tuple[Split, ...]
    encoder: TableEncoder
    support: Support
    # The monotone constraints on the columns of `x`.
    signs: Mapping[int, int]
    seed: int


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """At the rank (n + 1) x level, below which a new value falls with that chance."""
    order = np.argsort(values)
    reach = np.cumsum(weights[order])
    return float(np.interp(level, reach / (reach[-1] + weights.mean()), values[order]))


def fit_quantiles(
    rows: HeldOutRows, levels: Sequence[float], boosted: bool = True
) -> tuple[list[QuantileModel], Floats]:
    """A model for each split and a last one from all rows, and the cross-fitted predictions.

    Unless `boosted`, the quantiles depend on the ensemble's prediction alone.
    """
    fit, fitted = _CrossFit(rows, boosted), sorted({0.5, *levels})
    outputs = tuple(map(fitted.index, (0.5, *levels)))
    by_split = zip(*(fit.curves(level) for level in fitted), strict=True)
    models = [
        QuantileModel(rows.encoder, rows.support, scale, curves, outputs)
        for scale, curves in zip(fit.scales, by_split, strict=True)
    ]
    predictions = np.empty((len(rows.y), len(outputs)))
    for model, (_, test) in zip(models, rows.splits, strict=False):
        predictions[test] = model.at(rows.x[test])
    return models, predictions


class _CrossFit:
    """Lists run over the splits, and end with one that trains on all rows."""

    def __init__(self, rows: HeldOutRows, boosted: bool) -> None:
        self.rows, self.centre = rows, rows.x[:, 0]
        self.splits = (*rows.splits, (np.arange(len(rows.y)), np.arange(0)))
        self.censored, self.smooth = jittered(rows.y, self.centre, rows.support, rows.seed)
        self.knots = np.unique(np.quantile(self.centre, np.linspace(0, 1, _KNOTS)))
        categorical = [column + 1 for column in rows.encoder.categorical]
        self.trees = None
        if boosted:
            self.trees = ResidualTrees(rows.x, self.splits, categorical, rows.signs, rows.seed)
        self.trends = [self._trend(train) for train, _ in self.splits]
        self.scales = self._scales()
        self.factors = [scale.factor(rows.x) for scale in self.scales]

    def curves(self, level: float) -> list[QuantileCurve]:
        tail = len(self.centre) * min(level, 1 - level)
        counts = sorted({1, *(int(np.clip(tail // n, 1, _MAX_BINS)) for n in _TAIL_ROWS_A_BIN)})
        best, *others = (
            [self._curve(split, level, count, scaled) for split in range(len(self.splits))]
            for scaled in (False, True)[: 1 + bool(self.scales[0].trees)]
            for count in counts
        )
        least = self._losses(self._held_out(best)[0], level)
        for curves in others:
            if improves(losses := self._losses(self._held_out(curves)[0], level), least):
                best, least = curves, losses
        return self._calibrated(self._corrected(best, level), level)

    def _bins(self, train: Ints, count: int) -> tuple[Floats, list[Ints]]:
        """The middle prediction and the rows of each bin. Equal predictions share one."""
        centre = self.centre[train]
        cuts = np.quantile(centre, np.arange(1, count) / count)
        places = np.searchsorted(cuts, centre)
        bins = [train[places == place] for place in np.unique(places)]
        return np.array([np.median(self.centre[each]) for each in bins]), bins

    def _trend(self, train: Ints) -> ScaleModel:
        errors = np.abs(self.rows.y - self.centre)
        middles, bins = self._bins(train, int(np.clip(len(train) // _ROWS_A_BIN, 1, _MAX_BINS)))
        # Capped, so that one wild error does not widen its neighbours' quantiles.
        sizes = np.array(
            [errors[each].clip(max=np.quantile(errors[each], 0.97)).mean() for each in bins]
        )
        sizes = np.maximum(sizes, 0.01 * np.median(sizes) or errors.mean() or 1e-12)
        typical = np.interp(self.knots, middles, sizes)
        if len(bins) > 2:
            # Errors that grow with the prediction go on growing through the last bin.
            slope = max(sizes[-1] - sizes[-3], 0) / (middles[-1] - middles[-3])
            typical += slope * np.maximum(self.knots - middles[-1], 0)
        return ScaleModel(self.knots, typical)

    def _scales(self) -> list[ScaleModel]:
        """With trees for the size of the errors, fitted by gamma deviance."""
        rows, trends = self.rows, self.trends
        if rows.signs:
            return [replace(t, errors=np.full(len(t.knots), t.errors.mean())) for t in trends]
        if self.trees is None:
            return trends
        errors = np.abs(rows.y - self.centre)
        ratios = [np.clip(errors / trend.trend(rows.x), 0.05, 6) for trend in trends]
        ratios = [
            each / each[train].mean() for each, (train, _) in zip(ratios, self.splits, strict=True)
        ]

        def derivatives(split: int, scores: Floats) -> tuple[Floats, Floats]:
            train = self.splits[split][0]
            return rows.weights[train] * (1 - ratios[split][train] / np.exp(scores)), rows.weights[
                train
            ]

        def losses(split: int, scores: Floats) -> Floats:
            test = self.splits[split][1]
            return rows.weights[test] * (scores + ratios[split][test] / np.exp(scores))

        found = self.trees.fit(derivatives, losses, _LEAF_ROWS)
        return [replace(trend, trees=trees) for trend, trees in zip(trends, found, strict=True)]

    def _curve(self, split: int, level: float, count: int, scaled: bool) -> QuantileCurve:
        trend, weights = self.trends[split], self.rows.weights
        units = trend.trend(self.rows.x) * (self.factors[split] if scaled else 1)
        errors = (self.smooth - self.centre) / units
        middles, bins = self._bins(self.splits[split][0], count)
        steps = [weighted_quantile(errors[each], weights[each], level) for each in bins]
        heights = self.knots + trend.errors * np.interp(self.knots, middles, steps)
        return QuantileCurve(isotonic_regression(heights).x if self.rows.signs else heights, scaled)

    def _at(self, split: int, curve: QuantileCurve, rows: Ints) -> tuple[Floats, Floats]:
        return curve.at(self.rows.x[rows], self.scales[split], self.factors[split][rows])

    def _held_out(self, curves: list[QuantileCurve]) -> Floats:
        """Each row's value and unit, from the curve that did not see it."""
        found = np.empty((2, len(self.centre)))
        for split, (_, test) in enumerate(self.rows.splits):
            found[:, test] = self._at(split, curves[split], test)
        return found

    def _losses(self, values: Floats, level: float, rows: Ints | slice = slice(None)) -> Floats:
        values = values.clip(self.rows.support.low, self.rows.support.high)
        return self.rows.weights[rows] * pinball_losses(self.rows.y[rows], values[:, None], level)

    def _corrected(self, curves: list[QuantileCurve], level: float) -> list[QuantileCurve]:
        if self.trees is None:
            return curves
        everyone = self.splits[-1][0]
        starts = [self._at(split, curve, everyone) for split, curve in enumerate(curves)]
        # The curvature is the errors' density at the quantile, taken to be that of normal ones.
        density = np.exp(-(special.ndtri(level) ** 2) / 2) / np.pi
        training = []
        for split, (train, _) in enumerate(self.splits):
            values, units = starts[split][0][train], starts[split][1][train]
            factors = self.factors[split][train] if curves[split].scaled else 1
            ratios = np.clip(
                units / (self.trends[split].trend(self.rows.x[train]) * factors), 0.2, 5
            )
            training.append(
                ((values - self.smooth[train]) / units, ratios, self.rows.weights[train])
            )

        def derivatives(split: int, scores: Floats) -> tuple[Floats, Floats]:
            excess, ratios, weights = training[split]
            below = special.expit((excess + scores) * ratios / _SMOOTHING)
            return weights * (below - level), weights * density * ratios

        def losses(split: int, scores: Floats) -> Floats:
            (values, units), test = starts[split], self.splits[split][1]
            return self._losses(values[test] + units[test] * scores, level, test)

        leaf_rows = max(_LEAF_ROWS, round(_TAIL_ROWS_A_LEAF / min(level, 1 - level)))
        found = self.trees.fit(derivatives, losses, leaf_rows)
        return [replace(curve, trees=trees) for curve, trees in zip(curves, found, strict=True)]

    def _calibrated(self, curves: list[QuantileCurve], level: float) -> list[QuantileCurve]:
        """Each split's shift comes from the held-out errors of the other splits."""
        values, units = self._held_out(curves)
        rounded = is_coarse(values, self.rows.support)
        errors = ((self.smooth if rounded else self.censored) - values) / units
        shifts = (weighted_quantile(errors[t], self.rows.weights[t], level) for t, _ in self.splits)
        return [replace(c, shift=s, rounded=rounded) for c, s in zip(curves, shifts, strict=True)]
