"""What the explanation methods share: samples of rows, and a bounded number of predictions."""

import dataclasses

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Predictor
from outfold.learn.ensemble import Ensemble
from outfold.learn.resampling.folds import Split
from outfold.learn.trained import TrainingResult

_ROWS_A_CALL, _CELLS_A_CALL = 16_384, 2_000_000  # bound the memory of one call of the model
# Rough microseconds to predict one row, for each of these parts of a model.
_A_BYTE_OF_TREES, _A_STORED_NUMBER, _A_COLUMN, _AN_ESTIMATOR = 3.5e-5, 6e-4, 0.15, 50.0


def evenly(positions: Ints, count: int, rng: np.random.Generator) -> Ints:
    """`count` of these in random order, none twice until all have been used."""
    if count <= len(positions):
        return positions[rng.choice(len(positions), count, replace=False)]
    rounds = -(-count // len(positions))
    return np.concatenate([rng.permutation(positions) for _ in range(rounds)])[:count]


def among(rows: Ints, positions: Ints) -> Ints:
    """The places in `rows` of those that are among the ascending positions."""
    found = positions[np.searchsorted(positions, rows).clip(max=len(positions) - 1)]
    return np.flatnonzero(found == rows)


def scored_splits(trained: TrainingResult) -> list[Split]:
    """The folds, cut down to rows with a prediction: on a long table only a sample has one."""
    splits = [
        (train, trained.scored[among(trained.scored, test)]) for train, test in trained.folds.splits
    ]
    return [(train, test) for train, test in splits if len(test)]


def is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_text(dtype: object) -> bool:
    return not isinstance(dtype, pd.CategoricalDtype) and getattr(dtype, "kind", "") not in "fiubM"


def predict_mixed(
    predictor: Predictor, frame: pd.DataFrame, parts: Ints, rows: Ints, donors: Ints, lent: Ints
) -> Floats:
    """Predictions for rows of the frame in which some columns come from a donor row instead.

    `parts` numbers the part that each column belongs to, and `lent[i, part]` says whether the
    i-th mixed row takes that part from `donors[i]` or from `rows[i]`.
    """
    is_number = np.array([dtype.kind == "f" for dtype in frame.dtypes], bool)
    used, positions = np.unique(np.concatenate([rows, donors]), return_inverse=True)
    frame, (rows, donors) = frame.take(used), positions.reshape(2, -1)
    numbers, others = frame.loc[:, is_number], frame.loc[:, ~is_number]
    matrix = numbers.to_numpy(float)
    size = max(1, min(_ROWS_A_CALL, _CELLS_A_CALL // max(frame.shape[1], 1)))
    predictions = []
    for start in range(0, len(rows), size):
        own, other, taken = (array[start : start + size] for array in (rows, donors, lent))
        values = np.where(taken[:, parts[is_number]], matrix[other], matrix[own])
        rest = {
            name: column.array.take(np.where(taken[:, part], other, own))
            for (name, column), part in zip(others.items(), parts[~is_number], strict=True)
        }
        blocks = [pd.DataFrame(values, columns=numbers.columns, copy=False), pd.DataFrame(rest)]
        predictions.append(predictor.predict(pd.concat(blocks, axis=1)))
    return np.concatenate(predictions)


def affordable(model: Ensemble, seconds: float, fewest: int, most: int) -> int:
    """Rows that a core predicts in this time, judged by model size: a clock would not repeat."""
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
