"""Columns that cannot be features: identifiers, row counters, and empty or constant columns."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.settings.data import ColumnSettings
from outfold.data.table import Table

DROPPED = "dropped by the user"

# A key is this distinct, which allows for a few duplicate rows.
_DISTINCT_SHARE = 0.99
# Measurements that should have had this many ties have none with a chance of about exp(-15).
_EXPECTED_TIES = 15
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid)$|^id[\W_]|^(index|idx|row[\W_]?(names?|num|number|no)?|obs|no\.?|"
    r"nr|#|unnamed(: 0|_1))$)|[a-z](ID|Id)$"
)
_EXPLANATIONS = {
    "identifier": "they name or count the rows, so nothing learnt from them holds for new rows",
    "empty": "they have no values",
    "constant": "they have the same value in every row",
}


def is_key_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name))


def is_row_counter(name: str, column: pd.Series) -> bool:
    """Whole numbers that never repeat, and are either named as a key or too dense to be chance."""
    if column.dtype != np.float64 or len(column) < 3:
        return False
    values = column.to_numpy()
    # A glance at the start rules out nearly every column.
    for part in (values[:2000], values):
        if not (part == np.floor(part)).all() or len(pd.unique(part)) < _DISTINCT_SHARE * len(part):
            return False
    if is_key_name(name):
        return True
    count, low, high = len(values), values.min(), values.max()
    are_years = low >= 1500 and high <= 2100 and count < 300
    if are_years or len(pd.unique(values)) < count:
        return False
    if count >= 20 and low in (0, 1) and high - low + 1 == count:
        return True
    # Among this many measurements in this range, about count² / 2·range pairs would be ties.
    return bool(count >= 50 and count**2 / (2 * (high - low + 1)) >= _EXPECTED_TIES)


def uninformative_columns(
    table: Table, frame: pd.DataFrame, keep: Collection[str]
) -> dict[str, str]:
    """The reason against each column of the frame that has one."""
    reasons = {}
    for name, column in frame.items():
        if reason := _lacks_variety(column):
            reasons[name] = reason
        elif name not in keep and (
            table.schema.columns[name].type == "identifier" or is_row_counter(name, column)
        ):
            reasons[name] = "identifier"
    return reasons


def _lacks_variety(column: pd.Series) -> str | None:
    """One value beside missing values, such as a tick or nothing, does tell rows apart."""
    for part in (column.array[:100], column.array):
        if len(part.unique()) > 1:
            return None
    return "empty" if pd.isna(column.iloc[0]) else "constant"


def left_out_findings(reasons: dict[str, str]) -> tuple[Finding, ...]:
    findings = []
    for reason, why in _EXPLANATIONS.items():
        if names := tuple(name for name in reasons if reasons[name] == reason):
            remedy = " --keep overrides this." if reason == "identifier" else ""
            message = f"Columns left out because {why}: {listing(names)}.{remedy}"
            findings.append(Finding(f"{reason}_column", "passed", message, names, value=len(names)))
    return tuple(findings)


def drop_and_keep(table: Table, settings: ColumnSettings) -> tuple[list[str], list[str]]:
    """The columns that --drop and --keep name."""
    drop = [table.find(name, "--drop") for name in settings.drop]
    keep = [table.find(name, "--keep") for name in settings.keep]
    if both := [name for name in drop if name in keep]:
        raise InputError(f"{listing(both)} is named by both --drop and --keep. Choose one.")
    return list(dict.fromkeys(drop)), keep
