"""How many predictions a model can afford, judged by its size: a clock would not repeat."""

import dataclasses

import numpy as np

from outfold.learn.ensemble import Ensemble

# Rough microseconds for one row.
_A_BYTE_OF_TREES = 3.5e-5
_A_STORED_NUMBER = 6e-4
_A_COLUMN = 0.15
_AN_ESTIMATOR = 50.0


def affordable(model: Ensemble, seconds: float, fewest: int, most: int) -> int:
    """The rows that one core predicts in about so many seconds, within these limits."""
    microseconds = 1 + _A_COLUMN * len(model.columns) + _cost(model)
    return int(np.clip(1e6 * seconds / microseconds, fewest, most))


def _cost(part: object) -> float:
    if isinstance(part, bytes):
        return _A_BYTE_OF_TREES * len(part)
    if isinstance(part, np.ndarray):
        return _A_STORED_NUMBER * part.size
    if dataclasses.is_dataclass(part):
        return sum(_cost(getattr(part, field.name)) for field in dataclasses.fields(part))
    if isinstance(part, dict | tuple):
        return sum(map(_cost, part.values() if isinstance(part, dict) else part))
    return _AN_ESTIMATOR if type(part).__module__.startswith("sklearn.") else 0.0
