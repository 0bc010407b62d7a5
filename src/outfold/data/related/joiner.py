"""After training: compute a model's features for later batches, from related tables given anew."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from typing import Self

from outfold.core.errors import InputError, listing, suggestion
from outfold.core.findings import Finding
from outfold.core.settings.related import RelatedSettings
from outfold.data.names import fold
from outfold.data.related import checks, times
from outfold.data.related.candidates import span
from outfold.data.related.columns import with_features, without_columns
from outfold.data.related.database import Database
from outfold.data.related.definitions import Link, RelatedFeatures
from outfold.data.related.joins import Indexed, Join, Matches, index
from outfold.data.related.loading import (
    ColumnError,
    Watcher,
    about_table,
    later_batches,
    load,
    naming_table,
    reading_of,
    unwatched,
)
from outfold.data.sources.opening import Source
from outfold.data.table import Table


def check_same_links(related: RelatedFeatures, settings: RelatedSettings) -> None:
    """Whatever the settings say of a table's link must be what the model was trained with."""
    for name in settings.related.keys() - related.links.keys():
        hint = suggestion(name, related.links) if related.links else "Leave out related."
        raise InputError(f"The model has no related table {name!r}. {hint}")
    said = [("as_of", settings.as_of, related.as_of)]
    for name, block in settings.related.items():
        link = related.links[name]
        keys = ("left_on", "right_on", "to", "time")
        said += [(f"{key} of {name!r}", getattr(block, key), getattr(link, key)) for key in keys]
        said += [(f"delay of {name!r}", str(block.delay_length), str(link.delay))] * bool(
            block.delay
        )
    for what, given, known in said:
        if given and fold(str(given)) != fold(str(known)):
            raise InputError(
                f"The {what} is {given!r}, but the model was trained with {known!r}. Leave it out, "
                "or train again."
            )


class Joiner:
    """Adds the features to each batch of one table, and gathers what it noticed.

    The related tables are read when the first batch needs them. A batch that lacks a key, or whose
    related tables have failed a check, comes back without the features.
    """

    def __init__(
        self,
        related: RelatedFeatures,
        settings: RelatedSettings,
        resolve: Callable[[str], Source] = str,
        watch: Watcher = unwatched,
        own: Collection[str] = (),
    ) -> None:
        """`own` are the columns that the model reads in the main table itself."""
        self._related, self._blocks, self._own = related, settings.related, own
        self._resolve, self._watch = resolve, watch
        self._stack = ExitStack()
        self._database: Database | None = None
        self._tables: dict[str, Indexed] = {}
        self._matches: dict[str, Matches] = {}
        self._of_tables: list[Finding] = []
        self._undated: list[int] = []
        self._rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __call__(self, table: Table) -> Table:
        related = self._related
        # A file's own columns of these names are no part of the model's input.
        table = without_columns(table, [f.name for f in related.features if f.name in table.frame])
        if not related.links or self._lacking(table) or self._holds_only_keys(table):
            return table
        self._require_tables()
        if not related.features:
            return table
        database = self._database or self._open()
        if any(finding.status == "failed" for finding in self._of_tables):
            return table
        kept, join = database.tables(), Join(database, related, table)
        for link in related.needed:
            with naming_table(link.name):
                matches = join.add(link, self._tables[link.name]).matches
            matches += Matches(stale=join.stale_rows(link, self._tables[link.name]))
            self._matches[link.name] = self._matches.get(link.name, Matches()) + matches
        self._undated += [self._rows + row for row in times.undated_rows(table, related)]
        self._rows += len(table)
        table = with_features(table, database, related, join.joined)
        database.drop_all_but(kept)
        return table

    def strictly(self, batches: Iterable[Table]) -> Iterator[Table]:
        """The batches joined, for a command that has no gates: any failure is bad input."""
        self._require_tables()
        for batch in batches:
            batch.require(self._lacking(batch))
            joined = self(batch)
            _refuse(self._of_tables)
            yield joined
        _refuse(self.findings)

    def _holds_only_keys(self, table: Table) -> bool:
        """As a table of delayed labels does."""
        others = set(self._own).difference(self._related.inputs)
        return bool(others) and others.isdisjoint(table.frame)

    def _require_tables(self) -> None:
        if absent := [name for name in self._related.links if name not in self._blocks]:
            raise InputError(
                f"The model needs the related table{'s' * (len(absent) > 1)} {listing(absent)}, of "
                f"which it keeps no copy. Give each as it is now, as in --related {absent[0]}=DATA."
            )

    def _lacking(self, table: Table) -> list[str]:
        """The keys and `as_of` that the table does not have, or not in their type."""
        names = {*map(fold, table.frame), *map(fold, table.given)}
        faulty = self._related.as_of if self._related.as_of in table.faults else None
        return [each for each in self._related.inputs if fold(each) not in names or each == faulty]

    @property
    def findings(self) -> list[Finding]:
        findings = [*self._of_tables, *times.undated_findings(self._related, self._undated)]
        for name, matches in self._matches.items():
            link = self._related.links[name]
            findings += checks.match_findings(link, matches, self._blocks[name].min_match_rate)
            findings += checks.spelling_findings(link, matches)
            age = span(link.stale_after or 0, self._related.ticks)
            findings += checks.stale_findings(link, matches, age)
        return findings

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.raised]

    def _open(self) -> Database:
        self._database = database = self._stack.enter_context(Database())
        for link in self._related.needed:
            with naming_table(link.name):
                self._load(database, link)
        return database

    def _load(self, database: Database, link: Link) -> None:
        block = self._blocks[link.name]
        source = self._resolve(block.data)
        batches = later_batches(source, reading_of(link.name, source, block), link.schema)
        columns = self._related.columns_of(link)
        try:
            loaded = load(database, link.name, batches, link.right_on, columns, self._watch)
        except ColumnError as error:
            self._of_tables.append(
                about_table(link.name, Finding(error.code, "failed", str(error)))
            )
            return
        self._tables[link.name] = indexed = index(database, loaded.stored, link.exact_keys)
        self._of_tables += [
            *loaded.findings(link.name),
            *checks.repeat_findings(database, link, indexed, new=False),
            *times.timeless_findings(database, link, loaded),
        ]


def _refuse(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.status == "failed":
            raise InputError(finding.message)
