"""Target encoding of a bag of levels, such as a basket's products: their mean and extremes.

It is cross-fitted, so no row's value depends on its own target.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.core.bags import BAG_END, BAG_SEPARATOR, BAG_START
from outfold.core.disclosure import MIN_TARGETS
from outfold.core.storage import storable
from outfold.learn.features.target_encoding import (
    estimated_prior_rows,
    inner_folds,
    level_totals,
    out_of_fold_totals,
    shrunk_means,
)

_MAX_TARGETS = 3  # each class adds three columns
_SUMMARIES = ("mean", "least", "greatest")


@storable("bag_encoder")
@dataclass(frozen=True)
class BagEncoder:
    levels: tuple[str, ...]
    # A row for each level, and a last one for a new or rare level: its frequency and mean targets.
    table: Floats

    @property
    def parts(self) -> tuple[str, ...]:
        numbers = range(1, self.table.shape[1])
        return ("frequency", *(f"{each} target {n}" for each in _SUMMARIES for n in numbers))

    @cached_property
    def _known(self) -> pd.Index:
        return pd.Index(self.levels, dtype="str")

    def encode(self, column: pd.Series) -> Floats:
        rows, codes, levels = _members(column)
        return _summaries(self.table[self._known.get_indexer(levels)][codes], rows, len(column))


def fit_bags(column: pd.Series, targets: Floats | None, seed: int) -> tuple[BagEncoder, Floats]:
    rows, codes, levels = _members(column)
    sizes = np.bincount(codes)
    # A rare level counts as a new one: its name and its mean target would describe one person.
    common = sizes >= MIN_TARGETS
    table = np.log(np.where(common, sizes, 1) / len(column))[:, None]
    values = table[codes]
    if targets is not None:
        each = targets[rows, :_MAX_TARGETS]
        totals = level_totals(codes, each)
        prior = estimated_prior_rows(totals, each)
        table = np.hstack([table, shrunk_means(totals, prior) * common[:, None]])
        others = out_of_fold_totals(codes, each, inner_folds(len(column), seed)[rows])
        values = np.hstack([values, shrunk_means(others, prior) * common[codes, None]])
    new = np.r_[-np.log(len(column)), np.zeros(table.shape[1] - 1)]
    encoder = BagEncoder(tuple(levels[common].tolist()), np.vstack([table[common], new]))
    return encoder, _summaries(values, rows, len(column))


def _members(column: pd.Series) -> tuple[Ints, Ints, pd.Index]:
    """For each member of each bag, its row and its level's code; and the levels, by name."""
    texts = pa.chunked_array(pa.array(column.astype("str"), pa.large_string())).combine_chunks()
    texts = pc.utf8_slice_codeunits(texts, len(BAG_START), -len(BAG_END))
    bags = pc.split_pattern(texts, BAG_SEPARATOR)
    members = pc.list_flatten(bags).dictionary_encode()
    order = pc.sort_indices(members.dictionary).to_numpy()
    codes = np.argsort(order)[members.indices.to_numpy()]
    levels = pd.Index(pd.array(members.dictionary.take(order), dtype="str"))
    return pc.list_parent_indices(bags).to_numpy(), codes, levels


def _summaries(values: Floats, rows: Ints, count: int) -> Floats:
    """Of each row's members, which are consecutive. A row without any gets missing values."""
    summaries = np.full((count, 1 + len(_SUMMARIES) * (values.shape[1] - 1)), np.nan)
    if len(rows):
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        means = np.add.reduceat(values, starts) / np.diff(starts, append=len(rows))[:, None]
        ends = (extreme.reduceat(values[:, 1:], starts) for extreme in (np.minimum, np.maximum))
        summaries[rows[starts]] = np.hstack([means, *ends])
    return summaries
