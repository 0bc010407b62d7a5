"""Damaged files, read-only folders, full disks and signals: the cause, at once, and no loss."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from outfold.adapters import workspace
from outfold.adapters.failures import explained
from outfold.adapters.run.current import abandoned_runs
from outfold.adapters.run.output import check_output, check_predictions_file
from outfold.data.writing import write_table

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
ROWS = FIXTURES / "rows.csv"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def fill(database):
    with closing(sqlite3.connect(database)) as link:
        pd.DataFrame({"x": np.arange(9000)}).to_sql("runs", link)


@pytest.mark.parametrize("library", ["mlflow", "prefect"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:8192],
        lambda data: data[:-7],
        lambda data: bytes(100) + data[100:],
        lambda data: data[:20480] + bytes(4096) + data[24576:],
    ],
)
def test_a_damaged_store_is_named_before_any_work(cli, library, damage):
    database = workspace.ready_database(library, fill)
    database.write_bytes(damaged := damage(database.read_bytes()))
    done = cli("drift", ROWS, ROWS)
    assert done.code == 1 and f"{database} is damaged" in done.err and "Restore" in done.err
    assert database.read_bytes() == damaged
    database.unlink()
    workspace.ready_database(library, fill)
    workspace.check_usable()


def test_a_damaged_template_is_neither_used_nor_replaced(tmp_path):
    workspace.ready_database("mlflow", fill).unlink()
    (template,) = (tmp_path / "cache" / "outfold").iterdir()
    template.write_text("mine")
    assert workspace.ready_database("mlflow", fill).stat().st_size > 8192
    assert template.read_text() == "mine"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"files": 1}', "\0\0"])
def test_a_damaged_ledger_is_named(cli, tmp_path, text):
    (tmp_path / ".outfold-output").mkdir()
    (tmp_path / ".outfold-output" / "written.json").write_text(text)
    done = cli("drift", ROWS, ROWS, "--out", tmp_path)
    assert done.code == 2 and "written.json is damaged" in done.err


def test_a_damaged_record_keeps_its_results_and_stops_no_other_run(capsys):
    outputs = workspace.folder("runs") / f"{'0' * 32}-{10**18}" / "outputs"
    outputs.mkdir(parents=True)
    (outputs / "summary.json").write_text("{}")
    (outputs.parent / "record.json").touch()
    assert not list(abandoned_runs()) and (outputs / "summary.json").exists()
    assert "record.json is damaged" in capsys.readouterr().err


@contextmanager
def read_only():
    """A folder that this process may not write to. Root may write anywhere, so it steps down."""
    with tempfile.TemporaryDirectory() as place:
        (Path(place) / "runs").mkdir(0o555)
        Path(place).chmod(0o555)
        if root := os.getuid() == 0:
            os.setresuid(65534, 65534, 0)
        try:
            yield Path(place)
        finally:
            if root:
                os.setresuid(0, 0, 0)


def test_a_read_only_folder_is_refused(monkeypatch):
    with read_only() as place:
        monkeypatch.setenv("OUTFOLD_HOME", str(place))
        for attempt in (
            lambda: check_output(place / "out", ["model"]),
            lambda: check_predictions_file(place / "p.csv", (), False, 0),
            workspace.check_usable,
        ):
            with pytest.raises(InputError, match=f"may not write to {place}"):
                attempt()
        with pytest.raises(PermissionError) as caught:
            write_table([], place / "p.csv")
    assert f"{place / 'p.csv'} cannot be used" in str(explained(caught.value))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["p.csv", "p.csv.gz", "p.parquet", "p.xlsx"])
def test_a_file_that_cannot_grow_leaves_the_earlier_one(tmp_path, name):
    frame = pd.DataFrame({"prediction": np.random.default_rng(0).normal(size=200_000)})
    write_table([frame[:5]], tmp_path / name)
    before, limits = (tmp_path / name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            write_table([frame], tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"allows at {tmp_path / name}. " in str(explained(caught.value))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_nothing_stays_after_sigterm(tmp_path):
    header, *rows = ROWS.read_text().splitlines(keepends=True)
    (tmp_path / "rows.csv").write_text(header + "".join(rows) * 3000)
    out, temporary = tmp_path / "out", tmp_path / "tmp"
    out.mkdir()
    temporary.mkdir()
    words = ["predict", FIXTURES / "Price", tmp_path / "rows.csv", "--out", out / "p.xlsx"]
    with subprocess.Popen(
        [sys.executable, "-m", "outfold", *words],
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "TMPDIR": str(temporary)},
    ) as process:
        while process.poll() is None and not any(out.glob("*/*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        errors = process.communicate()[1]
    assert (process.returncode, errors) == (143, "outfold: Cancelled by SIGTERM.\n")
    assert not [*out.iterdir(), *temporary.iterdir()]
