"""A frame as the text of a table's cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.report.wording import number, shorten

_MOST_ROWS = 100
_MOST_COLUMNS = 20
_CELL_LENGTH = 400


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[tuple[str, ...]]
    # Whether each column holds numbers, which are set flush right.
    numeric: list[bool]
    # What was left out, for the caption.
    note: str


def cells_of(frame: pd.DataFrame) -> Cells:
    shown = frame.iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    header = [shorten(str(name), _CELL_LENGTH) for name in shown.columns]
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
        list(zip(*([_text(cell) for cell in column] for column in columns), strict=True)),
        [column.dtype.kind in "iuf" for column in columns],
        f"Holds the first {' and '.join(cuts)}." if cuts else "",
    )


def _text(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return shorten(", ".join(map(_text, cell[:50])), _CELL_LENGTH)
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float | np.floating):
        return number(float(cell), 4 if abs(cell) >= 0.1 else 3)
    if isinstance(cell, int | np.integer):
        return f"{cell:,}"
    return shorten(str(cell), _CELL_LENGTH)
