"""Gaussian and Matérn kernels, and their Nyström approximation on a set of centres."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import TrainingData
from outfold.learn.models.linear_model import LinearModel

# The variance that a fit may lose: in log odds, or as a share of the squared error. Either costs
# about a quarter of a percent of the loss.
_SPARE_LOG_ODDS, _SPARE_ERROR = 0.01, 0.005
_ROWS_FOR_AXES = 4000  # several for each centre, enough for the leading components


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    squares = rows @ (-2 * centres.T)
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (centres**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


@storable("kernel")
@dataclass(frozen=True)
class Kernel:
    # One over each column's length scale.
    scales: Floats
    # Already scaled.
    centres: Floats
    # Matérn 3/2 rather than Gaussian.
    rough: bool

    def __call__(self, x: Floats) -> Floats:
        return self._between(x * self.scales)

    def among_centres(self) -> Floats:
        return self._between(self.centres)

    def _between(self, scaled: Floats) -> Floats:
        similarities = np.empty((len(scaled), len(self.centres)))
        # Blocks that fit the processor's cache are about twice as fast.
        for start in range(0, len(scaled), 128):
            squares = squared_distances(scaled[start : start + 128], self.centres)
            if self.rough:
                distance = np.sqrt(3 * squares, out=squares)
                np.multiply(np.exp(-distance), 1 + distance, out=similarities[start : start + 128])
            else:
                similarities[start : start + 128] = np.exp(-0.5 * squares)
        return similarities


@storable("kernel_machine")
@dataclass(frozen=True)
class KernelMachine:
    kernel: Kernel
    output: LinearModel

    def predict(self, x: Floats) -> Floats:
        return self.output.predict(self.kernel(x))


class Nystrom:
    """Features whose inner products approximate the kernel, so that any linear fit can use it."""

    def __init__(self, kernel: Kernel, x: Floats) -> None:
        self.kernel = kernel
        among = kernel.among_centres()
        self.root = cholesky(among + 1e-6 * np.eye(len(among)), lower=True)
        self.features = solve_triangular(self.root, kernel(x).T, lower=True, check_finite=False).T

    def machines(self, path: Iterator[LinearModel], rows: TrainingData) -> Iterator[KernelMachine]:
        """Each fit without its last principal components, as many as barely move a prediction.

        They are the finest detail, in which a centre's weight is the error of the rows nearest it.
        """
        some = self.features[:: 1 + len(self.features) // _ROWS_FOR_AXES]
        centre = some.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(some.T, bias=True)))
        for fitted in path:
            along = axes.T @ fitted.slopes
            allowed = _SPARE_LOG_ODDS
            if not rows.classes:
                allowed = _SPARE_ERROR * np.mean(
                    (fitted.predict(self.features) - rows.y_matrix) ** 2
                )
            spare = np.cumsum(variances * (along**2).mean(axis=1)) < allowed
            dropped = axes[:, spare] @ along[spare]
            slopes = solve_triangular(self.root.T, fitted.slopes - dropped, check_finite=False)
            intercepts = fitted.intercepts + centre @ dropped
            yield KernelMachine(self.kernel, LinearModel(slopes, intercepts, fitted.classes))
