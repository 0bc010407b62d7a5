"""Outfold deletes and replaces only what it wrote."""

import hashlib
import json
import os
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold import InputError
from outfold.adapters import workspace
from outfold.adapters.run import workers
from outfold.adapters.run.current import abandoned_runs, current_run, discard, running
from outfold.adapters.run.output import check_output, deliver
from outfold.adapters.run.progress import Progress
from outfold.adapters.run.record import RunRecord
from outfold.app import api
from outfold.core.ownership.changes import mark
from outfold.core.ownership.predictions import holds_predictions
from outfold.core.settings.runs import RunSettings
from outfold.data.writing import write_table

ROOT = Path(__file__).parents[2]
MODEL, ROWS = ROOT / "tests/fixtures/format-1/Price", ROOT / "tests/fixtures/format-1/rows.csv"
RUN = f"{'a1' * 16}-{10**18}"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The current folder, which is the workspace too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OUTFOLD_HOME", ".")
    return tmp_path


def put(folder, *names, text="mine"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def first_format(folder, report="flow: train\n"):
    """An output folder whose ledger has digests without paths."""
    put(folder, "summary.json", "model/model.zip", text="ours")
    put(folder, "report.html", text=report)
    digests = [hashlib.sha256(content).hexdigest() for content in files(folder).values()]
    ledger = {"names": ["model", "report.html", "summary.json"], "digests": digests}
    return put(folder, ".outfold-output/written.json", text=json.dumps(ledger))


def test_only_one_package_deletes_or_renames():
    calls = re.compile(r"rmtree|\.unlink\(|\.rmdir\(|os\.(remove|rename|replace)|shutil\.move")
    sources = (path for top in ("src", "flows", "tasks") for path in (ROOT / top).rglob("*.py"))
    assert {path.parent.name for path in sources if calls.search(path.read_text())} == {"ownership"}


def test_pruning_takes_our_oldest_results_and_nothing_else(here):
    results, ours = here / "results", put(here / "made", "summary.json", "model/model.zip")
    first_format(results / "train-0000000a")
    for name in "bcd":
        deliver(ours, workspace.results_folder(f"train-0000000{name}"))
    put(results, "train-0000000b/model/notes.txt", "thesis/text", "train-0000000e/summary.json")
    first_format(results / "train-20240101", "flow: train\nout: results/train-20240101\n")
    deliver(ours, results / "train-20240102")
    shutil.copytree(results / "train-0000000c", results / "train-0000000f")
    (results / "train-00000001").symlink_to(first_format(here / "elsewhere"))
    for age, name in enumerate("dcba"):
        os.utime(results / f"train-0000000{name}", (0, 2**32 - age))
    before = files(here)
    workspace.prune(results, 0)
    lost = {name.split("/")[1] for name in before.keys() - files(here).keys()}
    assert lost == {f"train-0000000{name}" for name in "abc"}
    assert list(files(results / "train-0000000b")) == ["model/notes.txt"]
    assert not (results / "train-0000000a").exists() and not (results / "train-0000000c").exists()


def test_what_a_killed_run_left_is_cleared_around_the_users_files(here):
    mine = ["mine/record.json", "mine.lock", f"{RUN}/notes.txt", f"{RUN}/outputs/model/notes.txt"]
    put(here / "runs", *mine, f"{RUN}/predictions-0", f"{RUN}/outputs/model/model.zip")
    put(here / "runs" / RUN, "outputs/summary.json", "extras/findings.json")
    RunRecord("e", "n", 0, {}, {}).save(here / "runs" / RUN)
    for folder, _ in abandoned_runs():
        discard(folder)
    assert set(files(here / "runs")) == set(mine)


def test_a_waiting_run_is_cleared_with_what_logging_it_added(here):
    with running("drift", RunSettings(), RunRecord("e", "n", 0, {}, {}, "waiting")) as run:
        mark(run.folder, [put(run.outputs, "summary.json", "anything.txt")])
    put(run.folder, "extras/notes.json")
    for folder, _ in abandoned_runs():
        put(folder, "outputs/summary.json", "outputs/model/MLmodel", text="logged")
        discard(folder)
    assert set(files(here / "runs")) == {".gitignore", f"{run.folder.name}/extras/notes.json"}


MINE = {"notes.txt", "extras/notes.json", "outputs/notes.csv", "outputs/model/notes.txt"}


@pytest.mark.parametrize("state", ["open", "waiting"])
def test_a_users_files_in_a_run_in_progress_stay(here, state):
    with running("drift", RunSettings(), RunRecord("e", "n", 0, {}, {}, state)) as run:
        put(run.folder, *MINE, "predictions-0", "outputs/summary.json")
    for folder, _ in abandoned_runs():
        discard(folder)
    assert set(files(run.folder)) == MINE


def test_a_whole_run_leaves_only_the_users_file_in_its_folder(credit, monkeypatch):
    folders = set()

    class Meddling(Progress):
        def started(self, title):
            folders.add(put(current_run().folder, "extras/notes.json"))

    monkeypatch.setattr(api, "progress_for_python", Meddling)
    outfold.train(credit, "Status", models="lda", folds=2, register="meddled")
    assert [list(files(folder)) for folder in folders] == [["extras/notes.json"]]


@pytest.mark.parametrize("name", ["mlflow/mlflow.db", "mlflow/version", "prefect/server.log"])
def test_the_users_own_store_is_refused(cli, here, name):
    before = files(put(here, name))
    done = cli("drift", ROWS, ROWS)
    assert done.code == 2 and f"did not write {here / name}" in done.err
    assert files(here).items() >= before.items()


@pytest.mark.parametrize("beside", [".gitignore", "flows.py"])
def test_a_store_from_before_the_mark_is_recognised(here, beside):
    put(put(here / "prefect", "version", text="3.4.1"), beside, text="*\n")
    with closing(sqlite3.connect(here / "prefect/prefect.db")) as link:
        link.execute("create table runs (name)")
    put(here / "prefect", "backup-3.4.1.db", "migrating.db.mine")
    workspace.ready_database("prefect", lambda _: None)
    assert list(files(here / "prefect").values()).count(b"mine") == 2


def test_results_with_the_first_ledger_are_replaced(here):
    out = put(first_format(here / "out"), ".outfold-output/outgoing/model/model.zip")
    deliver(put(here / "new", "summary.json", "model/manifest.json", text="new"), out)
    assert {name for name in files(out) if "lock" not in name} == {
        *("summary.json", "report.html", "model/manifest.json", ".outfold-output/written.json")
    }


@pytest.mark.parametrize(
    "add",
    [
        lambda model: shutil.copy(model / "model.zip", model / "backup.zip"),
        lambda model: (model / "data").symlink_to(model.parent),
        lambda model: (model / "gone").symlink_to("nowhere"),
        lambda model: (model / "empty").mkdir(),
    ],
)
def test_whatever_the_user_adds_to_a_model_stops_its_replacement(here, add):
    deliver(put(here / "new", "model/model.zip"), here / "out")
    for out in (here / "out", first_format(here / "older")):
        add(out / "model")
        with pytest.raises(InputError, match="did not write it"):
            check_output(here / "absent" / ".." / out.name, ["model"])


def test_a_signal_between_two_renames_leaves_a_whole_output(here, monkeypatch):
    out, rename = first_format(here / "out"), Path.replace

    def interrupted(path, target):
        rename(path, target)
        if path == out / "model":
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        deliver(put(here / "new", "summary.json", "model/model.zip", text="new"), out)
    assert files(out)["model/model.zip"] == files(out)["summary.json"] == b"new"


@pytest.mark.parametrize("command", [("predict", "--out"), ("score", "--predictions")])
@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("pq", "pq/feb.parquet"),
        ("pq", "pq/new/p.csv"),
        ("linked", "absent/../pq/p.csv"),
        ("./pq/", "linked/p.csv"),
        ("pq", "hard.parquet"),
        ("pq/*.parquet", "linked/new.parquet"),
        ("**/f*.parquet", "a/b/future.parquet"),
        ("pq/feb.parquet", "soft.parquet"),
        ("sqlite:///empty.csv", "empty.csv"),
        ("pq", "model/p.csv"),
        ("pq", "absent/../mine.csv"),
        ("pq", "annotated.csv"),
    ],
)
def test_predictions_go_over_no_input_and_no_other_file(cli, here, command, data, out):
    shutil.copytree(MODEL, here / "model")
    write_table([pd.DataFrame({"prediction": [1]})], "pq/feb.parquet")
    (here / "linked").symlink_to("pq")
    (here / "soft.parquet").symlink_to("pq/feb.parquet")
    (here / "hard.parquet").hardlink_to("pq/feb.parquet")
    put(put(here, "mine.csv"), "empty.csv", text="")
    before = files(put(here, "annotated.csv", text="id,prediction,my notes\n1,2,odd\n"))
    done = cli(command[0], "model", data, command[1], out)
    assert done.code == 2 and re.search("to the input|not hold Outfold's pred", done.err)
    assert files(here) == before


