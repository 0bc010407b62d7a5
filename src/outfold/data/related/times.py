"""Checks that a related table's times compare with `as_of`, and findings where it has none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.data.names import fold
from outfold.data.notes import MAX_ROWS, counted
from outfold.data.related.database import Database, in_ticks
from outfold.data.related.definitions import DAY, Link, RelatedFeatures
from outfold.data.related.joins import Joined
from outfold.data.related.loading import Loaded
from outfold.data.table import Table

# A time that is a number counts in millionths, unless it is too large for that in 64 bits.
_FINE_TICKS, _LARGEST_FINE = 1_000_000, 1e11
_HOLDS = {"datetime": "dates", "number": "numbers"}


def ticks_of(table: Table, as_of: str | None) -> int:
    if as_of is None:
        return 1
    table.require([as_of])
    kind, column = table.schema.types[as_of], table.frame[as_of]
    if kind not in _HOLDS or not column.count():
        raise InputError(f"as_of names {as_of!r}, which holds neither dates nor numbered periods.")
    if kind == "datetime":
        return DAY
    return _FINE_TICKS if column.abs().max() < _LARGEST_FINE else 1


def with_clock(
    database: Database, link: Link, loaded: Loaded, related: RelatedFeatures, table: Table
) -> Link:
    """Refuse times that cannot be compared with `as_of`, and note whether they are whole days."""
    if not link.time:
        return link
    ours, theirs = table.schema.columns[str(related.as_of)], loaded.formats[link.time]
    if ours.type != theirs.type:
        raise InputError(
            f"Its time, {link.time!r}, must hold {_HOLDS[ours.type]}, as {related.as_of!r} does. "
            "Name another column, or set its type with types."
        )
    if {ours.clock, theirs.clock} == {"utc", "local"}:
        naive = link.time if theirs.clock == "local" else related.as_of
        raise InputError(
            f"Of {link.time!r} and {related.as_of!r}, only {naive!r} has no time zone, so neither "
            "can be said to come first. Write both with an offset, or both without."
        )
    if not related.is_dated:
        return link
    query = f"SELECT bool_and(epoch_us({loaded.stored.columns[link.time]}) % {DAY} = 0)"
    return replace(link, whole_days=database.row(f"{query} FROM {loaded.stored.name}")[0])


def refuse_own_target(
    database: Database, link: Link, loaded: Loaded, related: RelatedFeatures
) -> None:
    """In a table's own history, no row may count as known before it is predicted."""
    columns = loaded.stored.columns
    own = next((name for name in columns if fold(name) == fold(str(related.as_of))), None)
    if own is None or loaded.formats[own].type != loaded.formats[str(link.time)].type:
        return
    time, as_of = (in_ticks(columns[str(name)], related.ticks) for name in (link.time, own))
    late = round(link.delay * related.ticks) + (DAY - 1) * link.whole_days
    query = f"SELECT count(*) FROM {loaded.stored.name} WHERE {time} + {late} < {as_of}"
    if early := database.row(query)[0]:
        raise InputError(
            f"It holds the target, and in {counted(early, 'row')} {link.time!r} is before {own!r}, "
            "so they would see their own. As its time, name the column that says when the target "
            "became known, or leave the target out with drop."
        )


def untimed_findings(
    database: Database, link: Link, joined: Joined, dates: Sequence[str], related: RelatedFeatures
) -> list[Finding]:
    """A table with dates and no time. It is a leak if rows are seen to be from after `as_of`."""
    if link.time or not dates:
        return []
    later = 0
    if related.is_dated and not link.lookup:
        earliest = f"least({', '.join(f'epoch_us({joined.columns[name]})' for name in dates)})"
        newest = f"(SELECT k, max({earliest}) AS newest FROM {joined.events} GROUP BY k)"
        query = f"SELECT count(*) FROM {joined.probes} JOIN {newest} USING (k) WHERE newest >= c"
        later = database.row(query)[0]
    elif related.is_dated:
        latest = f"greatest({', '.join(f'epoch_us({joined.columns[name]})' for name in dates)})"
        query = f"SELECT count(*) FROM {joined.probes} JOIN {joined.events} USING (k)"
        # Dates such as a customer's joining, which every row had behind it, show no future.
        if not database.row(f"{query} WHERE {latest} >= c")[0]:
            return []
    seen = f"{counted(later, 'row')} see rows" if later else "a row may see rows"
    message = (
        f"The related table {link.name!r} has dates, in {listing(dates)}, but no time, so {seen} "
        "from after the moment of prediction. Name the column that says when a row happened as "
        f"its time{'' if related.as_of else ', and set as_of'}. If all rows are known beforehand, "
        "name the dates in its keep."
    )
    columns = tuple(f"{link.name}: {name}" for name in dates)
    # Without a dated as_of, nothing shows that a table of events ends in time.
    code = "leak" if later else "untimed_table" if link.lookup or related.is_dated else "look_ahead"
    return [Finding(code, "warned", message, columns)]


def undelayed_findings(
    link: Link, history: Sequence[str], related: RelatedFeatures
) -> list[Finding]:
    """Targets that are dated by the moment of their prediction were not yet known then."""
    if not history or fold(str(link.time)) != fold(str(related.as_of)):
        return []
    message = (
        f"The related table {link.name!r} gives each row the earlier rows' {listing(history)}, as "
        "if known at once. If it takes time to be known, the score is too good. Set its delay to "
        "that time, or to 0. Until then the model is not registered."
    )
    return [Finding("look_ahead", "warned", message, tuple(f"{link.name}: {n}" for n in history))]


def timeless_findings(database: Database, link: Link, loaded: Loaded) -> list[Finding]:
    if not link.time:
        return []
    stored = loaded.stored
    query = f"SELECT count(*) FROM {stored.name} WHERE {stored.columns[link.time]} IS NULL"
    if not (count := database.row(query)[0]):
        return []
    message = (
        f"In the related table {link.name!r}, {link.time!r} is blank in {count:,} of "
        f"{counted(stored.rows, 'row')}. They might be from the future, so they were left out."
    )
    return [Finding("missing_time", "warned", message, (f"{link.name}: {link.time}",), value=count)]


def undated_rows(table: Table, related: RelatedFeatures) -> list[int]:
    timed = related.as_of and any(link.time for link in related.needed)
    return (np.flatnonzero(table.frame[related.as_of].isna()) + 1).tolist() if timed else []


def undated_findings(related: RelatedFeatures, rows: Sequence[int]) -> list[Finding]:
    if not rows:
        return []
    message = (
        f"{related.as_of!r} is blank in {counted(len(rows), 'row')}, which therefore see no row of "
        "a related table that has a time. Fill it in."
    )
    listed = tuple(rows[:MAX_ROWS])
    return [Finding("missing_time", "warned", message, (str(related.as_of),), listed, len(rows))]
