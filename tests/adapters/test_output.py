"""The output folder, the workspace's databases and its caches."""

import sqlite3
from contextlib import closing

import pytest

from outfold import InputError
from outfold.adapters import workspace
from outfold.adapters.failures import is_transient
from outfold.adapters.run.output import check_output, deliver
from outfold.adapters.terminal import printable


def results(folder, text):
    (folder / "model").mkdir(parents=True, exist_ok=True)
    for name in ("summary.json", "report.html", "model/model.zip"):
        (folder / name).write_text(f"{name} {text}")
    return folder


def test_a_second_run_replaces_the_first_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    deliver(results(tmp_path / "first", "one"), out)
    (out / "notes.txt").write_text("mine")
    deliver(results(tmp_path / "second", "two"), out)
    assert (out / "model" / "model.zip").read_text().endswith("two")
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.html", "model/notes.txt"])
def test_a_file_that_the_user_wrote_or_edited_is_never_replaced(tmp_path, name):
    out = tmp_path / "out"
    deliver(results(tmp_path / "first", "one"), out)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        check_output(out, ["report.html", "model"])
    with pytest.raises(InputError):
        deliver(results(tmp_path / "second", "two"), out)
    assert (out / name).read_text() == "mine" and (out / "summary.json").read_text().endswith("one")


def test_an_older_mlflow_store_is_backed_up_and_migrated(tmp_path, monkeypatch):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base
    from sqlalchemy import create_engine

    from outfold.adapters.tracking.store import connect

    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path))
    database = workspace.database_path("mlflow")
    Base.metadata.create_all(create_engine(f"sqlite:///{database}"))
    command.upgrade(_get_alembic_config(f"sqlite:///{database}"), "+12")
    with closing(sqlite3.connect(database)) as old, old:
        old.execute("insert into experiments values (7, 'old', '', 'active')")
    (database.parent / "version").write_text("1.9.0")

    assert connect().get_experiment("7").name == "old"
    with closing(sqlite3.connect(database.parent / "backup-1.9.0.db")) as backup:
        assert backup.execute("select name from experiments").fetchall() == [("old",)]


def test_a_migration_that_fails_leaves_the_database_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path))
    database = workspace.database_path("prefect")
    with closing(sqlite3.connect(database)) as old:
        old.execute("create table runs (name)")

    def failing(draft):
        with closing(sqlite3.connect(draft)) as link:
            link.execute("drop table runs")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        workspace.ready_database("prefect", failing)
    with closing(sqlite3.connect(database)) as after:
        assert after.execute("select name from sqlite_master").fetchall() == [("runs",)]


def test_only_what_may_pass_is_transient():
    assert is_transient(ConnectionResetError())
    assert not any(map(is_transient, (InputError("bad"), FileNotFoundError(2, ""), KeyError())))


def test_escape_codes_are_not_shown():
    assert printable("a\x1b[2Jb [red]") == "a\\x1b[2Jb [red]"