def test_a_tilde_in_an_output_is_the_home_folder(cli, here, monkeypatch):
    monkeypatch.setenv("HOME", str(put(here / "home", "summary.json", "p.csv", "a.yaml")))
    for words in (
        ("drift", ROWS, ROWS, "--out=~"),
        ("score", MODEL, ROWS, "--predictions=~/p.csv"),
        ("predict", MODEL, ROWS, "--out=~/p.csv"),
        ("init", ROWS, "--target", "Price", "--out=~/a.yaml"),
    ):
        done = cli(*words)
        assert done.code == 2 and str(here / "home") in done.err
    assert not (here / "~").exists()


def test_an_empty_folder_gives_way_to_a_result_of_its_name(here):
    (here / "out" / "summary.json").mkdir(parents=True)
    deliver(put(here / "new", "summary.json", "report.html", text="new"), here / "out")
    assert files(here / "out")["summary.json"] == b"new"


def test_no_other_command_writes_into_its_input(cli, here):
    write_table([pd.read_csv(ROWS)], "pq/feb.parquet")
    shutil.copy(ROWS, here / "clusters.csv")
    for words in (
        ("init", "pq", "--target", "Price", "--out", "pq/a.yaml"),
        ("drift", ROWS, "pq", "--out", "pq/report"),
        ("cluster", "clusters.csv", "--out", "."),
        ("monitor", shutil.copytree(MODEL, "m"), ROWS, "--out", "m"),
    ):
        assert "to the input" in cli(*words).err


