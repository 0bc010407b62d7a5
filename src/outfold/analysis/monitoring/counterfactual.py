"""Which columns bear on a model's loss, and the batch as it would be without data faults."""

import numpy as np
import pandas as pd
from scipy import special, stats

from outfold.analysis.drift.binning import (
    MISSING,
    UNNAMED,
    LevelBins,
    QuantileBins,
    as_numbers,
    bin_counts,
)
from outfold.analysis.drift.column_tests import ColumnDrift
from outfold.analysis.drift.comparison import DriftTests
from outfold.analysis.drift.reference import Reference
from outfold.core.arrays import Floats
from outfold.core.problem import Target

# The model ignores its least important columns: while shuffling one raises the loss by under this
_IGNORED_EACH = 0.015
# and together they hold under this share of its importance.
_IGNORED_ALL = 0.15


def relevant_columns(reference: Reference, target: Target) -> list[str]:
    """Those that the model relies on, and those that predict its errors although it does not."""
    rises = np.array(list(reference.importance.values()))
    order = np.argsort(rises, kind="stable")
    slight = rises[order].cumsum() <= max(_IGNORED_ALL * rises.sum(), _IGNORED_EACH)
    ignored = order[slight & (rises[order] < _IGNORED_EACH)]
    losses = reference.losses(target)
    codes = reference.records.codes[reference.scored]
    ranks = stats.rankdata(losses)
    ranks = (ranks - ranks.mean()) / (ranks.std() or 1)
    irrelevant = {
        at for at in ignored if _kruskal_wallis(codes[:, at], ranks) > 0.01 / len(ignored)
    }
    return [name for at, name in enumerate(reference.importance) if at not in irrelevant]


def restore(
    batch: pd.DataFrame, comparison: DriftTests, relevant: list[str], seed: int
) -> pd.DataFrame | None:
    """The batch with the drift undone that can only mislead the model; None if there is none.

    That is new missing values, unseen levels, and values out of range in an irrelevant column.
    How far the predictions then move is error that the drift has added.
    """
    generator, restored = np.random.default_rng(seed), {}
    for column in comparison.columns:
        if column.alarms and column.binning.kind in ("number", "category"):
            mended = _restored(batch[column.name], column, column.name in relevant, generator)
            if mended is not None:
                restored[column.name] = mended
    if not restored:
        return None
    return pd.DataFrame({name: restored.get(name, batch[name]) for name in batch}, batch.index)


def added_loss(actual: Floats, restored: Floats, target: Target) -> Floats:
    """Each row's expected extra loss from predicting `actual` where `restored` is right."""
    if not target.classes:
        return target.row_losses(restored[:, 0], actual)
    return special.rel_entr(restored, np.maximum(actual, 1e-7)).sum(axis=1)


def _kruskal_wallis(codes: Floats, ranks: Floats) -> float:
    """The p-value of Kruskal and Wallis's test across about eight parts of the column."""
    counts = bin_counts(codes)
    parts = (8 * (counts.cumsum() - counts / 2) / len(codes)).astype(int)
    parts[MISSING] = 9
    sizes, sums = np.bincount(parts[codes]), np.bincount(parts[codes], ranks)
    filled = sizes > 0
    statistic = np.sum(sums[filled] ** 2 / sizes[filled])
    return float(special.chdtrc(max(filled.sum() - 1, 1), statistic))


def _restored(
    cells: pd.Series, column: ColumnDrift, relevant: bool, generator: np.random.Generator
) -> pd.Series | None:
    binning, ours, theirs = column.binning, column.source_counts, column.batch_counts
    known = np.asarray(binning.knots if isinstance(binning, QuantileBins) else binning.names)
    if not len(known):
        return None
    codes = np.full(len(cells), MISSING) if cells.isna().all() else binning.code(cells)
    lost = np.zeros(len(cells), dtype=bool)
    for change in column.alarms:
        if change.measure in ("missing", "new") and change.after > change.before:
            code = MISSING if change.measure == "missing" else UNNAMED
            usual = ours[code] / ours.sum() / (theirs[code] / theirs.sum())
            lost |= (codes == code) & (generator.random(len(cells)) >= usual)
    out_of_range = not relevant and any(
        change.measure in ("above", "below") for change in column.alarms
    )
    if not out_of_range and not lost.any():
        return None
    shares = ours[: len(known)] / ours[: len(known)].sum()
    drawn = known[generator.choice(len(known), len(cells), p=shares)]
    if isinstance(binning, LevelBins):
        return cells.astype("string").mask(lost, drawn).astype("category")
    values = as_numbers(cells)
    if out_of_range:
        places = pd.Series(values).rank(pct=True).to_numpy() - 0.5 / len(values)
        values = np.interp(places, np.linspace(0, 1, len(binning.percentiles)), binning.percentiles)
    return pd.Series(np.where(lost, drawn, values), cells.index)
