"""A frame as the text of a table's cells."""

import re
from dataclasses import dataclass

import pandas as pd

from outfold.report.wording import aligned, cell_text

_MAX_ROWS, _MAX_COLUMNS = 100, 20  # so that a report does not grow with the table


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[tuple[str, ...]]
    # Whether each column holds numbers, which are set flush right.
    numeric: list[bool]
    # What was left out, for the caption.
    note: str

    @property
    def width(self) -> int:
        """In characters, without wrapping a cell, and with the space between columns."""
        names = [max(name.split(), key=len, default="") for name in self.header]
        return sum(max(map(len, column)) + 3 for column in zip(names, *self.rows, strict=True))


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