@pytest.mark.parametrize("name", ["p.csv", "p.TSV.GZ", "p.parquet", "p.xlsx"])
def test_yesterdays_predictions_are_replaced_through_a_link(cli, here, name):
    Path(f"latest-{name}").symlink_to(name)
    for flags in (["--id", "Age", "--interval", 0.9, "--reasons", 2], []):
        assert cli("predict", MODEL, ROWS, "--out", f"latest-{name}", *flags).code == 0
    assert Path(f"latest-{name}").is_symlink() and len(files(here)) == 2


@pytest.mark.parametrize(
    ("header", "flags", "replaced"),
    [
        ("", [], True),
        ("id,prediction", [], False),
        ("id,prediction", ["--id", "Age"], False),
        ("prediction,low,high", [], False),
        ("prediction", [], True),
        ("Age,prediction,low,high", ["--id", "Age", "--interval", 0.9], True),
    ],
)
def test_an_unmarked_file_is_replaced_only_by_the_same_columns(cli, here, header, flags, replaced):
    assert cli("predict", MODEL, ROWS, "--out", "p.csv").code == 0
    before = files(put(here, "p.csv", text=header and f"{header}\n"))
    done = cli("predict", MODEL, ROWS, "--out", "p.csv", *flags)
    assert (done.code, files(here) != before) == (0 if replaced else 2, replaced)


