"""The stored quantile model: from a row and the ensemble's prediction for it, to its quantiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.models.trees import Trees


@storable("target_support")
@dataclass(frozen=True)
class Support:
    """The values that a target can take."""

    low: float
    high: float
    # Those that many rows share, if nearly all rows have one of them.
    values: Floats

    def nearest(self, quantiles: Floats) -> Floats:
        """Rounded to the shared values, within their range."""
        places = np.searchsorted((self.values[:-1] + self.values[1:]) / 2, quantiles)
        inside = (self.values[0] <= quantiles) & (quantiles <= self.values[-1])
        return np.where(inside, self.values[places], quantiles)


@storable("scale_model")
@dataclass(frozen=True)
class ScaleModel:
    """The typical error. The first column of `x` is the ensemble's prediction, here and below."""

    knots: Floats
    errors: Floats
    # For the logarithm of a factor on it.
    trees: Trees | None = None

    def trend(self, x: Floats) -> Floats:
        return np.interp(x[:, 0], self.knots, self.errors)

    def factor(self, x: Floats) -> Floats:
        return np.exp(self.trees.scores(x)[:, 0]) if self.trees else np.ones(len(x))


@storable("quantile_curve")
@dataclass(frozen=True)
class QuantileCurve:
    """One level's quantile as a curve of the prediction, with corrections in typical errors."""

    # At the knots of the scale model.
    heights: Floats
    # Whether its distance from the prediction is multiplied by the scale model's factor.
    scaled: bool
    trees: Trees | None = None
    # From calibration.
    shift: float = 0.0
    # Whether it is rounded to the values of a discrete target.
    rounded: bool = False

    def at(self, x: Floats, scale: ScaleModel, factor: Floats) -> tuple[Floats, Floats]:
        """The quantile before any rounding or clipping, and the unit of its corrections."""
        centre, unit = x[:, 0], scale.trend(x)
        beyond = centre - centre.clip(scale.knots[0], scale.knots[-1])
        values = np.interp(centre, scale.knots, self.heights) + beyond
        if self.scaled:
            values, unit = centre + factor * (values - centre), unit * factor
        steps = self.shift + (self.trees.scores(x)[:, 0] if self.trees else 0)
        return values + unit * steps, unit


@storable("quantile_model")
@dataclass(frozen=True)
class QuantileModel:
    encoder: TableEncoder
    support: Support
    scale: ScaleModel
    # In the order of their levels, which include the median.
    curves: tuple[QuantileCurve, ...]
    # The curve of each output column.
    outputs: tuple[int, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        has_trees = self.scale.trees or any(curve.trees for curve in self.curves)
        return self.encoder.sources if has_trees else ()

    def predict(self, features: pd.DataFrame, centre: Floats) -> Floats:
        return self.at(np.column_stack([centre, self.encoder.encode(features).values]))

    def at(self, x: Floats) -> Floats:
        factor, columns = self.scale.factor(x), []
        for curve in self.curves:
            values = curve.at(x, self.scale, factor)[0]
            columns.append(self.support.nearest(values) if curve.rounded else values)
        # Sorting undoes any crossing, and never raises the loss (Chernozhukov et al., 2010).
        ordered = np.sort(np.column_stack(columns), axis=1)
        return ordered[:, self.outputs].clip(self.support.low, self.support.high)
