"""The folder that holds MLflow's store, Prefect's state, unfinished runs and the caches."""

import itertools
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock

from outfold.adapters.failures import is_damaged_database, is_disk_full
from outfold.core import ownership
from outfold.core.distributions import version
from outfold.core.errors import InputError, OutfoldError
from outfold.core.ownership import changes, marks

# Each library's database, and the variable that names a server to use instead.
_STORES = {"mlflow": "MLFLOW_TRACKING_URI", "prefect": "PREFECT_API_URL"}
# Without --out, results are kept in the workspace up to this size. MLflow keeps them all.
_KEPT_BYTES = 2**30
# Up to this size every page of a database is checked before a run, in a fraction of a second.
_CHECKED_BYTES = 64 * 2**20


def home() -> Path:
    return Path(os.path.realpath(Path(os.environ.get("OUTFOLD_HOME") or ".outfold").expanduser()))


def folder(name: str) -> Path:
    """A folder of the workspace, made if need be. One that was there may hold the user's files."""
    path = home() / name
    if not path.is_dir():
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if is_disk_full(error):
                raise
            raise _unusable(f"{path} cannot be made ({error.strerror})") from None
        (path / ".gitignore").write_bytes(b"*\n")
    if name in _STORES and not (path / marks.STORE_MARK).exists():
        if foreign := marks.foreign_store_files(path):
            raise _unusable(f"Outfold did not write {foreign[0]}, and would change it")
        with suppress(OSError):  # a read-only workspace can still be read
            (path / marks.STORE_MARK).touch()
    return path


def check_usable() -> None:
    """Refuse a workspace that is read-only or damaged, before any work is done in it."""
    stores = [name for name, variable in _STORES.items() if not os.environ.get(variable)]
    places = [home() / name for name in ("runs", "fits", "results", *stores)]
    databases = [home() / name / f"{name}.db" for name in stores]
    for path in (*places, *databases, *([home() / "artifacts"] if "mlflow" in stores else [])):
        if path.exists() and not os.access(path, os.W_OK):
            raise _unusable(f"you may not write to {path}")
    for name, database in zip(stores, databases, strict=True):
        if database.parent.exists():
            _check_database(database_path(name), every_page=True)


def results_folder(name: str) -> Path:
    """A new folder for a run that was given none. Older ones are pruned to make room."""
    path = folder("results") / name
    (path / marks.PRIVATE).mkdir(parents=True)
    ownership.write_text(path / marks.PRUNABLE, name)
    prune(path.parent, _KEPT_BYTES, spare=path)
    return path


def prune(place: Path, most_bytes: int, spare: Path | None = None) -> None:
    """Delete Outfold's least recently changed folders until the rest fit. The newest stays."""
    entries = []
    for entry in place.iterdir():
        with suppress(OSError):  # another run is pruning too
            if entry != spare and marks.is_prunable(entry):
                size = sum(file.lstat().st_size for file in marks.contents(entry))
                entries.append((entry.stat().st_mtime, size, entry))
    total = 0
    for position, (_, size, entry) in enumerate(sorted(entries, reverse=True)):
        total += size
        if position and total > most_bytes:
            ownership.remove(entry)


def database_path(library: str) -> Path:
    return folder(library) / f"{library}.db"


def database_url(database: Path, driver: str = "sqlite") -> str:
    return f"{driver}:///{str(database).replace('%', '%25').replace('?', '%3F')}"


def ready_database(library: str, migrate: Callable[[Path], None]) -> Path:
    """The library's SQLite file, at the schema of the installed version.

    `migrate` works on a copy, so a crash leaves the old file whole. It is kept as a backup.
    """
    database, installed = database_path(library), version(library)
    place = database.parent
    _check_database(database)
    if _stamp(place) == installed and database.exists():
        return database
    with FileLock(place / "migration.lock"):
        before = _stamp(place)
        if before == installed and database.exists():
            return database
        for leftover in list(place.iterdir()):
            if marks.is_draft(leftover) or leftover.name.startswith("migrating.db"):
                ownership.remove(leftover)
        with changes.drafting(place) as drafts:
            draft = drafts / database.name
            if database.exists():
                from alembic.util import CommandError

                _copy_database(database, draft)
                try:
                    migrate(draft)
                except CommandError as error:  # this version has never heard of its schema
                    raise OutfoldError(
                        f"{home()} was last used with {library} {before}, and {installed} cannot "
                        f"read it. Install {library}=={before}, or set OUTFOLD_HOME to another "
                        "folder."
                    ) from error
                _copy_database(database, _unused(place, f"backup-{before}"))
            else:
                _create(draft, f"{library}-{installed}.db", migrate)
            _copy_database(draft, database)
        ownership.write_text(place / "version", installed)
    return database


def _stamp(place: Path) -> str:
    with suppress(FileNotFoundError, UnicodeError):
        if (text := (place / "version").read_text(encoding="utf-8")).isprintable():
            return text or "unknown"
    return "unknown"


def _unused(place: Path, stem: str) -> Path:
    paths = (place / f"{stem}{f'-{n}' if n else ''}.db" for n in itertools.count())
    return next(path for path in paths if not os.path.lexists(path))


def _check_database(database: Path, every_page: bool = False) -> None:
    # Without a stamp, an empty file is one that another run is filling now.
    was_whole = (database.parent / "version").exists()
    if database.exists() and (cause := _damage(database, every_page, was_whole)):
        raise OutfoldError(
            f"{database} is damaged ({cause}), and was left as it is. Restore it from a backup, or "
            f"move {database.name}* elsewhere to start an empty one; your models' files stay."
        )


def _damage(database: Path, every_page: bool, was_whole: bool) -> str | None:
    size = database.stat().st_size
    if not size:
        return "it is empty" if was_whole else None
    if size % 512:  # SQLite's smallest page
        return "it is cut short"
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", 1, uri=True)) as link:
            link.execute("select count(*) from sqlite_master")
            if every_page and size <= _CHECKED_BYTES:
                (verdict,) = link.execute("pragma quick_check(1)").fetchone()
                return None if verdict == "ok" else "some of its pages cannot be read"
    except sqlite3.DatabaseError as error:  # one that is busy is not damaged
        return str(error) if is_damaged_database(error) else None
    except UnicodeError:
        return "its schema cannot be read"
    return None


def _create(database: Path, template_name: str, migrate: Callable[[Path], None]) -> None:
    """Migrating from nothing takes seconds, so each user keeps one empty database to copy."""
    template = marks.cache_folder() / template_name
    if os.access(template, os.R_OK) and not _damage(template, every_page=True, was_whole=True):
        shutil.copyfile(template, database)
        return
    migrate(database)
    if not os.path.lexists(template):
        with suppress(OSError, sqlite3.Error):
            template.parent.mkdir(parents=True, exist_ok=True)
            with ownership.replacing(template) as draft:
                _copy_database(database, draft)


def _copy_database(source: Path, destination: Path) -> None:
    """In one transaction, and with whatever is still in the write-ahead log."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(destination)) as new:
        old.backup(new)


def _unusable(cause: str) -> InputError:
    return InputError(
        f"Cannot use {home()} as the workspace: {cause}. Set OUTFOLD_HOME to another folder, which "
        "you can write to."
    )
