"""Bounded samples of rows, and predictions for rows that are pieced together from others."""

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Predictor
from outfold.learn.resampling.folds import Split
from outfold.learn.trained import TrainingResult

_ROWS_A_CALL = 16_384
_CELLS_A_CALL = 2_000_000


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
    used, (rows, donors) = _renumbered(rows, donors)
    frame = frame.take(used)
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


def _renumbered(rows: Ints, donors: Ints) -> tuple[Ints, Ints]:
    used, positions = np.unique(np.concatenate([rows, donors]), return_inverse=True)
    return used, positions.reshape(2, -1)
