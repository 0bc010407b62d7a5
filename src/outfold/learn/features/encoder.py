"""A typed frame as one matrix of numbers, with its missing values left in."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.bags import is_bag
from outfold.core.problem import Problem
from outfold.core.storage import storable
from outfold.learn.features.bags import BagEncoder, fit_bags
from outfold.learn.features.categories import CategoryEncoder, fit_categories
from outfold.learn.features.cross_fitting import target_matrix
from outfold.learn.features.dates import DateEncoder, fit_dates
from outfold.learn.features.ordered import OrderedEncoder, fit_ordered
from outfold.learn.features.text import TextEncoder, fit_text

Coder = BagEncoder | CategoryEncoder | DateEncoder | OrderedEncoder | TextEncoder


@dataclass(frozen=True)
class Encoded:
    values: Floats
    # The columns that hold category codes.
    categorical: tuple[int, ...]
    # The typed rows themselves.
    frame: pd.DataFrame

    def take(self, rows: Ints | slice) -> "Encoded":
        return Encoded(self.values[rows], self.categorical, self.frame.iloc[rows])


@storable("table_encoder")
@dataclass(frozen=True)
class TableEncoder:
    """Number columns come first, as they are, and then each other column's parts."""

    numbers: tuple[str, ...]
    coders: dict[str, Coder]

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return self.numbers + tuple(name for name, c in self.coders.items() for _ in c.parts)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.numbers + tuple(
            f"{name} ({part})" if part else name
            for name, coder in self.coders.items()
            for part in coder.parts
        )

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        coded = (name for name, coder in self.coders.items() if isinstance(coder, CategoryEncoder))
        return tuple(self.sources.index(name) for name in coded)

    def encode(self, frame: pd.DataFrame) -> Encoded:
        """A column that the frame lacks is all missing: a model may have selected it away."""
        blocks = [
            coder.encode(frame[name])
            if name in frame
            else np.full((len(frame), len(coder.parts)), np.nan)
            for name, coder in self.coders.items()
        ]
        return self._joined(frame, blocks)

    def _joined(self, frame: pd.DataFrame, blocks: list[Floats]) -> Encoded:
        numbers = frame.reindex(columns=list(self.numbers)).to_numpy(float)
        values = np.hstack([numbers, *blocks]) if blocks else numbers
        return Encoded(values, self.categorical, frame)


def fit_encoder(
    frame: pd.DataFrame,
    seed: int = 0,
    problem: Problem | None = None,
    ordered: Collection[str] = (),
) -> tuple[TableEncoder, Encoded]:
    """The encoder and these rows encoded. It learns from the target only if given the problem.

    An `ordered` column becomes one number that rises with it, and nothing else.
    """
    numbers = tuple(name for name, dtype in frame.dtypes.items() if dtype.kind in "fiub")
    others = frame.columns.difference(numbers, sort=False)
    targets = target_matrix(problem) if problem is not None and len(others) else None
    coders: dict[str, Coder] = {}
    blocks = []
    fit: Callable[..., tuple[Coder, Floats]]
    for name in others:
        dtype = frame[name].dtype
        is_category = isinstance(dtype, pd.CategoricalDtype)
        fit = fit_categories if is_category else fit_dates if dtype.kind == "M" else fit_text
        fit = fit_bags if is_bag(frame[name]) else fit
        coders[name], block = (fit_ordered if name in ordered else fit)(frame[name], targets, seed)
        blocks.append(block)
    encoder = TableEncoder(numbers, coders)
    return encoder, encoder._joined(frame, blocks)
