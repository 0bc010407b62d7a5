"""A frame as the text of a table's cells."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from outfold.report.text_size import text_width
from outfold.report.wording import aligned, cell_text

_MAX_ROWS, _MAX_COLUMNS = 100, 20  # so that a report does not grow with the table
# As page.css sets a table: the size of its text and the space around a cell, in px, both of which
# are smaller in a narrow figure.
_ROOMY, _COMPACT, _NARROW = (13, 16), (12, 8), 560
_BOLD = 1.14  # times as wide
_SHORTEST_LINE = 8  # ems of running text in a cell; less is a word a line
# A table's least width is rounded up to one of these, for each of which page.css has a rule.
WIDTH_STEPS = (156, 216, *range(256, 416, 20), *range(416, 600, 40), *range(620, 1060, 60))

_Measure = Callable[[str], float]


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[tuple[str, ...]]
    # Whether each column holds numbers, which are set flush right.
    numeric: list[bool]
    # What was left out, for the caption.
    note: str

    @property
    def full_width(self) -> int:
        """In px, with no cell wrapped."""
        return max(self._width(_ems, _ems, *_ROOMY), self.least_width)

    @cached_property
    def least_width(self) -> int:
        """In px, with no word or number broken. In less, each row is shown as a block."""
        least = _longest_word, _narrowest
        if (width := self._width(*least, *_ROOMY)) > _NARROW:
            return next((step for step in WIDTH_STEPS if step >= width), WIDTH_STEPS[-1])
        return next(step for step in WIDTH_STEPS if step >= self._width(*least, *_COMPACT))

    def _width(self, of_name: _Measure, of_cell: _Measure, font: int, padding: int) -> int:
        return sum(
            math.ceil(font * max([_BOLD * of_name(name), *map(of_cell, cells)])) + padding
            for name, *cells in zip(self.header, *self.rows, strict=True)
        )


def _ems(text: str) -> float:
    return text_width(text, 1)


def _longest_word(text: str) -> float:
    return max(map(_ems, text.split(" ")))


def _narrowest(cell: str) -> float:
    return max(_longest_word(cell), min(_ems(cell), _SHORTEST_LINE))


def cells_of(frame: pd.DataFrame) -> Cells:
    shown = frame.iloc[:_MAX_ROWS, :_MAX_COLUMNS]
    header = [cell_text(str(name)) for name in shown.columns]
    columns = [column for _, column in shown.items()]
    if shown.index.name is not None or shown.index.dtype.kind not in "iu":
        header.insert(0, str(shown.index.name or ""))
        columns.insert(0, shown.index.to_series())
    cuts = [
        f"{kept} of {count:,} {what}"
        for kept, count, what in zip(shown.shape, frame.shape, ("rows", "columns"), strict=True)
        if kept < count
    ]
    return Cells(
        header,
        list(zip(*map(_texts, columns), strict=True)),
        [column.dtype.kind in "iuf" or _holds_shares(column) for column in columns],
        f"Holds the first {' and '.join(cuts)}." if cuts else "",
    )


def _texts(column: pd.Series) -> list[str]:
    sizes = column.astype(float).abs() if column.dtype.kind == "f" else None
    # Sizes far apart, such as p-values or each column's own unit, share no decimals.
    if sizes is None or not sizes.max() <= 100 * sizes[sizes > 0].min():
        return [cell_text(cell) for cell in column]
    texts = aligned(column.astype(float).tolist(), 4 if sizes.max() >= 0.1 else 3)
    return ["" if blank else text for text, blank in zip(texts, column.isna(), strict=True)]


def _holds_shares(column: pd.Series) -> bool:
    return all(
        isinstance(cell, str) and re.fullmatch(r"([-+<]?[\d.,]+%)?", cell) for cell in column
    )
