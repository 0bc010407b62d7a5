"""A generalised additive model: linear terms, and a penalised cubic spline for each number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import inverse_link, ridge_path
from outfold.learn.models.sign_constraints import ramp_basis

_MAX_TERMS = 600  # spline terms in all, which bounds the cost of the ridge path


def _place(values: Floats, knots: Floats) -> Floats:
    """Position among the knots. Splines of it cannot swing out between uneven knots."""
    return np.interp(values, knots, np.arange(len(knots)))


@storable("additive_model")
@dataclass(frozen=True)
class AdditiveModel:
    slopes: Floats
    intercepts: Floats
    classes: int
    curved: Ints
    knots: tuple[Floats, ...]
    # For each curved column, the cubic's four coefficients between each pair of knots.
    cubics: tuple[Floats, ...]

    def predict(self, x: Floats) -> Floats:
        scores = x @ self.slopes + self.intercepts
        for column, knots, cubic in zip(self.curved, self.knots, self.cubics, strict=True):
            scores += _evaluate(cubic, _place(x[:, column], knots))
        return inverse_link(scores, self.classes)


def _evaluate(cubic: Floats, place: Floats) -> Floats:
    piece = np.minimum(place.astype(np.intp), cubic.shape[1] - 1)
    a, b, c, d = cubic[:, piece]
    offset = (place - piece)[:, None]
    return ((a * offset + b) * offset + c) * offset + d


def _basis(count: int, decay: float) -> Floats:
    """A cosine basis scaled down by frequency, so that a ridge penalty is one on roughness."""
    from scipy.interpolate import CubicSpline

    places, frequencies = np.arange(count), np.arange(1, count)
    heights = np.cos(np.pi * np.outer(places / (count - 1), frequencies)) / frequencies**decay
    return CubicSpline(places, heights, bc_type="natural").c


def fit_additive(
    rows: TrainingData, most_knots: int = 12, decay: float = 1.0
) -> Iterator[AdditiveModel]:
    x = rows.x
    sample = x[:: 1 + len(x) // 10_000]
    distinct = [np.unique(column) for column in sample.T]
    curved = np.flatnonzero([len(values) > 2 for values in distinct])
    count = min(most_knots, 1 + _MAX_TERMS // max(len(curved), 1))
    curved = curved if count > 2 else curved[:0]
    knots = tuple(_knots(sample[:, column], distinct[column], count) for column in curved)
    bases = [
        ramp_basis(len(k)) if c in rows.signs else _basis(len(k), decay)
        for c, k in zip(curved, knots, strict=True)
    ]
    splines = [
        _evaluate(b, _place(x[:, c], k)) for c, k, b in zip(curved, knots, bases, strict=True)
    ]
    scale = np.ones(x.shape[1])
    # The slowest cosine is nearly a line too, so the line itself is penalised more.
    scale[curved] = 0.5
    ends = np.cumsum([x.shape[1], *(spline.shape[1] for spline in splines)])
    sources = np.append(np.arange(x.shape[1]), np.repeat(curved, np.diff(ends)))
    signs = {at: rows.signs[c] for at, c in enumerate(map(int, sources)) if c in rows.signs}
    for fitted in ridge_path(np.hstack([x * scale, *splines]), replace(rows, signs=signs)):
        slopes, *rest = np.split(fitted.slopes, ends[:-1])
        cubics = tuple(basis @ part for basis, part in zip(bases, rest, strict=True))
        yield AdditiveModel(
            slopes * scale[:, None], fitted.intercepts, rows.classes, curved, knots, cubics
        )


def _knots(values: Floats, distinct: Floats, count: int) -> Floats:
    if len(distinct) <= count:
        return distinct
    # Half by rank and half by distinct value, so that a spike at zero does not take them all.
    shares = np.linspace(0, 1, count)
    return (np.quantile(values, shares) + np.quantile(distinct, shares)) / 2


ADDITIVE = ModelFamily(
    "additive",
    "unskewed",
    fit_additive,
    cost=2.0,
    search_space={"most_knots": (6, 24), "decay": (0.7, 1.5)},
    log_link=True,
    monotone=True,
    max_rows=50_000,
)
