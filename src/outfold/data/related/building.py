"""For training: read the related tables, learn how they link, and compute every candidate."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import pandas as pd

from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.settings.data import ColumnType
from outfold.core.settings.related import RelatedSettings, RelatedTable
from outfold.data.names import fold
from outfold.data.related import checks, times
from outfold.data.related.candidates import Proposer, Ranked, choose_windows, within_limit
from outfold.data.related.columns import with_features, without_columns
from outfold.data.related.database import Database
from outfold.data.related.definitions import Link, RelatedFeatures
from outfold.data.related.joins import Indexed, Join, Joined, index
from outfold.data.related.keys import canonical, missing_keys, shown
from outfold.data.related.loading import (
    Loaded,
    Watcher,
    first_batches,
    load,
    naming_table,
    reading_of,
    unwatched,
)
from outfold.data.schema import Schema
from outfold.data.sources.opening import Source
from outfold.data.table import Table
from outfold.data.uninformative_columns import is_row_counter


@dataclass(frozen=True)
class TableFacts:
    rows: int
    windows: tuple[int, ...]
    # Its columns that hold the targets of earlier rows.
    history: tuple[str, ...]


@dataclass(frozen=True)
class Candidates:
    related: RelatedFeatures
    # The main table, with a column for each feature.
    table: Table
    facts: dict[str, TableFacts]
    findings: tuple[Finding, ...]

    def marked(self, problem: Problem, keep: Collection[str] = ()) -> Problem:
        """The problem with these features left for each fold to screen, unless they are kept."""
        kept = {*map(fold, keep)}
        names = (name for name in self.table.schema.derived if fold(name) not in kept)
        return replace(problem, optional=frozenset(names))


def build_candidates(
    table: Table,
    settings: RelatedSettings,
    targets: Collection[str],
    dropped: Collection[str] = (),
    resolve: Callable[[str], Source] = str,
    watch: Watcher = unwatched,
) -> Candidates:
    """`targets` and `dropped` are the main table's. `resolve` gives a setting's source."""
    settings.check_links()
    as_of = table.find(settings.as_of, "as_of") if settings.as_of else None
    keys = main_keys(table, settings, targets)
    related = RelatedFeatures(
        as_of, times.ticks_of(table, as_of), {}, (), missing_keys(table, keys)
    )
    with Database() as database:
        builder = _Builder(database, related, table, settings, {*map(fold, targets)}, dropped)
        for name in settings.parents_first():
            with naming_table(name):
                builder.add(name, resolve(settings.related[name].data), watch)
        features = within_limit(list(builder.ranked.values()), len(table))
        features = list({each.name: each for each in features}.values())
        if taken := [each.name for each in features if each.name in table.frame]:
            raise InputError(f"The table has a column {listing(taken)} of its own. Rename it.")
        related = replace(related, links=builder.links, features=tuple(features))
        table = with_features(table, database, related, builder.join.joined)
    idle = _constant_or_repeated(table.frame[[each.name for each in features]])
    related = related.select({each.name for each in features}.difference(idle))
    findings = (
        *builder.findings,
        *times.undated_findings(related, times.undated_rows(table, related)),
    )
    return Candidates(related, without_columns(table, idle), builder.facts, findings)


def main_keys(table: Table, settings: RelatedSettings, targets: Collection[str]) -> list[str]:
    keys = []
    for name, block in settings.related.items():
        with naming_table(name):
            keys += [table.find(key, "left_on") for key in block.left_on if block.to is None]
    if unknown := [
        key for key in (*keys, settings.as_of) if key and fold(key) in map(fold, targets)
    ]:
        raise InputError(f"{unknown[0]!r} is the target, so it can be neither a key nor as_of.")
    return keys


class _Builder:
    def __init__(
        self,
        database: Database,
        related: RelatedFeatures,
        table: Table,
        settings: RelatedSettings,
        targets: Collection[str],
        dropped: Collection[str],
    ) -> None:
        self._database, self._related, self._table = database, related, table
        self._settings, self._targets, self._dropped = settings, targets, {*map(fold, dropped)}
        self._firsts: dict[str | None, Table] = {None: table}
        self.join = Join(database, related, table)
        self.links: dict[str, Link] = {}
        self.ranked: dict[str, list[Ranked]] = {}
        self.facts: dict[str, TableFacts] = {}
        self.findings: list[Finding] = []

    def add(self, name: str, source: Source, watch: Watcher) -> None:
        database, block, related = self._database, self._settings.related[name], self._related
        link, loaded, features = self._load(name, block, source, watch)
        link = times.with_clock(database, link, loaded, related, self._table)
        link, indexed, joined = self._join(link, loaded)
        windows = choose_windows(database, joined, related.ticks)
        link = replace(link, stale_after=windows[0] if link.time and windows else None)
        stale_rate = self.join.stale_rows(link, indexed) / len(self._table)
        self.links[name] = link = replace(link, stale_rate=stale_rate)

        history = tuple(each for each in features if link.time and fold(each) in self._targets)
        if history:
            times.refuse_own_target(database, link, loaded, related)
        formats = {each: loaded.formats[each] for each in features if each in loaded.formats}
        proposer = Proposer(database, name, joined, windows, related.ticks)
        self.ranked[name] = list(proposer.features(formats, related.is_dated))
        self.facts[name] = TableFacts(loaded.stored.rows, windows, history)
        kept = [self._firsts[name].find(each, "keep") for each in block.keep]
        dates = [each for each, f in formats.items() if f.type == "datetime" and each not in kept]
        self.findings += [
            *loaded.findings(name),
            *checks.spelling_findings(link, joined.matches),
            *checks.repeat_findings(database, link, indexed, new=True),
            *times.untimed_findings(database, link, joined, dates, related),
            *times.undelayed_findings(link, history if block.delay is None else (), related),
            *times.timeless_findings(database, link, loaded),
        ]

    def _load(
        self, name: str, block: RelatedTable, source: Source, watch: Watcher
    ) -> tuple[Link, Loaded, list[str]]:
        """The link as the settings give it, the rows, and the columns that may give features."""
        parent, blocks = self._firsts[block.to], self._settings.related.values()
        left_on = tuple(parent.find(each, "left_on") for each in block.left_on)
        onward = [key for each in blocks if each.to == name for key in each.left_on]
        types: dict[str, ColumnType] = dict.fromkeys(onward, "identifier")
        for ours, theirs in zip(left_on, block.right_on or left_on, strict=True):
            types[theirs] = "datetime" if parent.schema.types[ours] == "datetime" else "identifier"
        first, batches = first_batches(source, reading_of(name, source, block), types)
        self._firsts[name] = replace(first, frame=first.frame[:0], given={})

        right_on = tuple(first.find(each, "right_on") for each in block.right_on or left_on)
        time = first.find(block.time, "time") if block.time else None
        onward = [first.find(each, "left_on") for each in onward]
        aside = {*right_on, time, *self._left_out(name, block, first)}
        features = [each for each in first.frame if each not in aside]
        columns = list(dict.fromkeys([*features, *onward, *filter(None, [time])]))
        loaded = load(self._database, name, batches, right_on, columns, watch, guessed=True)
        if blank := [each for each in (*onward, time) if each and each not in loaded.formats]:
            raise InputError(f"{listing(blank)} is blank in every row. Name another column.")
        schema = Schema(loaded.formats, first.schema.missing)
        return (
            Link(name, block.to, left_on, right_on, time, block.delay_length, schema),
            loaded,
            features,
        )

    def _left_out(self, name: str, block: RelatedTable, first: Table) -> Iterator[str]:
        keep = [first.find(each, "keep") for each in block.keep]
        yield from (first.find(each, "drop") for each in block.drop)
        columns = [each for each in first.frame if each not in keep]
        yield from (each for each in columns if is_row_counter(each, first.frame[each]))
        dropped = {*map(fold, block.drop)}
        if targets := [each for each in columns if fold(each) in self._targets]:
            # These are rows of the main table, so what was dropped there is not used here.
            yield from (each for each in columns if fold(each) in self._dropped)
        if not block.time and (targets := [each for each in targets if fold(each) not in dropped]):
            message = (
                f"The related table {name!r} has the target's column, {listing(targets)}, and no "
                "time, so a row could see its own target. The column was left out. To use earlier "
                "rows' targets, give the table a time. If it is something else, name it in keep."
            )
            columns = [f"{name}: {each}" for each in targets]
            self.findings.append(Finding("target_recoded", "warned", message, tuple(columns)))
            yield from targets

    def _join(self, link: Link, loaded: Loaded) -> tuple[Link, Indexed, Joined]:
        database, left = self._database, self.join.left_keys(link)
        # Where one table holds both 007 and 7, they name different things.
        sides = (left, f"SELECT spelt FROM {loaded.stored.name}")
        exact = any(_has_twins(database, side) for side in sides)
        indexed = index(database, loaded.stored, exact)
        lookup = not link.time and not checks.repeated_keys(database, indexed)[1]
        link = replace(link, exact_keys=exact, lookup=lookup)
        joined = self.join.add(link, indexed, left)
        if not database.row(f"SELECT count(*) FROM {joined.events}")[0]:
            ours, theirs = (database.row(f"SELECT min(spelt) FROM ({side})")[0] for side in sides)
            raise InputError(
                f"No row of it matches {checks.key_name(link)}{' before as_of' * joined.timed}. "
                f"Its {listing(link.right_on)} holds keys such as {shown(theirs)}, against "
                f"{shown(ours)}. Check left_on and right_on{', and time' * joined.timed}."
            )
        return replace(link, match_rate=joined.matches.rate), indexed, joined


def _has_twins(database: Database, keys: str) -> bool:
    exact, loose = (f"count(DISTINCT {canonical('spelt', each)})" for each in (True, False))
    return bool(
        database.row(f"SELECT {exact} > {loose} FROM (SELECT DISTINCT spelt FROM ({keys}))")[0]
    )


def _constant_or_repeated(features: pd.DataFrame) -> list[str]:
    """The features that have one value, or the very values of an earlier one."""
    seen, idle = set(), []
    for name, column in features.items():
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()
        if (digest := hash(hashes.tobytes())) in seen or (hashes == hashes[0]).all():
            idle.append(str(name))
        seen.add(digest)
    return idle
