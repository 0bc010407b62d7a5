"""Propose how the tables of a folder or a database link: by foreign keys, names and values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from outfold.core.errors import InputError, listing, suggestion
from outfold.core.settings.data import ReadSettings
from outfold.core.stores import Place, place_of
from outfold.data.names import fold
from outfold.data.reading import read_batches
from outfold.data.related.keys import key_texts
from outfold.data.related.loading import is_database, names_code
from outfold.data.schema import Schema
from outfold.data.sources.address import PACKED
from outfold.data.sources.delta_log import is_delta_table
from outfold.data.sources.kinds import PARQUET, SOURCE_KINDS
from outfold.data.structure import names
from outfold.data.table import Table

# The first rows of each table stand for it, and a folder may hold this many tables.
_ROWS, MAX_TABLES = 200_000, 100
# Of one column's distinct values, the share that must be in the other: where the names agree, and
# where only the values speak. The latter takes this many values, and not small whole numbers,
# which any two counters share.
_WITH_NAMES, _WITHOUT_NAMES, _MANY_VALUES = 0.3, 0.9, 20
_MAX_DEPTH = 2
# What tells a plural from its singular: orders, addresses, categories.
_ENDING = re.compile(r"(ies|y|s*e?s*)$")
_SUFFIXES = {".csv", ".tsv", ".db", ".sqlite", *(s for k in SOURCE_KINDS for s in k.suffixes)}


@dataclass(frozen=True)
class Found:
    """One table of the folder or database."""

    data: str
    query: str | None
    sample: Table
    # Declared foreign keys: by the table referred to, this table's columns and that one's.
    foreign: Mapping[str, tuple[Sequence[str], Sequence[str]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    name: str
    to: str | None
    left_on: tuple[str, ...]
    right_on: tuple[str, ...]
    # Why it is thought to link, and whether each key has one row.
    evidence: str
    lookup: bool
    # The likeliest first.
    dates: tuple[str, ...]


def tables_in(source: str) -> tuple[dict[str, Found], dict[str, str]]:
    """Its tables by name, and why any other could not be read. Empty if it is one table."""
    places = _places(source)
    if len(places) < 2 or _are_parts([data for data, _, _ in places.values()]):
        return {}, {}
    if len(places) > MAX_TABLES:
        raise InputError(
            f"{source} holds {len(places):,} tables, and the limit is {MAX_TABLES}. Write the "
            "block of related yourself, or put the tables that matter in a folder of their own."
        )
    found, unread = {}, {}
    for name, (data, query, foreign) in places.items():
        try:
            # With a schema, even an empty one, the cells are kept and a doubt is no error yet.
            sample = next(read_batches(data, ReadSettings(query=query), Schema({}), _ROWS))
            found[name] = Found(data, query, sample, foreign)
        except InputError as error:
            unread[name] = str(error)
    return found, unread


def _places(source: str) -> dict[str, tuple[str, str | None, dict]]:
    if is_database(source):
        from outfold.data.sources.sql import catalogue, select_all

        with catalogue(source) as inspector:
            return {
                name: (source, select_all(name), _foreign_keys(inspector.get_foreign_keys(name)))
                for name in inspector.get_table_names()
            }
    folder = place_of(source)
    places: dict[str, tuple[str, str | None, dict]] = {}
    entries: list[Place] = []
    if folder.is_dir() and not is_delta_table(folder):
        entries += folder.iterdir()
    for path in sorted(entries, key=str):
        plain = Path(path.stem if path.suffix.lower() in PACKED else path.name)
        is_table = _has_parquet(path) if path.is_dir() else plain.suffix.lower() in _SUFFIXES
        if is_table and not path.name.startswith((".", "_", "~")):
            places[path.name if plain.stem in places else plain.stem] = str(path), None, {}
    return places


def _has_parquet(folder: Place) -> bool:
    if isinstance(folder, Path):
        return any(folder.rglob("*.parquet"))
    return any(file.suffix == ".parquet" for file in folder.files())


def _foreign_keys(declared: Sequence[Mapping]) -> dict:
    return {
        key["referred_table"]: (key["constrained_columns"], key["referred_columns"])
        for key in reversed(declared)
        if len(key["constrained_columns"]) == len(key["referred_columns"])
    }


def _are_parts(sources: Sequence[str]) -> bool:
    """A folder of Parquet files with much the same columns is one table."""
    parquet = [
        each for each in sources if place_of(each).is_dir() or each.endswith(PARQUET.suffixes)
    ]
    if len(parquet) < 2:
        return False
    first, *rest = (
        set(next(read_batches(each, schema=Schema({}), rows=1)).frame) for each in parquet[:5]
    )
    return all(len(each & first) > len(each | first) / 2 for each in rest)


def main_table(tables: Mapping[str, Found], target: str, named: str | None) -> str:
    """The one that has the target."""
    if named is not None:
        if named not in tables:
            raise InputError(f"There is no table {named!r}. {suggestion(named, tables)}")
        return named
    having = [name for name, t in tables.items() if fold(target) in map(fold, t.sample.frame)]
    if len(having) > 1:
        raise InputError(f"{listing(having)} all have {target!r}. Name the main one with --table.")
    if not having:
        columns = {column for each in tables.values() for column in each.sample.frame}
        raise InputError(f"No table has a column {target!r}. {suggestion(target, sorted(columns))}")
    return having[0]


def propose_links(tables: Mapping[str, Found], main: str, target: str) -> list[Proposal]:
    """Each table hangs from the nearest one that it links to."""
    keys = {name: _possible_keys(each.sample, target) for name, each in tables.items()}
    proposals: dict[str, Proposal] = {}
    parents = [main]
    for _ in range(_MAX_DEPTH):
        for name in [each for each in tables if each != main and each not in proposals]:
            links = (
                (strength, parent, (left, right, evidence))
                for parent in parents
                for strength, left, right, evidence in _links(parent, name, tables, keys)
            )
            if best := max(links, key=lambda found: found[0], default=None):
                (left, right, evidence), sample = best[2], tables[name].sample
                lookup = pd.Series(key_texts(sample, right)).dropna().is_unique
                to, dates = None if best[1] == main else best[1], event_dates(sample, right)
                proposals[name] = Proposal(name, to, left, right, evidence, lookup, dates)
        parents = [name for name in proposals if name not in parents]
    return list(proposals.values())


def event_dates(table: Table, aside: Sequence[str] = ()) -> tuple[str, ...]:
    """The columns that may say when a row happened: no birthdays, and the fullest first."""
    dates = [
        n
        for n, kind in table.schema.types.items()
        if kind == "datetime" and n not in aside and table.frame[n].count()
    ]
    events = (name for name in dates if not names.is_attribute(name))
    return tuple(sorted(events, key=lambda n: (-table.frame[n].count(), table.frame[n].median())))


@dataclass(frozen=True)
class _Key:
    values: pd.Index
    unique: bool
    # Small whole numbers, such as any two tables count their rows with.
    counter: bool


def _possible_keys(table: Table, target: str) -> dict[str, _Key]:
    keys = {}
    for name, kind in table.schema.types.items():
        column = table.frame[name]
        if kind in ("boolean", "datetime") or fold(name) == fold(target):
            continue
        if kind == "number" and (column.dropna() % 1 > 0).any():
            continue
        texts = key_texts(table, [name]).to_pandas().dropna()
        distinct = (
            texts.drop_duplicates().str.lower().str.replace(r"^0*(\d+)(\.0*)?$", r"\1", regex=True)
        )
        if len(distinct) > 1:
            counter = kind == "number" and column.max() - column.min() < 100 * len(distinct)
            keys[name] = _Key(pd.Index(distinct).unique(), len(distinct) == len(texts), counter)
    return keys


def _links(
    parent: str, child: str, tables: Mapping[str, Found], keys: Mapping[str, Mapping[str, _Key]]
) -> Iterator[tuple[float, tuple[str, ...], tuple[str, ...], str]]:
    """Each way to link them: its strength, the two keys, and the evidence in words."""
    if declared := tables[parent].foreign.get(child):
        yield 9, tuple(declared[0]), tuple(declared[1]), "a foreign key"
    if declared := tables[child].foreign.get(parent):
        yield 9, tuple(declared[1]), tuple(declared[0]), "a foreign key"
    for left, ours in keys[parent].items():
        for right, theirs in keys[child].items():
            agreement = _agreement(parent, left, child, right, ours.unique or theirs.unique)
            fewer = min(len(ours.values), len(theirs.values))
            telling = fewer >= _MANY_VALUES and not ours.counter and (ours.unique or theirs.unique)
            if not (agreement or telling):
                continue
            small, large = sorted((ours.values, theirs.values), key=len)
            overlap = (large.get_indexer(small) >= 0).mean()
            if overlap >= (_WITH_NAMES if agreement else _WITHOUT_NAMES):
                evidence = f"{'the names, and ' * bool(agreement)}{overlap:.0%} of values in common"
                # Of two that agree, such as a shop and a customer, the finer says more.
                yield agreement + overlap * fewer / (fewer + 10), (left,), (right,), evidence


def _agreement(parent: str, left: str, child: str, right: str, unique: bool) -> int:
    """2 where one name refers to the other table, as order_id to orders.id; 1 for a shared name."""

    def stem(name: str) -> str:
        words = [word for word in names.words_of(name) if word not in names.KEYS]
        return _ENDING.sub("", "".join(words))

    ours, theirs = stem(left), stem(right)
    for reference, key, table in ((ours, theirs, child), (theirs, ours, parent)):
        if reference and key in ("", reference) and stem(table).endswith(reference):
            return 2
    # Two columns called id each number their own table, and two called price are no keys.
    shared = bool(ours) and ours == theirs
    return int(shared and (unique or names_code(left) or names.is_entity(left)))