def test_predictions_are_told_by_their_columns(here):
    def told(header, **options):
        return holds_predictions(put(here, "a.csv", text=f"{header}\n") / "a.csv", **options)

    assert told('id,prediction,"probability_a,b",prediction_set,tip_prediction,tip_low')
    assert told("id,cluster", clusters=True) and not told("id,cluster")
    assert not any(map(told, ["a,b,prediction", "prediction,tip_low", "low,high"]))
    with pd.ExcelWriter(here / "a.xlsx") as book:
        for sheet in ("Sheet1", "my charts"):
            pd.DataFrame({"prediction": [1]}).to_excel(book, sheet_name=sheet, index=False)
    assert not holds_predictions(here / "a.xlsx")


FOLDERS = ["", "", "mine", "runs", "results", "fits", "model", "outputs", "train-20240101", RUN]
NAMES = [
    *("notes.txt", ".gitignore", "mlflow.db", "prefect.db", "summary.json", "report.html"),
    *("predictions.csv", "contract.json", "outfold.yaml", "mine.lock", "draft", ".0a1b2c3d.csv"),
]


def test_every_command_leaves_a_users_scattered_files_alone(cli, here, monkeypatch):
    monkeypatch.setattr(workspace, "_KEPT_BYTES", 0)
    monkeypatch.setattr(workers, "_MAX_BYTES", 0)
    rng, mine = random.Random(0), {}
    x = np.random.default_rng(0).normal(size=(120, 3)).round(2)
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 3 * x[:, 0] + x[:, 2]})
    write_table([table], "in/t.csv")
    put(here, "runs/mine/a", "results/thesis/a", "fits/mine/a", "prefect/flows.py", "out/notes.txt")
    mine |= files(here)

    def scatter():
        places = [here, *sorted(p for p in here.rglob("*") if p.is_dir())]
        # MLflow's folders would outnumber the rest, and their names change from run to run.
        places = [p for p in places if p.relative_to(here).parts[:1] != ("artifacts",)]
        for place in rng.choices(places, k=15):
            path = place / rng.choice(FOLDERS) / rng.choice(NAMES)
            name = path.relative_to(here).as_posix()
            # Under this very name, nothing tells a file from a killed run's.
            if not path.exists() and not re.search(f"{RUN}(/outputs|$)|outfold-output/draft", name):
                put(here, name, text=f"mine at {name}")
                mine[name] = path.read_bytes()

    fit = ["--target", "y", "--models", "linear", "--cores", 1]
    model, data = "models:/m/1", "in/t.csv"
    flows = [
        ["train", data, *fit, "--register", "m"],
        ["diagnose", data, "--target", "y"],
        ["drift", data, data],
        ["monitor", model, data],
        ["score", model, data],
        ["update", model, data],
        ["cluster", data],
        ["rules", data],
        ["lifecycle", data, *fit, "--register", "m"],
        [
            "run",
            put(here, "a.yaml", text=f"flow: drift\nsource: {data}\ntarget: {data}") / "a.yaml",
        ],
    ]
    commands = [
        *((words, rng.choice(["out", "out", ".", "in", "results/mine", None])) for words in flows),
        (["predict", model, data], "out/predictions.csv"),
        (["init", data, "--target", "y"], "in/outfold.yaml"),
        *((words, None) for words in (["check", data], ["sync"], ["promote", "m", 1])),
        (["rollback", "m"], None),
    ]
    for words, out in commands:
        scatter()
        done = cli(*words, *(["--out", out] if out else []))
        if done.code == 2 and any(str(here / name) in done.err or name == out for name in mine):
            done = cli(*words, "--out", f"fresh/{words[0]}{Path(out).suffix}")
        assert done.code == 0 or "earlier" in done.err and words[0] == "rollback", done.err
        assert {name: (here / name).read_bytes() for name in mine} == mine, words
    assert len(mine) > 150 and outfold.load(model)
