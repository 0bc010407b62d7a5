"""Stream a related table from any source into the database."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.settings.data import ColumnType, ReadSettings
from outfold.core.settings.related import RelatedTable
from outfold.data.notes import Note, add_up, findings_of
from outfold.data.reading import read_batches
from outfold.data.related.database import Database, Stored
from outfold.data.related.keys import key_texts
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.sources.address import is_url, refuse_secret
from outfold.data.sources.kinds import SOURCE_KINDS
from outfold.data.sources.opening import Source
from outfold.data.structure.names import KEYS, is_key, words_of
from outfold.data.table import Table

# Rows read at a time. The types are guessed from the first so many.
BATCH_ROWS = 500_000

# Given a table's name and its batches as they are loaded, it must go through them all.
Watcher = Callable[[str, Iterator[Table]], object]


def unwatched(name: str, batches: Iterator[Table]) -> None:
    for _ in batches:
        pass


class ColumnError(InputError):
    """A column is absent or has lost its type, which breaks the table's contract."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Loaded:
    stored: Stored
    formats: dict[str, ColumnFormat] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()

    def findings(self, name: str) -> list[Finding]:
        """What reading changed. New levels, and codes with letters in them, are usual here."""
        notes = (note for note in self.notes if note.code != "unseen_level")
        notes = (n for n in notes if n.code != "mixed_column" or not names_code(str(n.column)))
        return [about_table(name, each) for each in findings_of(notes) if each.raised]


def about_table(name: str, finding: Finding) -> Finding:
    """A finding of a related table. Its row numbers would be taken for the main table's."""
    message = f"In the related table {name!r}: {finding.message}"
    columns = tuple(f"{name}: {column}" for column in finding.columns)
    return replace(finding, message=message, columns=columns, rows=())


@contextmanager
def naming_table(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        where = " For this table, set that in its block of related." * (" --" in str(error))
        raise InputError(f"In the related table {name!r}: {error}{where}") from None


def reading_of(name: str, source: Source, settings: RelatedTable) -> ReadSettings:
    """Without a query, a database gives its table of the same name."""
    refuse_secret("query", settings.query)
    reading = settings.part(ReadSettings)
    if settings.query or not isinstance(source, str) or not is_database(source):
        return reading
    from outfold.data.sources.sql import select_all, table_names

    query = select_all(name) if name in table_names(source) else None
    return reading.model_copy(update={"query": query})


def is_database(source: str) -> bool:
    path = Path(source).expanduser()
    if is_url(source) or not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        return is_url(source)
    with path.open("rb") as file:
        start = file.read(100)
    return any(start.startswith(k.signatures) for k in SOURCE_KINDS if k.setting == "query")


def first_batches(
    source: Source, reading: ReadSettings, keys: dict[str, ColumnType]
) -> tuple[Table, Iterator[Table]]:
    """For training: the first batch, and all of them. Keys and codes are read as written."""

    def start(types: dict[str, ColumnType]) -> tuple[Table, Iterator[Table]]:
        typed = reading.model_copy(update={"types": types | reading.types | keys})
        batches = read_batches(source, typed, rows=BATCH_ROWS)
        first = next(batches)
        return first, chain([first], batches)

    try:
        first, batches = start({})
    except InputError as error:
        # The reader takes the keys for the user's own --types.
        raise InputError(str(error).replace("--types names", "The block names")) from None
    codes = [name for name in first.frame if _is_code(first, name) and name not in reading.types]
    return start(dict.fromkeys(codes, "identifier")) if codes else (first, batches)


def names_code(name: str) -> bool:
    return is_key(name) or not (KEYS - {"name", "num", "number"}).isdisjoint(words_of(name)[-1:])


def _is_code(table: Table, name: str) -> bool:
    """Whole numbers under a name such as product_id, whose mean would say nothing."""
    column = table.frame[name]
    return names_code(name) and column.dtype == float and bool((column.dropna() % 1 == 0).all())


def later_batches(source: Source, reading: ReadSettings, schema: Schema) -> Iterator[Table]:
    return read_batches(source, reading, schema, BATCH_ROWS, others=False)


def load(
    database: Database,
    name: str,
    batches: Iterator[Table],
    keys: Sequence[str],
    columns: Collection[str],
    watch: Watcher = unwatched,
    guessed: bool = False,
) -> Loaded:
    """Where types are `guessed`, a column gets its own from the first batch that has a value."""
    loaded = Loaded(database.new_table())

    def stored(batch: Table) -> Table:
        try:
            batch.require([*keys, *columns])
        except InputError as error:
            absent = {*keys, *columns}.difference(batch.frame)
            raise ColumnError(str(error), "missing_column" if absent else "wrong_type") from None
        names = [each for each in columns if not guessed or batch.frame[each].notna().any()]
        typed_keys = key_texts(replace(batch, given={}), keys)
        database.append(loaded.stored, typed_keys, {each: batch.frame[each] for each in names})
        loaded.formats |= {each: batch.schema.columns[each] for each in (*keys, *names)}
        relevant = (note for note in batch.notes if note.column in (None, *columns))
        loaded.notes = add_up([*loaded.notes, *relevant])
        return batch

    watch(name, map(stored, batches))
    return loaded
