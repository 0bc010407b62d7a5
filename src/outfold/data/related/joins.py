"""Point-in-time joins: which rows of each related table a row of the main table may see.

A table that hangs from a collection takes over its parent's key, and the later of their two
times. So any chain comes down to one table of events, with one key for each main row.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outfold.core.errors import InputError
from outfold.data.related.database import Database, Stored, in_ticks
from outfold.data.related.definitions import DAY, Link, RelatedFeatures
from outfold.data.related.keys import canonical, key_texts
from outfold.data.table import Table

# A many-to-many chain may give this many rows, or this many times its larger table if that is more.
MAX_JOINED_ROWS, MAX_FAN_OUT = 50_000_000, 3


@dataclass(frozen=True)
class Indexed:
    """A related table, with a table (spelt, key, k, size) of its keys' spellings and numbers."""

    stored: Stored
    keys: str


@dataclass(frozen=True)
class Matches:
    """How the keys of one table were found in another."""

    rows: int = 0
    matched: int = 0
    # Rows whose key the other table spells differently, and one such pair of spellings.
    respelt: int = 0
    spellings: tuple[str, ...] = ()
    # One key that was not found.
    lost: str | None = None
    # Rows whose `as_of` is long after the table's last row.
    stale: int = 0

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(
            self.rows + other.rows,
            self.matched + other.matched,
            self.respelt + other.respelt,
            self.spellings or other.spellings,
            self.lost or other.lost,
            self.stale + other.stale,
        )

    @property
    def rate(self) -> float:
        return self.matched / max(self.rows, 1)


@dataclass(frozen=True)
class Joined:
    """A main row sees the events with its own k and, if they are timed, a t below its c."""

    # (row, k, c), for every main row. Its k is null if nothing matches, and c is its `as_of`.
    probes: str
    # (k, t, happened, and the table's columns), where t is when the row became known.
    events: str
    columns: dict[str, str]
    timed: bool
    # Whether a main row has one event at most.
    single: bool
    matches: Matches


def index(database: Database, stored: Stored, exact: bool) -> Indexed:
    keys = database.create(
        f"""SELECT spelt, key, dense_rank() OVER (ORDER BY key) AS k, size FROM (
            SELECT spelt, {canonical("spelt", exact)} AS key, count(*) AS size
            FROM {stored.name} WHERE spelt IS NOT NULL GROUP BY spelt)"""
    )
    return Indexed(stored, keys)


