"""The features that moved each prediction most, measured on the delivered model itself."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.background import Background
from outfold.analysis.explanation.shapley import walk
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.problem import Predictor, Target

# A first look from the scouts finds each row's finalists, and only those are then
# measured from the whole background. The rest move as one.
_FINALISTS = 8
_SPARE_FINALISTS = 4
_CELLS_A_BATCH = 4_000_000
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class Reasons:
    """For each row, baseline + contributions + remainder is the prediction in `outputs`."""

    outputs: Ints
    baseline: Floats
    # Positions among the background's columns, the largest contribution first.
    columns: Ints
    contributions: Floats
    remainder: Floats


def reason_columns(
    predictor: Predictor, background: Background, features: pd.DataFrame, target: Target, count: int
) -> dict[str, np.ndarray]:
    """Each reason in words and as a number, and what it takes to add up to the prediction."""
    if count < 1:
        raise InputError(f"Ask for at least one reason, not {count}.")
    reasons = find_reasons(predictor, background, features, target, count)
    names = list(background.columns)
    cells = features[names].to_numpy(object)
    columns: dict[str, np.ndarray] = {}
    for place, (chosen, moves) in enumerate(
        zip(reasons.columns.T, reasons.contributions.T, strict=True), 1
    ):
        words = [
            f"{names[column]} {_value(row[column])} ({_signed(move)})" if move else ""
            for row, column, move in zip(cells, chosen, moves, strict=True)
        ]
        columns |= {f"reason_{place}": np.array(words, object), f"contribution_{place}": moves}
    columns |= {"other_contributions": reasons.remainder, "baseline": reasons.baseline}
    if target.classes:
        explained = np.array([f"probability_{label}" for label in target.classes], object)
        columns["explained"] = explained[reasons.outputs]
    return columns


def find_reasons(
    predictor: Predictor, background: Background, features: pd.DataFrame, target: Target, count: int
) -> Reasons:
    """Binary rows explain the positive class's probability; others, their likeliest class's."""
    count = min(count, len(background.candidates))
    size = max(
        1, _CELLS_A_BATCH // (2 * len(background.weights) * max(len(background.columns), 40))
    )
    batches = [
        _batch(predictor, background, features.iloc[start : start + size], target, count)
        for start in range(0, max(len(features), 1), size)
    ]
    return Reasons(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))


def _batch(
    predictor: Predictor, background: Background, features: pd.DataFrame, target: Target, count: int
) -> tuple[Ints, Floats, Ints, Floats, Floats]:
    frame = background.above(features)
    ends = np.cumsum([len(background.weights), len(background.scout_weights)])
    starts, scouts, rows = np.split(np.arange(len(frame)), ends)
    predictions = predictor.predict(frame)
    outputs = predictions[rows].argmax(axis=1)
    if target.positive is not None:
        outputs[:] = target.positive
    baseline = (background.weights @ predictions[starts])[outputs]
    total = predictions[rows, outputs] - baseline
    if not count or not len(rows):
        return (
            outputs,
            baseline,
            np.zeros((len(rows), count), int),
            np.zeros((len(rows), count)),
            total,
        )

    def steps(columns: Ints, origins: Ints, both_ways: bool) -> Floats:
        players = np.full((len(rows), frame.shape[1]), columns.shape[1])
        np.put_along_axis(players, columns, np.arange(columns.shape[1]), axis=1)
        walks = walk(
            predictor,
            frame,
            rows,
            origins,
            players,
            predictions,
            outputs,
            both_ways,
            background.seed,
        )
        return walks[:, :, : columns.shape[1]]

    columns = np.tile(frame.columns.get_indexer(background.candidates), (len(rows), 1))
    finalists = max(_FINALISTS, count + _SPARE_FINALISTS)
    if columns.shape[1] > finalists + 2:
        look = steps(columns, scouts, both_ways=False)
        shares = background.scout_weights
        # Large steps count even where they cancel, which so few may do by chance.
        best = _largest(np.abs(shares @ look) + shares @ np.abs(look) / 2, finalists)
        columns = np.take_along_axis(columns, np.sort(best, axis=1), axis=1)
    contributions = background.weights @ steps(columns, starts, both_ways=True)
    best = _largest(np.abs(contributions), count)
    columns, contributions = (np.take_along_axis(a, best, axis=1) for a in (columns, contributions))
    return outputs, baseline, columns, contributions, total - contributions.sum(axis=1)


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
