"""Learn a contract from a training table, as a suite that plain Great Expectations can run too."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from outfold.adapters.validation.clauses import Clause, column_clauses
from outfold.adapters.validation.expecting import AFTER_PARSING, Suite
from outfold.adapters.validation.verdicts import check_of, subject_of
from outfold.adapters.validation.views import as_loaded
from outfold.data.judging import LARGE
from outfold.data.names import UNNAMED
from outfold.data.table import Table


def learn_contract(
    table: Table, target_name: str | None = None, dropped: Collection[str] = ()
) -> Suite:
    """A suite that fresh rows of the same population meet. The target need not be in them.

    An expectation that holds only once Outfold has parsed the cells, such as the range of
    "$1,200", goes into the suite's `meta`, where Great Expectations passes over it.
    """
    types = table.schema.types
    loaded = as_loaded(table) if table.given and table.frame.size <= LARGE else None
    # Of columns whose names differ only in case, Great Expectations always takes the first.
    names = Counter(name.casefold() for name in types)
    plain: list[Clause] = []
    parsed: list[Clause] = []
    for name, column in table.frame.items():
        is_named = names[name.casefold()] == 1 and not name.startswith(UNNAMED)
        unchanged = _is_unchanged(table, name, loaded)
        for each in column_clauses(name, column, types[name], len(types), name == target_name):
            is_plain = is_named and (check_of(each) == "missing_column" or unchanged)
            if check_of(each) == "unit_change":
                # Its median is that of the sizes, which are the values only if all are positive.
                is_plain = is_plain and not (column <= 0).any()
            elif check_of(each) == "wrong_type" and types[name] == "boolean":
                is_plain = is_plain and loaded is not None and loaded[name].dtype == bool
            (plain if is_plain else parsed).append(each)
    meta = {"rows": len(table), "columns": list(types), "dropped": list(dropped)}
    suite = {"name": "contract", "expectations": plain, "meta": meta | {AFTER_PARSING: parsed}}
    return without_values(suite, dropped)


def without_values(suite: Suite, columns: Collection[str]) -> Suite:
    """With nothing that was learnt of these columns but their names."""

    def kept(clauses: list[Clause]) -> list[Clause]:
        return [
            each
            for each in clauses
            if subject_of(each) not in columns
            or check_of(each) in ("missing_column", "expectation")
        ]

    meta = suite["meta"] | {AFTER_PARSING: kept(suite["meta"][AFTER_PARSING])}
    return suite | {"expectations": kept(suite["expectations"]), "meta": meta}


def _is_unchanged(table: Table, name: str, loaded: pd.DataFrame | None) -> bool:
    """Whether pandas alone reads the column as Outfold did."""
    column, form = table.frame[name], table.schema.columns[name]
    if loaded is None:
        # A large table is not read twice, so only what reading noted can tell.
        reworded = any(note.column == name for note in table.notes)
        return form.type == "number" and not (reworded or form.unit or form.decimal == ",")
    given = loaded[name]
    if not np.array_equal(given.isna(), column.isna()):
        return False
    if form.type == "number":
        return given.dtype.kind in "fiu" and np.allclose(given, column, 1e-12, 0, equal_nan=True)
    if form.type == "datetime":
        return bool(given.dtype.kind == "M" and isinstance(given.dtype, np.dtype))
    return form.type != "category" or given.dropna().tolist() == column.dropna().tolist()
