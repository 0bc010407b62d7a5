"""A table as a user's own expectations see it."""

from io import BytesIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from outfold.data.columns.cells import is_text
from outfold.data.table import Table


def as_loaded(table: Table) -> pd.DataFrame:
    """As Great Expectations would load the source itself, which it does with pandas."""
    cells = pa.table({name: table.given[name] for name in table.frame if name in table.given})
    is_text_file = all(is_text(each) or each.null_count == len(each) for each in cells.columns)
    if cells.num_columns and is_text_file and not table.source.startswith("DataFrame"):
        file = BytesIO()
        pyarrow.csv.write_csv(cells, file)
        file.seek(0)
        commas = any(form.decimal == "," for form in table.schema.columns.values())
        loaded = pd.read_csv(
            file, decimal="," if commas else ".", skip_blank_lines=False, low_memory=False
        )
    else:
        loaded = cells.to_pandas()
    # Labels that were joined to a batch, for one, have no cells as given.
    rest = as_parsed(table).drop(columns=list(loaded))
    whole = [name for name, each in rest.items() if each.dtype == float and _is_whole(each)]
    rest = rest.astype(dict.fromkeys(whole, "int64"))
    return pd.concat([rest, loaded], axis=1)[list(table.frame)]


def as_parsed(table: Table) -> pd.DataFrame:
    """The typed table, with plain values in place of levels."""
    frame = table.frame.copy(deep=False)
    for name, form in table.schema.columns.items():
        if form.type == "boolean":
            frame[name] = frame[name].cat.rename_categories([False, True]).astype(object)
        elif form.type == "category":
            frame[name] = frame[name].astype("str")
    return frame


def _is_whole(column: pd.Series) -> bool:
    return bool(((column % 1 == 0) & (column.abs() < 2**53)).all())
