"""The workspace's SQLite files, opened beside the library that owns each."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from outfold.adapters import workspace
from outfold.core.ownership.artifacts import is_unlinked

_WAIT_SECONDS = 60


def own_database(library: str) -> Path | None:
    """None if there is none yet, or if a link leads elsewhere, where others may use it too."""
    path = workspace.home() / library / f"{library}.db"
    is_ready = path.is_file() and (path.parent / "version").exists()
    return workspace.database_path(library) if is_ready and is_unlinked(path) else None


@contextmanager
def transaction(database: Path, writing: bool = True) -> Iterator[sqlite3.Connection]:
    """While one is `writing`, nobody else can, so what it has read stays true."""
    with closing(sqlite3.connect(database, _WAIT_SECONDS, isolation_level=None)) as link:
        link.execute("pragma foreign_keys = on")
        link.execute("begin immediate" if writing else "begin")
        with link:
            yield link


def unused_bytes(database: Path) -> int:
    """In the pages of deleted rows. SQLite fills them again, but never returns them by itself."""
    with transaction(database, writing=False) as link:
        query = "select * from pragma_freelist_count, pragma_page_size"
        pages, size = link.execute(query).fetchone()
    return pages * size


def compact(database: Path) -> None:
    with closing(sqlite3.connect(database, 1, isolation_level=None)) as link:
        link.execute("vacuum")
        link.execute("pragma wal_checkpoint(truncate)")
