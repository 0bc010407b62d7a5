"""Projection pursuit (Friedman and Stuetzle, 1981): smooth functions of learnt directions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.lbfgs import minimize_lbfgs
from outfold.learn.models.linear_model import inverse_link

# Gaussian basis functions cover a standardised projection, each as wide as their spacing.
_KNOTS = np.linspace(-3, 3, 9)[:, None]
_WIDTH = 0.75
_TERMS = (1, 2, 3, 4, 6, 8)  # ridge functions at each stage


def _basis(along: Floats) -> tuple[Floats, Floats]:
    """Gaussians and a straight line, as (direction, function, row), and their slopes."""
    along = along[:, None, :]
    offsets = (along - _KNOTS) / _WIDTH
    bumps = np.exp(-0.5 * np.minimum(offsets * offsets, 100))
    return (
        np.concatenate([bumps, along], axis=1),
        np.concatenate([bumps * offsets / -_WIDTH, np.ones_like(along)], axis=1),
    )


@storable("projection_pursuit")
@dataclass(frozen=True)
class ProjectionPursuit:
    directions: Floats
    # (direction, function, output)
    heights: Floats
    intercepts: Floats
    classes: int

    def predict(self, x: Floats) -> Floats:
        scores = np.tile(self.intercepts, (len(x), 1))
        for direction, heights in zip(self.directions, self.heights, strict=True):
            scores += _basis((x @ direction)[None])[0][0].T @ heights
        return inverse_link(scores, self.classes)


def fit_projection_pursuit(rows: TrainingData, penalty: float = 1.0) -> Iterator[ProjectionPursuit]:
    """Add the direction that best explains what is left, then refit all of them together."""
    random, first = np.random.default_rng(rows.seed), int(rows.classes == 2)
    truth = rows.y_matrix[:, first:]
    base = np.log(rows.mean[first:]) - first * np.log(rows.mean[0]) if rows.classes else rows.mean
    empty = np.empty((0, len(_KNOTS) + 1, len(base)))
    model = ProjectionPursuit(np.empty((0, rows.x.shape[1])), empty, base, rows.classes)
    objective = partial(_objective, rows, truth, penalty)
    for terms in range(1, _TERMS[-1] + 1):
        left = (truth - model.predict(rows.x)[:, first:]) * rows.weights[:, None]
        direction, heights = _next_ridge(rows.x, left, random)
        start = np.vstack([model.directions, direction]), np.vstack([model.heights, heights[None]])
        _, found = minimize_lbfgs(
            objective, [*start, model.intercepts], 60 if terms in _TERMS else 10
        )
        model = ProjectionPursuit(found[0], found[1], found[2], rows.classes)
        if terms in _TERMS:
            yield model


def _objective(
    rows: TrainingData,
    truth: Floats,
    penalty: float,
    directions: Floats,
    heights: Floats,
    base: Floats,
) -> tuple[float, list[Floats]]:
    values, slopes = _basis(directions @ rows.x.T)
    flat = values.reshape(-1, len(truth))
    fitted = inverse_link(flat.T @ heights.reshape(len(flat), -1) + base, rows.classes)
    errors = fitted[:, -truth.shape[1] :] - truth
    if rows.classes:
        loss = -rows.weights @ np.log(fitted[np.arange(len(truth)), rows.y] + 1e-300)
    else:
        loss = rows.weights @ errors[:, 0] ** 2 / 2
    errors *= rows.weights[:, None]
    by_direction = ((heights.mT @ slopes) * errors.T).sum(axis=1) @ rows.x
    # A long direction makes its function rough, so its length is penalised too.
    loss += penalty * (2 * (directions**2).sum() + 0.25 * (heights**2).sum())
    by_height = values @ errors + 0.5 * penalty * heights
    return float(loss), [by_direction + 4 * penalty * directions, by_height, errors.sum(axis=0)]


def _next_ridge(x: Floats, left: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Try the directions in which the residuals slope or bend most, and some at random."""
    x, left = x[:: 1 + len(x) // 4000], left[:: 1 + len(x) // 4000]
    leading = left @ np.linalg.svd(left, full_matrices=False)[2][0]
    tries = random.normal(size=(x.shape[1], 12))
    # Power iteration towards the principal Hessian directions (Li, 1992).
    for _ in range(8):
        bent = np.linalg.qr(x.T @ (leading[:, None] * (x @ tries[:, :3])))[0]
        tries[:, : bent.shape[1]] = bent
    tries[:, 3] = x.T @ leading
    tries = np.hstack([tries, np.eye(x.shape[1])[:, random.permutation(x.shape[1])[:20]]])
    tries /= np.maximum((x @ tries).std(axis=0), 1e-3 * np.linalg.norm(tries, axis=0) + 1e-12)
    values = _basis(tries.T @ x.T)[0]
    products = values @ left
    heights = np.linalg.solve(values @ values.mT + 3 * np.eye(values.shape[1]), products)
    best = (heights * products).sum(axis=(1, 2)).argmax()
    return tries[:, best], heights[best]


PROJECTION_PURSUIT = ModelFamily(
    "projection_pursuit",
    "unskewed",
    fit_projection_pursuit,
    cost=15.0,
    search_space={"penalty": (0.1, 0.3, 3.0, 10.0)},
    max_rows=20_000,
    early_stopping=True,
)
