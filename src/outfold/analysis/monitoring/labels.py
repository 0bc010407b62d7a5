"""Joining labels to rows, by 64-bit digests of their identifiers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.findings import Finding, Status
from outfold.core.problem import Target
from outfold.data.table import Table
from outfold.data.targets import code_labels

MAX_UNCLEAR = 0.05  # up to this share of ambiguous labels is left out; more suggest the wrong id
NO_ID = 0  # the digest of a blank identifier
COMPOSITE_KEY = "If it takes two columns to name a row, as a customer and a month, give id both."


@dataclass(frozen=True)
class Labels:
    ids: Ints
    y: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: Ints) -> "Labels":
        return Labels(self.ids[chosen], self.y[chosen])

    def without(self, ids: Ints) -> "Labels":
        return self.take(~np.isin(self.ids, ids))

    def of(self, ids: Ints) -> Floats:
        """The label of each of these rows, or NaN."""
        return np.append(self.y.astype(float), np.nan)[pd.Index(self.ids).get_indexer(ids)]


@dataclass(frozen=True)
class Keys:
    """What labels are joined to a batch's rows by."""

    columns: tuple[str, ...]
    ids: Ints
    # Rows that share their identifier, and so count as having none.
    repeated: int

    @property
    def findings(self) -> list[Finding]:
        message = (
            f"{self.repeated:,} rows share their {key_name(self.columns)} with another, so no "
            "delayed label can be joined to them."
        )
        # A column that always repeats is one to copy to the predictions, and no fault.
        status: Status = "warned" if self.ids.any() else "not_run"
        finding = Finding("repeated_id", status, message, self.columns, value=self.repeated)
        return [finding] if self.repeated else []


def id_digests(cells: pd.Series) -> Ints:
    """The same for 17, 17.0 and "17", whichever way each file happened to hold it."""
    text = cells.astype("string").str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    text = text.to_numpy(dtype=object, na_value="")
    return pd.util.hash_array(text, categorize=False) * (text != "")


def row_ids(table: Table, columns: Sequence[str]) -> Ints:
    """A row has none if any of these columns is blank."""
    if len(names := table.find_ids(columns)) == 1:
        return id_digests(table.raw(names[0]))
    parts = pd.DataFrame({name: _key_part(table, name) for name in names})
    # Sorted, so that the order in which the columns were named does not matter.
    joint = pd.util.hash_pandas_object(parts[sorted(names, key=str.casefold)], index=False)
    return joint.to_numpy() * (parts != NO_ID).all(axis=1).to_numpy()


def _key_part(table: Table, name: str) -> Ints:
    """Dates and accented letters count by their value, which two files may not spell alike."""
    if (typed := table.frame[name]).dtype.kind != "M":
        return id_digests(table.raw(name).astype("string").str.normalize("NFC"))
    return pd.util.hash_array(typed.to_numpy("datetime64[us]")) * typed.notna().to_numpy()


def key_name(columns: Sequence[str]) -> str:
    return " and ".join(map(repr, columns))


def repeated(ids: Ints) -> Ints:
    """Which rows share their identifier with another."""
    return pd.Index(ids).duplicated(keep=False) & (ids != NO_ID)


def keyed_labels(table: Table, columns: Sequence[str], rows: Ints, y: Floats) -> Labels:
    """`y` belongs to these rows. An identifier with two different labels gets neither."""
    pairs = pd.DataFrame({"id": row_ids(table, columns)[rows], "y": y}, rows)
    pairs = pairs[pairs["id"] != NO_ID].drop_duplicates(["id", "y"])
    clash = repeated(pairs["id"].to_numpy())
    if clash.sum() > MAX_UNCLEAR * len(pairs):
        first = pairs.index[clash][0]
        named = " and ".join(f"{name!r} {str(table.raw(name).iloc[first])!r}" for name in columns)
        raise InputError(
            f"The labels give {named} two different values, and many others likewise. Keep one "
            f"label for each row. {COMPOSITE_KEY}"
        )
    return Labels(pairs["id"].to_numpy(), pairs["y"].to_numpy()).take(~clash)


def keys_of(table: Table, identifiers: Iterable[str], named: Sequence[str]) -> Keys | None:
    """By the named columns, or else by the only identifier that never repeats."""
    found = []
    for columns in [table.find_ids(named)] if named else [(name,) for name in identifiers]:
        ids = row_ids(table, columns)
        shared = repeated(ids)
        if named or not shared.any():
            found.append(Keys(columns, np.where(shared, NO_ID, ids), int(shared.sum())))
    return found[0] if len(found) == 1 else None


def known_labels(
    table: Table,
    target: Target,
    keys: Keys | None = None,
    before: Labels | None = None,
    labels: Table | None = None,
) -> Floats:
    """A table of labels overrules the batch's own, and those overrule any that came before."""
    y = before.of(keys.ids) if before and keys else np.full(len(table), np.nan)
    positions, own = code_labels(table, target)
    y[positions] = own
    if labels is None:
        return y
    if keys is None:
        raise InputError("Name the column that joins the labels to the batch with --id.")
    given = labels_in(labels, keys.columns, target).of(keys.ids)
    if np.isnan(given).all():
        raise InputError(
            f"No {key_name(keys.columns)} in {labels.name} names one row of {table.name}. Check "
            f"that these are its labels, and that --id does not repeat. {COMPOSITE_KEY}"
        )
    return np.where(np.isnan(given), y, given)


def labels_in(table: Table, columns: Sequence[str], target: Target) -> Labels:
    positions, y = code_labels(table, target)
    if not len(y):
        raise InputError(
            f"{table.name} has no column {target.name!r} with labels that the model knows."
        )
    return keyed_labels(table, columns, positions, y)
