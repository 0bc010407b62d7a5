"""One cleaning of the workspace. Servers and databases that a user has named are never touched."""

import sqlite3
from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock

from outfold.adapters import databases, workspace
from outfold.adapters.cleaning.folders import free_folders
from outfold.adapters.cleaning.outcome import Cleaning
from outfold.adapters.cleaning.runs import free_runs
from outfold.adapters.prefect.history import free_history
from outfold.adapters.retention import Retention
from outfold.adapters.tracking import store
from outfold.core.errors import InputError

# A job fills again whatever less than this share of a database is unused.
_UNUSED_SHARE = 0.25


def clean(retention: Retention) -> Cleaning:
    home = workspace.home()
    if not any((home / name).is_dir() for name in ("runs", "mlflow", "prefect")):
        raise InputError(
            f"There is no workspace at {home}. Run this in the folder that holds .outfold, or set "
            "OUTFOLD_HOME."
        )
    outcome, in_use = Cleaning(str(home), retention.dry_run), frozenset[str]()
    with nullcontext() if retention.dry_run else FileLock(workspace.folder("locks") / "clean"):
        mlflow = databases.own_database("mlflow") if store.uses_workspace() else None
        if mlflow:
            in_use = free_runs(mlflow, retention, outcome)
        elif not store.uses_workspace():
            outcome.notes.append(f"MLflow at {store.shown_uri()} is yours, and was left alone.")
        free_folders(retention, in_use, outcome)
        if prefect := databases.own_database("prefect"):
            outcome.add("flow_runs", count=free_history(prefect, retention))
        for database in filter(None, (mlflow, prefect)):
            _compact(database, retention, outcome)
    if retention.settings.keep_days is None:
        outcome.notes.append("Every run was kept. With --keep-days N, older ones are freed too.")
    return outcome


def _compact(database: Path, retention: Retention, outcome: Cleaning) -> None:
    """Compacting locks the database, so it is not done beside another flow."""
    unused = databases.unused_bytes(database)
    least = _UNUSED_SHARE * database.stat().st_size if retention.job else 0
    if unused <= least or retention.activity().flows:
        return
    try:
        if not retention.dry_run:
            databases.compact(database)
    except sqlite3.OperationalError as error:  # it is busy, or the disk has no room for a copy
        outcome.notes.append(f"{database.name} will reuse its free space, and kept it: {error}.")
    else:
        outcome.add("databases", unused)
