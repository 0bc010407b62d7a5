"""L-BFGS over several arrays at once, for the families that supply their own gradients."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from outfold.core.arrays import Floats

# Given the arrays, it returns the loss and one gradient for each.
Objective = Callable[..., tuple[float, Sequence[Floats]]]


def minimize_lbfgs(
    objective: Objective, start: Sequence[Floats], steps: int
) -> tuple[float, list[Floats]]:
    ends = np.cumsum([array.size for array in start])[:-1]

    def arrays(flat: Floats) -> list[Floats]:
        parts = zip(np.split(flat, ends), start, strict=True)
        return [part.reshape(like.shape) for part, like in parts]

    def flat_objective(flat: Floats) -> tuple[float, Floats]:
        loss, gradients = objective(*arrays(flat))
        return loss, np.concatenate(gradients, axis=None)

    found = minimize(
        flat_objective,
        np.concatenate(start, axis=None),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "ftol": 1e-6},
    )
    return found.fun, arrays(found.x)
