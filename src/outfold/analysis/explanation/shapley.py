"""Shapley values, sampled by walking from background rows to a row, one column at a time."""

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import predict_mixed
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Predictor


def walk(
    predictor: Predictor,
    frame: pd.DataFrame,
    rows: Ints,
    starts: Ints,
    players: Ints,
    predictions: Floats,
    outputs: Ints,
    both_ways: bool,
    seed: int,
) -> Floats:
    """What each player adds on the way from each start, with the shape (rows, starts, players).

    `players[i, column]` numbers the player that a column belongs to for the i-th row, and
    `predictions` are those of the whole frame. Each start is walked in a random order and, with
    `both_ways`, in its reverse too: their mean is exact unless three or more players interact. A
    start's values add up to the row's prediction less its own, whatever the other rows are.
    """
    count = int(players.max()) + 1
    orders = np.random.default_rng(seed).random((len(starts), count)).argsort(axis=1)
    ways = [orders, count - 1 - orders] if both_ways else [orders]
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
    return by_player.reshape(len(rows), len(ways), -1, count).mean(axis=1)
