"""Column names: tidying a header, and finding the column that a user or a model means."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from outfold.core.errors import InputError, listing, suggestion
from outfold.data.formulas import restored_name
from outfold.data.limits import check_width

UNNAMED = "unnamed_"


def fold(name: str) -> str:
    """What stays of a name when spacing and letter case are ignored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def header_names(header: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """Distinct, tidy names. One that differs from a known name only in case takes that name."""
    check_width(len(header))
    names = [
        restored_name(unicodedata.normalize("NFC", name).strip().strip("\ufeff"))
        or f"{UNNAMED}{position}"
        for position, name in enumerate(header, 1)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)}. Give each column its own name."
        )
    if all(name in known for name in names):
        return names
    # Where two names on either side differ only in case, nothing says which one is meant.
    ours, theirs = Counter(map(fold, names)), Counter(map(fold, known))
    sole = {fold(name): name for name in known if ours[fold(name)] == theirs[fold(name)] == 1}
    return [sole.get(fold(name), name) for name in names]


def find_column(name: str, columns: Collection[str], setting: str) -> str:
    """The column with this name, or else the only one that has it but for case and spacing."""
    if name in columns:
        return name
    alike = [column for column in columns if fold(column) == fold(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(
            f"{setting} names {name!r}, which fits {listing(alike)}. Give one exactly."
        )
    raise InputError(f"{setting} names {name!r}, which is no column. {suggestion(name, columns)}")