class Join:
    """The joins of one batch of the main table, parents first."""

    def __init__(self, database: Database, related: RelatedFeatures, table: Table) -> None:
        self._database, self._related, self._table = database, related, table
        self.joined: dict[str, Joined] = {}

    def left_keys(self, link: Link) -> str:
        """A query for the rows that the table hangs from, with their key as `spelt`."""
        if link.to is None:
            return self._main_keys(link)
        parent = self.joined[link.to]
        parts = " || chr(31) || ".join(parent.columns[name] for name in link.left_on)
        if parent.single:
            tables = f"{parent.probes} LEFT JOIN {parent.events} USING (k)"
            return f"SELECT row, c, {parts} AS spelt FROM {tables}"
        return f"SELECT k, t, happened, {parts} AS spelt FROM {parent.events}"

    def add(self, link: Link, table: Indexed, left: str | None = None) -> Joined:
        database, left = self._database, left or self.left_keys(link)
        found = database.create(
            f"""SELECT l.spelt, l.size, r.k, r.size AS partners, r.spellings FROM (
                SELECT spelt, count(*) AS size FROM ({left}) GROUP BY spelt
            ) l LEFT JOIN (
                SELECT key, k, sum(size) AS size, [min(spelt), max(spelt)] AS spellings
                FROM {table.keys} GROUP BY key, k
            ) r ON r.key = {canonical("l.spelt", link.exact_keys)}"""
        )
        happened, known = self._times(link, table.stored)
        columns = "".join(f", {name}" for name in table.stored.columns.values())
        rows = f"""(SELECT k, {known} AS t, {happened} AS happened{columns}
            FROM {table.stored.name} JOIN {table.keys} USING (spelt)
            WHERE {known if link.time else 0} IS NOT NULL)"""
        parent, matches = self.joined.get(link.to or ""), self._matches(found)
        if direct := parent is None or parent.single:
            probes = database.create(
                f"SELECT row, k, c FROM ({left}) LEFT JOIN {found} USING (spelt)"
            )
            timed, single = bool(link.time), link.lookup
        else:
            assert parent
            self._limit_fan_out(link, found, max(matches.rows, table.stored.rows))
            rows = f"""(SELECT l.k, greatest(l.t, r.t) AS t,
                greatest(l.happened, r.happened) AS happened{columns}
                FROM ({left}) l JOIN {found} f USING (spelt) JOIN {rows} r ON r.k = f.k)"""
            probes, timed, single = parent.probes, parent.timed or bool(link.time), False
        events = database.create(
            f"""SELECT e.* FROM {rows} e JOIN (SELECT k, max(c) AS c FROM {probes} GROUP BY k) p
            ON e.k = p.k {"WHERE e.t < p.c" * timed}"""
        )
        if direct and timed:
            matches = replace(matches, matched=self._with_history(probes, events))
        joined = Joined(probes, events, table.stored.columns, timed, single, matches)
        self.joined[link.name] = joined
        return joined

    def stale_rows(self, link: Link, table: Indexed) -> int:
        if not link.stale_after:
            return 0
        end = f"(SELECT max({self._times(link, table.stored)[1]}) FROM {table.stored.name})"
        probes = self.joined[link.name].probes
        query = f"SELECT count(*) FROM {probes} WHERE c - {link.stale_after} > {end}"
        return int(self._database.row(query)[0])

    def _main_keys(self, link: Link) -> str:
        table, related, stored = self._table, self._related, self._database.new_table()
        names = [table.find(name, "left_on") for name in link.left_on]
        columns = {"row": pd.Series(np.arange(len(table), dtype=float))}
        columns |= {"c": table.frame[related.as_of]} if related.as_of else {}
        self._database.append(stored, key_texts(table, names, related.missing_keys), columns)
        c = in_ticks(stored.columns["c"], related.ticks) if related.as_of else "0"
        return f"SELECT {stored.columns['row']} AS row, {c} AS c, spelt FROM {stored.name}"

    def _times(self, link: Link, stored: Stored) -> tuple[str, str]:
        """SQL for when a row happened, and for when it became known."""
        if not link.time:
            return "NULL::BIGINT", "NULL::BIGINT"
        happened = in_ticks(stored.columns[link.time], self._related.ticks)
        # A date alone may stand for any hour of its day, so its row is known when the day ends.
        end = f"{happened} - ({happened} % {DAY} + {DAY}) % {DAY} + {DAY - 1}"
        late = round(link.delay * self._related.ticks)
        return happened, f"({end if link.whole_days else happened} + {late})"

    def _matches(self, found: str) -> Matches:
        differs = "k IS NOT NULL AND spellings != [spelt, spelt]"
        other = "CASE WHEN spellings[1] = spelt THEN spellings[2] ELSE spellings[1] END"
        rows, matched, respelt, spellings, lost = self._database.row(
            f"""SELECT sum(size), sum(size) FILTER (k IS NOT NULL), sum(size) FILTER ({differs}),
            min([spelt, {other}]) FILTER ({differs}), min(spelt) FILTER (k IS NULL) FROM {found}"""
        )
        return Matches(rows or 0, matched or 0, respelt or 0, tuple(spellings or ()), lost)

    def _with_history(self, probes: str, events: str) -> int:
        firsts = f"(SELECT k, min(t) AS t FROM {events} GROUP BY k)"
        query = f"SELECT count(*) FROM {probes} JOIN {firsts} USING (k) WHERE t < c"
        return int(self._database.row(query)[0])

    def _limit_fan_out(self, link: Link, found: str, larger: int) -> None:
        size = self._database.row(f"SELECT coalesce(sum(size * partners), 0) FROM {found}")[0]
        if size > (most := max(MAX_JOINED_ROWS, MAX_FAN_OUT * larger)):
            raise InputError(
                f"Its key repeats in {link.to!r} too, and joining them would give {size:,} rows, "
                f"where the limit is {most:,}. Check left_on and right_on, or give it one row for "
                "each key."
            )
