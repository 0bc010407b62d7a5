"""Keys as text, so that 7 in a database meets 7.0 in a spreadsheet and 007 in a CSV file."""

from collections.abc import Collection, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.data.columns.cells import texts_of
from outfold.data.table import Table

# Between the parts of a composite key.
SEPARATOR = "\x1f"
# What programs write for a missing value. Two rows without a key are not related.
_MISSING = ("NA", "N/A", "NaN", "nan", "NULL", "null", "None", "\\N", "#N/A", "<NA>")


def key_texts(table: Table, names: Sequence[str], missing: Collection[str] = ()) -> pa.Array:
    """Each row's key as it was written, or null if a part of it is missing."""
    absent = pa.array(["", *missing], pa.large_string())
    parts = []
    for name in names:
        # Typing would round a long number and merge spellings, but it does unify dates.
        typed = name not in table.given or table.schema.types.get(name) == "datetime"
        cells = pa.table(table.frame[[name]])[name] if typed else table.given[name]
        texts = pc.utf8_trim_whitespace(texts_of(cells))
        parts.append(pc.if_else(pc.is_in(texts, absent), pa.scalar(None, texts.type), texts))
    return pc.binary_join_element_wise(*parts, pa.scalar(SEPARATOR, pa.large_string()))


def missing_keys(table: Table, names: Collection[str]) -> tuple[str, ...]:
    """The words for a missing key, but for those that the reader took as levels, as NA can be."""
    levels = {level for name in names for level in table.schema.columns[name].levels}
    return tuple(word for word in (*_MISSING, *table.schema.missing) if word not in levels)


def canonical(spelt: str, exact: bool) -> str:
    """SQL for what the spellings of a key share. Unless `exact`, 007 is 7 and AB is ab."""
    part = r"regexp_replace(part, '^([-+]?\d+)\.0*$', '\1')"
    if not exact:
        part = rf"lower(regexp_replace({part}, '^\+?0*(\d+)$', '\1'))"
    parts = f"list_transform(string_split({spelt}, chr(31)), lambda part: nfc_normalize({part}))"
    return f"array_to_string({parts}, chr(31))"


def shown(key: str | None) -> str:
    return "none" if pd.isna(key) else repr(str(key).replace(SEPARATOR, ", ")[:40])
