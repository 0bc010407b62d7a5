"""Baskets of items, from a list of purchases or from the rows of an ordinary table."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from outfold.core.arrays import Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding

_TICKS = {"0": False, "false": False, "no": False, "n": False, "f": False}
_TICKS |= {"1": True, "true": True, "yes": True, "y": True, "t": True}


@dataclass(frozen=True)
class Baskets:
    # True where a basket (row) holds an item (column).
    matrix: sparse.csc_array
    items: tuple[str, ...]
    # How the table was turned into baskets, as a sentence.
    layout: str = ""
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return self.matrix.shape[0]


def from_purchases(baskets: pd.Series | None, items: pd.Series, separator: str | None) -> Baskets:
    """One row for each item bought, or several items in a cell. Without baskets, a row is one."""
    items = items.reset_index(drop=True)
    owners = np.arange(len(items)) if baskets is None else _codes(baskets)[0]
    pieces = items.astype("str").str.split(separator, regex=False).explode() if separator else items
    codes, names = _codes(pieces)
    rows = pieces.index.to_numpy()
    usable = (codes >= 0) & (owners[rows] >= 0)
    if not usable.any():
        raise InputError(f"No row has both a basket and an item in {items.name!r}. Fill them in.")
    blank = np.flatnonzero(np.bincount(rows[usable], minlength=len(items)) == 0)
    message = f"{len(blank):,} rows have a blank basket or item, so they add no item."
    finding = Finding("blank_items", "warned", message, rows=tuple((blank[:100] + 1).tolist()))
    where = "Each row" if baskets is None else f"Each value of {baskets.name!r}"
    return Baskets(
        _matrix(owners[rows][usable], codes[usable], (owners.max() + 1, len(names))),
        tuple(names),
        f"{where} is a basket, and {items.name!r} names its items.",
        (finding,) if len(blank) else (),
    )


def from_columns(frame: pd.DataFrame, bins: int) -> Baskets:
    """Each row is a basket, and each level or range of a column an item. A blank is no item."""
    text = [name for name in frame if isinstance(frame[name].dtype, pd.StringDtype)]
    frame = frame.drop(columns=text)
    if frame.shape[1] < 2:
        raise InputError(
            f"Rules need two columns of categories, numbers or dates, and there are "
            f"{frame.shape[1]}. For a list of purchases, give --basket and --item."
        )
    if all(_is_tick_box(frame[name]) for name in frame):
        coded = ((np.where(_ticked(frame[name]), 0, -1), [name]) for name in frame)
        layout = "Each row is a basket and each column an item, present where it is true or 1."
    else:
        coded = (_column_items(frame[name], bins) for name in frame)
        layout = (
            "Each row is a basket, with one item for each column. Numbers and dates are cut "
            f"into at most {bins} ranges that hold about as many rows."
        )
    rows, codes, names = [], [], list[str]()
    for column_codes, column_names in coded:
        rows.append(np.flatnonzero(column_codes >= 0).astype(np.int32))
        codes.append(column_codes[rows[-1]].astype(np.int32) + len(names))
        names += column_names
    message = f"Free text makes no items, so {listing(text)} took no part."
    return Baskets(
        _matrix(np.concatenate(rows), np.concatenate(codes), (len(frame), len(names))),
        tuple(names),
        layout,
        (Finding("unused_columns", "warned", message, tuple(text)),) if text else (),
    )


def _matrix(rows: Ints, codes: Ints, shape: tuple[int, int]) -> sparse.csc_array:
    # Building sums repeats, and a sum of booleans is true: an item bought twice counts once.
    return sparse.csc_array((np.ones(len(rows), bool), (rows, codes)), shape=shape)


def _codes(cells: pd.Series) -> tuple[Ints, list[str]]:
    """A number for each distinct text, ignoring the spaces around it, and -1 for blanks."""
    codes, distinct = pd.factorize(cells)
    trimmed = pd.Series(distinct.map(_written) if cells.dtype.kind == "f" else distinct)
    trimmed = trimmed.astype("str").str.strip()
    merged, names = pd.factorize(trimmed.where(trimmed != ""), sort=True)
    return np.append(merged, -1)[codes], names.tolist()


def _tick(value: object) -> bool | None:
    return _TICKS.get(str(value).casefold().removesuffix(".0"))


def _is_tick_box(column: pd.Series) -> bool:
    return all(_tick(value) is not None for value in column.dropna().unique())


def _ticked(column: pd.Series) -> pd.Series:
    return column.isin([value for value in column.dropna().unique() if _tick(value)])


def _column_items(column: pd.Series, bins: int) -> tuple[Ints, list[str]]:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() <= bins:
        codes, levels = pd.factorize(column, sort=True)
        return codes, [f"{column.name} = {_written(level)}" for level in levels]
    values = column.to_numpy()
    known = ~pd.isna(values)
    ordered = np.sort(values[known])
    # Cuts are values of the column itself, so the printed ranges are exactly the ones counted.
    cuts = np.unique(ordered[np.arange(1, bins) * (len(ordered) - 1) // bins])
    cuts = cuts[cuts < ordered[-1]]
    if not len(cuts):
        cuts = ordered[ordered < ordered[-1]][-1:]
    codes = np.where(known, np.searchsorted(cuts, values), -1)
    return codes, list(_ranges(str(column.name), [_written(cut) for cut in pd.Index(cuts)]))


def _ranges(name: str, cuts: list[str]) -> Iterator[str]:
    yield f"{name} <= {cuts[0]}"
    yield from (f"{low} < {name} <= {high}" for low, high in pairwise(cuts))
    yield f"{name} > {cuts[-1]}"


def _written(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
