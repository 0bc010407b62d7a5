"""A query on SQLite or PostgreSQL, in a read-only transaction."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from outfold.core.errors import InputError, OutfoldError, listing
from outfold.data.names import header_names
from outfold.data.sources.address import check_source, is_url
from outfold.data.sources.batch import Request, flattened, table_of_rows
from outfold.data.sources.records import BLOCK_CELLS, Block, uniform_tables

# PostgreSQL gives no code for a failed connection, so only its words tell a refusal from an outage.
_REFUSED = re.compile("password|authentication|does not exist|pg_hba|invalid|permission denied")
_BEYOND = re.compile(rb"(?P<early>^-infinity|^.* BC$|^0001-)|^infinity|^(\d{5,}|9999)-|^24:00")


class DatabaseUnreachable(OutfoldError, ConnectionError):
    """The server did not answer. Trying again may help."""


def read_url(url: str, name: str, request: Request) -> Iterator[pa.Table]:
    return _query(_url_engine(url), request)


def read_sqlite(file: Path, name: str, request: Request) -> Iterator[pa.Table]:
    return _query(_sqlite_engine(file), request)


@contextmanager
def catalogue(source: str) -> Iterator[Any]:
    """SQLAlchemy's inspector of a database's tables and keys, by its URL or its file."""
    check_source(source)
    engine = _url_engine(source) if is_url(source) else _sqlite_engine(Path(source).expanduser())
    with _connected(engine) as connection:
        yield sa.inspect(connection)


def table_names(source: str) -> list[str]:
    with catalogue(source) as inspector:
        return [*inspector.get_table_names(), *inspector.get_view_names()]


def select_all(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))


def _url_engine(url: str) -> Any:
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise InputError("Write the database URL as postgresql://user@host:port/name.") from error
    if address.get_backend_name() == "sqlite":
        return _sqlite_engine(Path(address.database or ""))
    try:
        engine = sa.create_engine(
            address.set(
                drivername="postgresql+psycopg", query={"connect_timeout": "20", **address.query}
            ),
            poolclass=sa.NullPool,
            execution_options={"postgresql_readonly": True},
        )
    except ImportError as error:
        raise InputError(
            "Reading PostgreSQL needs its driver: pip install 'psycopg[binary]'"
        ) from error
    sa.event.listen(engine, "connect", _clamp_dates)
    return engine


def _clamp_dates(connection: Any, _: Any) -> None:
    """Read 'infinity', and any other date or time beyond Python's, as the nearest that it has."""
    import psycopg

    zone = connection.info.timezone
    limits = {
        "date": (date.min, date.max),
        "timestamp": (datetime.min, datetime(9999, 12, 31)),
        "timestamptz": (datetime.min.replace(tzinfo=zone), datetime(9999, 12, 31, tzinfo=zone)),
        "time": (time.min, time.max),
    }
    adapters, text = connection.adapters, psycopg.pq.Format.TEXT
    ends = {adapters.types[name].oid: pair for name, pair in limits.items()}
    usual = {oid: adapters.get_loader(oid, text) for oid in ends}

    class Clamping(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._load = usual[oid](oid, context).load

        def load(self, data: Any) -> Any:
            try:
                return self._load(data)
            except psycopg.DataError:
                if not (beyond := _BEYOND.search(bytes(data))):
                    raise
                return ends[self.oid][0 if beyond["early"] else 1]

    for oid in ends:
        adapters.register_loader(oid, Clamping)


def _sqlite_engine(file: Path) -> Any:
    if not file.is_file():
        raise InputError(f"There is no SQLite database {file}.")
    address = f"{file.absolute().as_uri()}?mode=ro"
    return sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=sa.NullPool
    )


def _query(engine: Any, request: Request) -> Iterator[pa.Table]:
    with _connected(engine) as connection:
        query = request.settings.query or _only_table(connection)
        # With no parameters, % and : in the query are the user's own text.
        options = {"stream_results": True, "no_parameters": True}
        result = connection.exec_driver_sql(query, execution_options=options)
        if not result.returns_rows:
            raise InputError("--query must be a SELECT: it returned no table.")
        yield from uniform_tables(_blocks(result))


@contextmanager
def _connected(engine: Any) -> Iterator[Any]:
    try:
        with engine.connect() as connection:
            yield connection
    except sa.exc.DBAPIError as error:
        cause = " ".join(str(error.orig).split())[:300]
        state = getattr(error.orig, "sqlstate", None)
        lost = isinstance(error, sa.exc.OperationalError) and engine.name == "postgresql"
        if lost and state is None and _REFUSED.search(cause):
            raise InputError(
                f"The database refused the connection: {cause}. Check the URL and PGPASSWORD."
            ) from None
        if (lost and (state or "08").startswith(("08", "57P"))) or "is locked" in cause:
            raise DatabaseUnreachable(f"The database did not answer: {cause}") from None
        raise InputError(f"The database refused the query: {cause}. Correct --query.") from None


def _blocks(result: Any) -> Iterator[Block]:
    names = header_names(list(result.keys()))
    while rows := result.fetchmany(max(1, BLOCK_CELLS // len(names))):
        table = flattened(table_of_rows(rows, names))
        yield len(rows), dict(zip(header_names(table.column_names), table.columns, strict=True))


def _only_table(connection: Any) -> str:
    tables = sa.inspect(connection).get_table_names()
    if len(tables) != 1:
        raise InputError(
            f"The database holds {listing(tables, 20) or 'no table'}. Say what to read, as in "
            "--query 'SELECT * FROM name'."
        )
    return select_all(tables[0])
