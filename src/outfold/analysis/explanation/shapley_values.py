"""Shapley values of single predictions, by permutation sampling (Štrumbelj and Kononenko 2014).

`predict --reasons` writes the largest of them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import predict_mixed
from outfold.analysis.explanation.shapley_background import ShapleyBackground
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.problem import Predictor, Target

# A coarse first pass keeps at least this many columns for each row, and a few beyond those asked.
_MIN_SCREENED, _SPARE_SCREENED = 8, 4
_CELLS_A_BATCH = 4_000_000  # bounds the memory
_LONGEST_TEXT = 60  # characters of a value that a reason quotes


class ShapleyValues(NamedTuple):
    """For each row, baseline + contributions + remainder is the prediction in `outputs`."""

    outputs: Ints
    baseline: Floats
    # Positions among the background's columns, the largest contribution first.
    columns: Ints
    contributions: Floats
    remainder: Floats


def reason_columns(
    predictor: Predictor,
    background: ShapleyBackground,
    features: pd.DataFrame,
    target: Target,
    count: int,
) -> dict[str, np.ndarray]:
    """Each reason in words and as a number, and what it takes to add up to the prediction."""
    if count < 1:
        raise InputError(f"Ask for at least one reason, not {count}.")
    reasons = shapley_values(predictor, background, features, target, count)
    # Predictions are rates, and the reasons add up to the row's total.
    exposure = target.exposure_in(features)
    names = list(background.columns)
    cells = features[names].to_numpy(object)
    columns: dict[str, np.ndarray] = {}
    for place, moves in enumerate(reasons.contributions.T * exposure, 1):
        words = [
            f"{names[column]} {_value(row[column])} ({_signed(move)})" if abs(move) > 0 else ""
            for row, column, move in zip(cells, reasons.columns[:, place - 1], moves, strict=True)
        ]
        columns |= {f"reason_{place}": np.array(words, object), f"contribution_{place}": moves}
    columns["other_contributions"] = reasons.remainder * exposure
    columns["baseline"] = reasons.baseline * exposure
    if target.classes:
        explained = np.array([f"probability_{label}" for label in target.classes], object)
        columns["explained"] = explained[reasons.outputs]
    return columns


def shapley_values(
    predictor: Predictor,
    background: ShapleyBackground,
    features: pd.DataFrame,
    target: Target,
    count: int,
) -> ShapleyValues:
    """Binary rows explain the positive class's probability; others, their likeliest class's."""
    count = min(count, len(background.candidates))
    cells = 2 * len(background.weights) * max(len(background.columns), 40)
    size = max(1, _CELLS_A_BATCH // cells)
    batches = [
        _batch(predictor, background, features.iloc[start : start + size], target, count)
        for start in range(0, max(len(features), 1), size)
    ]
    return ShapleyValues(*map(np.concatenate, zip(*batches, strict=True)))


def _batch(
    predictor: Predictor,
    background: ShapleyBackground,
    features: pd.DataFrame,
    target: Target,
    count: int,
) -> ShapleyValues:
    frame = background.above(features)
    ends = np.cumsum([len(background.weights), len(background.scout_weights)])
    starts, coarse, rows = np.split(np.arange(len(frame)), ends)
    predictions = predictor.predict(frame)
    outputs = predictions[rows].argmax(axis=1)
    if target.positive is not None or not target.classes:
        outputs[:] = target.positive or 0
    baseline = (background.weights @ predictions[starts])[outputs]
    total = predictions[rows, outputs] - baseline
    if not count or not len(rows):
        none = np.zeros((len(rows), count))
        return ShapleyValues(outputs, baseline, none.astype(int), none, total)

    fixed = predictor, frame, rows, predictions, outputs, background.seed
    columns = np.tile(frame.columns.get_indexer(background.candidates), (len(rows), 1))
    screened = max(_MIN_SCREENED, count + _SPARE_SCREENED)
    if columns.shape[1] > screened + 2:
        steps = _marginal_contributions(*fixed, columns, coarse, antithetic=False)
        shares = background.scout_weights
        # Large steps count even where they cancel, which so few may do by chance.
        best = _largest(np.abs(shares @ steps) + shares @ np.abs(steps) / 2, screened)
        columns = np.take_along_axis(columns, np.sort(best, axis=1), axis=1)
    values = background.weights @ _marginal_contributions(*fixed, columns, starts, antithetic=True)
    best = _largest(np.abs(values), count)
    columns, values = (np.take_along_axis(each, best, axis=1) for each in (columns, values))
    return ShapleyValues(outputs, baseline, columns, values, total - values.sum(axis=1))


def _marginal_contributions(
    predictor: Predictor,
    frame: pd.DataFrame,
    rows: Ints,
    predictions: Floats,
    outputs: Ints,
    seed: int,
    columns: Ints,
    starts: Ints,
    antithetic: bool,
) -> Floats:
    """What each of a row's `columns` adds on the path from each start: (rows, starts, columns).

    All other columns move as one. `predictions` are those of the whole frame. Each start takes a
    random permutation and, if `antithetic`, its reverse too: their mean is exact unless three or
    more columns interact.
    """
    players = np.full((len(rows), frame.shape[1]), columns.shape[1])
    np.put_along_axis(players, columns, np.arange(columns.shape[1]), axis=1)
    count = int(players.max()) + 1
    orders = np.random.default_rng(seed).random((len(starts), count)).argsort(axis=1)
    ways = [orders, count - 1 - orders] if antithetic else [orders]
    turns, starts = np.concatenate(ways), np.tile(starts, len(ways))

    # A step that changes no value needs no prediction: the last one is carried forward.
    codes = np.column_stack([pd.factorize(column)[0] for _, column in frame.items()])
    row, trip, column = np.nonzero(codes[rows][:, None] != codes[starts][None])
    changes = np.zeros((len(rows), len(starts), count + 1), bool)
    changes[row, trip, turns[trip, players[row, column]] + 1] = True
    reached = np.maximum.accumulate(changes * np.arange(count + 1), axis=2)
    arrived = reached == reached[:, :, -1:]

    values = np.where(
        arrived & (reached > 0),
        predictions[rows, outputs][:, None, None],
        predictions[starts][:, outputs].T[:, :, None],
    )
    row, trip, step = np.nonzero(changes & ~arrived)
    if len(row):
        # Columns that share a player in every row are moved as one.
        distinct, parts = np.unique(players, axis=1, return_inverse=True)
        lent = turns.astype(np.int16)[trip[:, None], distinct[row]] >= step[:, None]
        mixed = predict_mixed(predictor, frame, parts, rows[row], starts[trip], lent)
        values[row, trip, step] = mixed[np.arange(len(row)), outputs[row]]
    steps = np.diff(np.take_along_axis(values, reached, axis=2), axis=2)
    by_player = np.take_along_axis(steps, turns[None], axis=2)
    return by_player.reshape(len(rows), len(ways), -1, count).mean(axis=1)[:, :, : columns.shape[1]]


def _largest(sizes: Floats, count: int) -> Ints:
    """Sizes that differ only by rounding tie, so that the batch cannot decide their order."""
    shares = sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-300)
    return np.argsort(-shares.round(6), axis=1, kind="stable")[:, :count]


def _value(cell: object) -> str:
    if pd.isna(cell):
        return "is missing"
    if isinstance(cell, float):
        return f"= {cell:.12g}"
    text = str(cell).removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)
    return f"= {text[:_LONGEST_TEXT]}{'…' * (len(text) > _LONGEST_TEXT)}"


def _signed(move: float) -> str:
    return f"{move:+.0f}" if abs(move) >= 999 else f"{move:+.3g}"
