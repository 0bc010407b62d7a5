import os
import shutil
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from programs import require_postgres
from reading_tools import values

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.sources.batch import Request
from outfold.data.sources.opening import open_source

PASSWORD = "only-for-this-test"
SALES = """
CREATE TABLE sales (id BIGINT, x NUMERIC(6, 3), city TEXT, day DATE);
INSERT INTO sales VALUES (9007199254740993, 1.234, '50%: a', '2026-01-02'),
    (9007199254740995, NULL, 'Rome', NULL), (9007199254740997, 3, 'Rome', '2026-03-04');
"""


@pytest.fixture(scope="module")
def postgres():
    """A server of our own, on a socket in a private folder."""
    psycopg = pytest.importorskip("psycopg")
    programs = require_postgres()
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "analyst",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "--no-sync",
            "-E",
            "UTF8",
            "--no-locale",
        )
        run("pg_ctl", "-w", "-l", "log", "-o", f"-k {folder} -c listen_addresses=", "start")
        try:
            url = f"postgresql://analyst@/postgres?host={folder}"
            with psycopg.connect(url, password=PASSWORD) as connection:
                connection.execute(SALES)
            yield url
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite file", "sqlite url", "postgres"])
def database(request, tmp_path, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        return request.getfixturevalue("postgres")
    path = tmp_path / "shop #1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(SALES)
    return path if request.param == "sqlite file" else f"sqlite:///{path}"


def test_the_only_table_needs_no_query(database):
    table = read_table(database)
    assert values(table) == [1.234, None, 3]
    assert values(table, "id")[0] == "9007199254740993"
    assert values(table, "day")[0] == pd.Timestamp("2026-01-02")
    assert PASSWORD not in repr(table)
    assert [len(batch) for batch in read_batches(database, rows=2)] == [2, 1]


def test_a_query_is_run_as_written(database):
    query = "SELECT x FROM sales WHERE city LIKE '%: a' AND city <> ':name'"
    assert values(read_table(database, ReadSettings(query=query))) == [1.234]


@pytest.mark.parametrize(
    "query", ["DELETE FROM sales RETURNING id", "SELECT * FROM absent", "SELECT x, x FROM sales"]
)
def test_a_bad_query_is_refused_and_changes_nothing(database, query):
    with pytest.raises(InputError):
        read_table(database, ReadSettings(query=query))
    assert len(read_table(database)) == 3


def test_a_wrong_password_is_bad_input_and_is_not_shown(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "not-" + PASSWORD)
    with pytest.raises(InputError, match="PGPASSWORD") as caught:
        read_table(postgres)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_server_that_is_down_may_be_tried_again(postgres, tmp_path):
    with pytest.raises(ConnectionError, match="did not answer"):
        read_table(f"postgresql://analyst@/postgres?host={tmp_path}")


def test_a_password_in_the_url_is_refused_unseen(postgres):
    for url in (postgres.replace("@", f":{PASSWORD}@"), f"{postgres}&password={PASSWORD}"):
        with pytest.raises(InputError, match="set the environment variable PGPASSWORD") as caught:
            read_table(url)
        assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("name", ["transaction", "order", 'my "50%" table'])
def test_a_sole_table_may_have_any_name(tmp_path, name):
    quoted = name.replace('"', '""')
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(f'CREATE TABLE "{quoted}" AS SELECT 5 AS x')
    assert values(read_table(tmp_path / "a.db")) == [5]


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_dates_beyond_pythons_are_the_nearest_that_it_has(postgres, monkeypatch, kind):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setenv("PGTZ", "UTC")
    query = (
        f"SELECT x::{kind}, '24:00'::time AS t, 'Infinity'::float AS f FROM unnest(ARRAY["
        "'2026-01-02', 'infinity', '-infinity', '12000-01-01', '0044-03-15 BC']) AS x"
    )
    (batch,) = open_source(postgres, Request(ReadSettings(query=query), (), None))
    assert [day.year for day in batch.cells["x"].to_pylist()] == [2026, 9999, 1, 9999, 1]
    assert values(read_table(postgres, ReadSettings(query=query)))[0] == pd.Timestamp("2026-01-02")
