"""A private DuckDB database that holds the related tables while their features are computed.

No name or value of the user's is ever part of a statement: tables and columns get numbered names,
and values are parameters.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from outfold.core import cores
from outfold.core.errors import OutfoldError
from outfold.data.related.definitions import DAY

# Beyond this, DuckDB spills to a temporary folder. The models need the rest of a laptop's memory.
MEMORY_LIMIT = "2GB"
_SQL_TYPES = {"f": "DOUBLE", "M": "TIMESTAMP"}


@dataclass
class Stored:
    """A table in the database."""

    name: str
    # By the user's name of each column, its name in SQL.
    columns: dict[str, str] = field(default_factory=dict)
    rows: int = 0


class Database:
    def __init__(self, memory_limit: str = MEMORY_LIMIT) -> None:
        import duckdb

        self._folder = tempfile.TemporaryDirectory(prefix="outfold-related-")
        self._numbers = count()
        self._connection = duckdb.connect(
            config={
                "memory_limit": memory_limit,
                "threads": cores.usable(),
                "temp_directory": self._folder.name,
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
        )
        # Below that threshold an ASOF join is a nested loop, which is slow on a key of many rows.
        for setting in (
            "asof_loop_join_threshold = 0",
            "enable_progress_bar = false",
            "enable_external_access = false",
        ):
            self.run(f"SET {setting}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        self._folder.cleanup()

    def run(self, statement: str, parameters: Sequence[Any] = ()) -> None:
        with _having_room():
            self._connection.execute(statement, parameters)

    def row(self, query: str, parameters: Sequence[Any] = ()) -> tuple[Any, ...]:
        with _having_room():
            return tuple(self._connection.execute(query, parameters).fetchall()[0])

    def frame(self, query: str, parameters: Sequence[Any] = ()) -> pd.DataFrame:
        with _having_room():
            return self._connection.sql(query, params=parameters).to_arrow_table().to_pandas()

    def create(self, query: str, parameters: Sequence[Any] = ()) -> str:
        """The name of a new table that holds the query's result."""
        name = f"t{next(self._numbers)}"
        self.run(f"CREATE TABLE {name} AS {query}", parameters)
        return name

    def tables(self) -> set[str]:
        return set(self.row("SELECT list(table_name) FROM duckdb_tables()")[0] or ())

    def drop_all_but(self, kept: set[str]) -> None:
        for name in self.tables() - kept:
            self.run(f"DROP TABLE {name}")

    def new_table(self) -> Stored:
        return Stored(self.create("SELECT NULL::VARCHAR AS spelt LIMIT 0"))

    def append(self, table: Stored, keys: pa.Array, columns: Mapping[str, pd.Series]) -> None:
        """Add rows with these keys. A column that earlier rows lacked is missing in them."""
        cells = {"spelt": keys}
        for name, column in columns.items():
            if name not in table.columns:
                table.columns[name] = f"c{next(self._numbers)}"
                kind = _SQL_TYPES.get(column.dtype.kind, "VARCHAR")
                self.run(f"ALTER TABLE {table.name} ADD COLUMN {table.columns[name]} {kind}")
            cells[table.columns[name]] = pa.array(column, from_pandas=True)
        self._connection.register("arriving", pa.table(cells))
        self.run(f"INSERT INTO {table.name} BY NAME SELECT * FROM arriving")
        self._connection.unregister("arriving")
        table.rows += len(keys)


@contextmanager
def _having_room() -> Iterator[None]:
    import duckdb

    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
        raise OutfoldError(
            f"There is no room to join the related tables ({str(error).splitlines()[0]}). "
            "Set TMPDIR to a folder with more space, or leave columns out with drop."
        ) from None


def in_ticks(column: str, ticks: int) -> str:
    """SQL for a column of dates or numbers as a whole number of ticks."""
    return f"epoch_us({column})" if ticks == DAY else f"TRY_CAST({column} * {ticks} AS BIGINT)"
