"""Tell totals and subtotals from data. Whatever its label, a total has to add up."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats
from outfold.data.columns.cells import MISSING_WORDS, texts_of
from outfold.data.columns.numbers import parse_numbers
from outfold.data.sources.layout import is_value

_SUMS = (
    "totals?|totale|totaal|totalt|totales|totaux|sum|summe|summa|suma|somme|soma|gesamt|insgesamt|"
    "gesamtsumme|gesamtergebnis|razem|celkem|toplam|yhteensä|i alt|"
    "合计|总计|合計|総計|합계|итого|всего"
)
_MEANS = (
    "average|avg|mean|all|overall|moyenne|ensemble|mittelwert|durchschnitt|promedio|media|média|"
    "gemiddelde|平均"
)
_SUBTOTALS = r"sub[- ]?tota(l|le|al)|sous-total|zwischensumme|小计|小計"
_SUMMARY = re.compile(
    rf"((grand|overall) ?)?({_SUMS}|(?P<mean>{_MEANS}))( ?\(.*\)| g[eé]n[eé]ral| geral)?:?", re.I
)
# Also given to Arrow, so it keeps to the syntax that RE2 shares with Python.
SUBTOTAL = rf"(?i)^\s*(({_SUBTOTALS}).*|\S.* (total|ergebnis|{_SUBTOTALS}):?|total +\S.*)\s*$"

# Enough columns to tell a total from a coincidence.
_MAX_COLUMNS = 20
# A subtotal of subtotals starts after one of this many earlier ones.
_MAX_GROUPS = 1000
_BLOCK_ROWS = 20_000
# A match up to rounding is evidence only if the rounding is within this share of the figure.
_ROUNDING = 0.01


def is_summary_label(cell: str) -> bool:
    return bool(_SUMMARY.fullmatch(cell) or re.match(SUBTOTAL, cell))


def is_figure(cell: str) -> bool:
    """Whether a cell is a number or a date, with or without a unit."""
    has_digit = re.search(r"\d", cell)
    return is_value(cell) or bool(has_digit and parse_numbers(pa.array([cell])).readable[0])


def numbers_of(column: pa.ChunkedArray) -> Floats:
    """Each cell's value under either decimal mark, or the only value that it can have."""
    by_mark = parse_numbers(pc.ascii_trim_whitespace(texts_of(column))).by_mark
    both = np.column_stack([by_mark["."], by_mark[","]])
    return np.where(np.isnan(both), both[:, ::-1], np.where(np.isinf(both), np.nan, both))


class Totals:
    """Checks rows, in order, against the sums above them.

    The sums come from a second reading of the table, which goes only as far as the row asked
    about. So a table without totals costs nothing, and the size of a batch makes no difference.
    """

    def __init__(self, read: Callable[[], Iterator[pa.Table]]) -> None:
        self._read = read
        self._blocks: Iterator[Floats] | None = None
        self._columns: list[int] = []
        self._position = 0
        # Rows by columns by decimal marks, from `_position` on.
        self._block = np.empty(0)
        # For each column and mark: the sum, the count, and the count of numbers other than 0.
        self._running = np.empty(0)
        # What `_running` was at the start of the table, and at each total so far.
        self._starts: list[Floats] = []

    def adds_up(self, position: int, row: Sequence[str], above: Sequence[str], label: str) -> bool:
        """Whether the row at this position is a total of the rows above. The label may be empty."""
        figures = [at for at, cell in enumerate(row) if is_figure(cell)]
        # Beside its label, a total may repeat the name of its group, but has no words of its own.
        own = (cell for cell, over in zip(row, above, strict=True) if cell not in ("", label, over))
        if not figures or not all(is_figure(cell) or cell.lower() in MISSING_WORDS for cell in own):
            return False
        if self._blocks is None:
            self._start(figures[-_MAX_COLUMNS:])
        self._add_until(position)
        starts = np.array([self._starts[0], *self._starts[1:][-_MAX_GROUPS:]])
        repeats = np.array([row[at] == above[at] for at in self._columns])
        least = _least_parts(label, above)
        if not _matches(self._block[0], self._running - starts, repeats, label, least):
            return False
        # A total is no part of the next one.
        self._block[0] = np.nan
        self._starts.append(self._running.copy())
        return True

    def _start(self, columns: list[int]) -> None:
        blocks = (
            piece.slice(start, _BLOCK_ROWS)
            for piece in self._read()
            for start in range(0, len(piece), _BLOCK_ROWS)
        )
        self._blocks = (
            np.stack([numbers_of(block.column(at)) for at in columns], axis=1) for block in blocks
        )
        self._columns, self._block = columns, np.empty((0, len(columns), 2))
        self._running = np.zeros((3, len(columns), 2))
        self._starts = [self._running.copy()]

    def _add_until(self, position: int) -> None:
        assert self._blocks is not None
        for block in chain([self._block], self._blocks):
            passed, self._block = np.split(block, [position - self._position])
            parts = np.nan_to_num(passed)
            with np.errstate(over="ignore", invalid="ignore"):
                self._running += [parts.sum(0), (~np.isnan(passed)).sum(0), (parts != 0).sum(0)]
            self._position += len(passed)
            if len(self._block):
                return


def _least_parts(label: str, above: Sequence[str]) -> int:
    """A group may be of one row, but the less a label says, the more rows must bear it out."""
    if re.search(_SUBTOTALS, label, re.I) or label.rpartition(" ")[0] in filter(None, above):
        return 1
    return 2 if _SUMMARY.fullmatch(label) else 3


def _matches(figures: Floats, groups: Floats, repeats: Floats, label: str, least: int) -> bool:
    """Whether the figures sum up one of the groups of rows, under one of the decimal marks."""
    sums, counts, parts = groups.transpose(1, 0, 2, 3)
    given = ~np.isnan(figures)
    places = [len(np.format_float_positional(x).partition(".")[2]) for x in figures.flat]
    half_digit = 0.5 * 10.0 ** -np.reshape(places, figures.shape)

    def near(values: Floats, rounding: Floats) -> tuple[Floats, Floats]:
        precise = rounding <= _ROUNDING * np.abs(figures)
        slack = np.where(precise, rounding, 0) + 1e-9 * np.abs(figures)
        return np.abs(values - figures) <= slack, precise

    with np.errstate(all="ignore"):
        # Parts that were rounded for display are off by about the root of their number.
        is_sum, sum_precise = near(sums, half_digit * np.sqrt(counts))
        is_mean, mean_precise = near(sums / counts, half_digit)
    summary = _SUMMARY.fullmatch(label)
    evidence = is_sum & (parts >= least)
    strong = evidence & sum_precise & (parts > 1)
    if not (summary and summary["mean"]):
        # A total may average a rate, or repeat the number of its group. A firm's 3 is neither.
        is_mean &= mean_precise | (least == 1)
    else:
        averaged = is_mean & (parts >= 3) & ~repeats[:, None]
        evidence, strong = evidence | averaged, strong | (averaged & mean_precise)
    every = (is_sum | is_mean | ~given).all(axis=1) & evidence.any(axis=1)
    # Rates and ratios do not add up, so with a label a third of the figures will do, if precise.
    enough = strong.any(axis=1) & (3 * strong.sum(axis=1) >= given.sum(axis=0))
    return bool(every.any() or (label and enough.any()))
