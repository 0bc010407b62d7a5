"""A sparse Gaussian process: a Matérn kernel with a learnt length scale for each column (ARD)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from outfold.core.arrays import Floats
from outfold.core.disclosure import synthetic_points
from outfold.core.storage import storable
from outfold.learn.models.family import FittedModel, ModelFamily, TrainingData
from outfold.learn.models.kernels import Kernel, KernelMachine, Nystrom, squared_distances
from outfold.learn.models.linear_model import ridge_path

# The stages, since the likelihood of a batch only roughly knows the noise of the whole table.
_NOISE_MULTIPLES = (9, 3, 1, 1 / 3, 1 / 9)


@storable("gaussian_process")
@dataclass(frozen=True)
class Kriging:
    """The exact fit, whose centres are rows. Stored models may hold one; none is fitted now."""

    machine: KernelMachine
    signal: float
    noise: Floats

    def predict(self, x: Floats) -> Floats:
        return self.machine.predict(x)


def fit_gaussian_process(
    rows: TrainingData,
    steps: int = 50,
    batch: int = 256,
    prior: float = 1.5,
    centres: int = 500,
    local: bool = False,
) -> Iterator[FittedModel]:
    """Through the similarity to inducing points, none of which is a row."""
    scales, signal, noise = _learn_kernel(rows, steps, batch, prior, local)
    # Numbers carry less noise than classes, so they repay more centres.
    points = synthetic_points(rows.x * scales, centres * (1 if rows.classes else 2), rows.seed)
    basis = Nystrom(Kernel(scales, points, rough=True), rows.x)
    # Log odds vary about eight times as much as a standardised indicator.
    ratio = 1 / (8 * signal) if rows.classes else noise / signal
    penalties = [ratio * multiple for multiple in _NOISE_MULTIPLES]
    return basis.machines(ridge_path(basis.features, rows, penalties), rows)


def _learn_kernel(
    rows: TrainingData, steps: int, batch: int, prior: float, local: bool
) -> tuple[Floats, float, float]:
    """Adam on the marginal likelihood of small batches of rows, with a prior on the scales.

    Classes are treated as numbers here: their indicators share one kernel. `local` batches are the
    neighbours of a few rows, which show finer detail than a random sample can.
    """
    random = np.random.default_rng(rows.seed)
    count, width = rows.x.shape
    batch = min(batch, max(2 * count // 3, 20))
    targets = (rows.y_matrix - rows.mean)[:, int(rows.classes == 2) :]
    targets = targets / np.sqrt((targets**2).mean() + 1e-12)
    # The logarithms of the scales, then of the signal's and the noise's variance.
    start = np.r_[np.full(width, -0.5 * np.log(4 * rows.x.var(axis=0).sum() + 1e-9)), 0.5, -1.2]
    point, momentum, size = start.copy(), np.zeros_like(start), np.zeros_like(start)
    for step in range(1, steps + 1):
        chosen = random.permutation(count)[:batch]
        if local and step > steps // 3 and count > 1.5 * batch:
            scaled = rows.x * np.exp(point[:width])
            distances = squared_distances(scaled[chosen[:4]], scaled).min(axis=0)
            chosen = np.argpartition(distances, batch)[:batch]
        gradient = _gradient(rows.x[chosen], targets[chosen], point)
        gradient[:width] += prior * (point[:width] - point[:width].mean()) * min(1, batch / count)
        momentum += 0.3 * (gradient - momentum)
        size += (gradient**2 - size) / min(step, 6)
        pace = 0.15 * min(1, 2 * (1.02 - step / steps))
        point = np.clip(point - pace * momentum / (np.sqrt(size) + 1e-2), -9, 5)
    return np.exp(point[:width]), float(np.exp(point[-2])), float(np.exp(point[-1]))


def _gradient(x: Floats, targets: Floats, point: Floats) -> Floats:
    """Of the negative log marginal likelihood."""
    scaled, signal, noise = x * np.exp(point[:-2]), np.exp(point[-2]), np.exp(point[-1])
    distance = np.sqrt(3 * squared_distances(scaled, scaled))
    decay = signal * np.exp(-distance)
    covariance = (1 + distance) * decay
    root, _ = lapack.dpotrf(covariance + noise * np.eye(len(x)), lower=True, overwrite_a=True)
    root, _ = lapack.dtrtri(root, lower=True, overwrite_c=True)
    inverse = root.T @ root
    weights = inverse @ targets
    misfit = (targets.shape[1] * inverse - weights @ weights.T) / 2
    pull = -3 * misfit * decay
    by_scale = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
    return np.r_[by_scale, np.vdot(misfit, covariance), noise * misfit.trace()]


GAUSSIAN_PROCESS = ModelFamily(
    "gaussian_process",
    "unskewed",
    fit_gaussian_process,
    cost=8.0,
    patient={"steps": 90, "centres": 900, "local": True},
    search_space={
        "steps": (60, 100),
        "batch": (256, 512),
        "prior": (0.3, 1.0, 4.0),
        "centres": (500, 900),
    },
    max_rows=40_000,
)
