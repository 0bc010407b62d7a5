"""A quick look at the first rows of each related table, to refuse a wrong name before any work."""

from collections.abc import Callable
from pathlib import Path

from outfold.core.settings.related import RelatedSettings
from outfold.data.reading import read_batches
from outfold.data.related.loading import naming_table, reading_of
from outfold.data.related.times import ticks_of
from outfold.data.schema import Schema
from outfold.data.sources.opening import Source
from outfold.data.table import Table

_ROWS = 1000


def check_named_columns(
    table: Table, settings: RelatedSettings, resolve: Callable[[str], Source]
) -> None:
    ticks_of(table, settings.as_of and table.find(settings.as_of, "as_of"))
    firsts: dict[str | None, Table] = {None: table}
    for name in settings.parents_first():
        block = settings.related[name]
        source = resolve(block.data)
        with naming_table(name):
            for key in block.left_on if block.to in firsts else ():
                firsts[block.to].find(key, "left_on")
            # A server is left to the flow, which tries again, and a pipe can be read only once.
            if isinstance(source, str) and not Path(source).is_file():
                continue
            # With a schema, even an empty one, a doubt about some cells is no error yet.
            reading = reading_of(name, source, block)
            firsts[name] = first = next(read_batches(source, reading, Schema({}), _ROWS))
            named = {
                "right_on": block.right_on or block.left_on,
                "time": filter(None, [block.time]),
            }
            for setting, columns in (named | {"drop": block.drop, "keep": block.keep}).items():
                for column in columns:
                    first.find(column, setting)
