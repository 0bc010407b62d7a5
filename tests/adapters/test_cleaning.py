"""`outfold clean` and a job's retention, each on its own copy of one workspace of real runs."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.adapters import workspace
from outfold.adapters.cleaning import runs as cleaning_runs
from outfold.adapters.prefect import server as prefect_server
from outfold.adapters.run.current import running
from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking import forecasts, store
from outfold.adapters.tracking.history import read_history
from outfold.core.errors import InputError
from outfold.core.libraries import load_prefect
from outfold.core.settings.runs import RunSettings

EVERYTHING = {"keep_days": 0, "keep_record_days": 0}
QUICK = {"models": "linear", "folds": 2, "cores": 1, "drop": "id"}


def rows(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=120)
    ids = [f"{seed}-{row}" for row in range(120)]
    return pd.DataFrame({"id": ids, "x": x, "y": 2 * x + random.normal(size=120)})


@contextmanager
def working_in(home):
    """The session's Prefect server records the runs, which spares starting another."""
    load_prefect()
    from prefect.settings import PREFECT_API_URL, temporary_settings

    url = prefect_server.own_server().url
    with pytest.MonkeyPatch.context() as patch, temporary_settings({PREFECT_API_URL: url}):
        patch.setattr(prefect_server, "start_early", lambda: None)
        patch.setenv("OUTFOLD_HOME", str(home))
        yield


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    place = tmp_path_factory.mktemp("cleaning")
    with working_in(place / "home"):
        runs = SimpleNamespace(place=place)
        runs.plain = outfold.train(rows(0), "y", out=place / "home/results/mine", **QUICK)
        runs.registered = outfold.train(rows(1), "y", register="r", **QUICK)
        batches = rows(2), rows(3), rows(4).assign(y=[*rows(4)["y"][:60], *[None] * 60])
        runs.first, runs.second, runs.waiting = (
            outfold.monitor("models:/r/1", batch, id="id", fail_on=[]) for batch in batches
        )
    return runs


@pytest.fixture
def home(made, tmp_path):
    shutil.copytree(made.place / "home", tmp_path / "home")
    with working_in(tmp_path / "home"):
        store.tracking_uri()
        # MLflow remembers where a run's files are, and every copy has the same runs.
        from mlflow.tracking._tracking_service import utils

        utils._artifact_repos_cache.clear()
        yield tmp_path / "home"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def artifacts(home, result):
    return set(files(home / "artifacts" / result["run_id"] / "artifacts"))


def sql(database, query, *values):
    with closing(sqlite3.connect(database)) as link, link:
        return link.execute(query, values).fetchall()


def history(made):
    batches = read_history(made.registered["run_id"]).batches
    return [(b.number, b.key, b.started, b.verdict, b.metrics, b.measurement) for b in batches]


def test_without_a_period_only_what_can_be_made_again_goes(home, cli):
    before = files(home)
    killed = f"runs/{'b' * 32}-{10**18}"
    for name in (f"fits/{'a' * 40}/{'a' * 64}", f"{killed}/predictions-0", f"{killed}/notes.txt"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(b"12345")
    freed = json.loads(cli("clean", "--json").out)["freed"]
    assert freed["fits"] == freed["leftovers"] == {"count": 1, "bytes": 5}
    after = files(home)
    assert before.keys() <= after.keys()
    assert {name for name in after.keys() - before.keys() if "locks/" not in name} == {
        f"{killed}/notes.txt"
    }


def test_a_dry_run_changes_nothing_and_foretells_the_real_one(home, cli):
    before = files(home)
    planned = outfold.clean(dry_run=True, **EVERYTHING).summary
    assert files(home) == before
    assert "Would free" in cli("clean", "--keep-days", 0, "--dry-run").out
    done = outfold.clean(**EVERYTHING).summary
    for kind in ("artifacts", "results", "records"):
        assert planned["freed"][kind] == done["freed"][kind] and done["freed"][kind]["count"]
    gone = sum(len(before[name]) for name in before.keys() - files(home).keys())
    assert gone == done["freed"]["artifacts"]["bytes"] + done["freed"]["results"]["bytes"]
    assert not outfold.clean(**EVERYTHING).bytes


def test_runs_within_the_period_stay(home):
    before = files(home / "artifacts"), files(home / "results")
    outfold.clean(keep_days=1, keep_record_days=1)
    assert (files(home / "artifacts"), files(home / "results")) == before


def test_a_freed_run_says_so_and_so_does_its_model(home, made):
    whole, out = artifacts(home, made.registered), files(home / "results/mine")
    outfold.clean(keep_days=0)
    assert not artifacts(home, made.plain) and artifacts(home, made.registered) == whole
    assert files(home / "results/mine") == out
    data = store.connect().get_run(made.plain["run_id"]).data
    assert "freed this run's files" in data.tags["mlflow.note.content"] and data.metrics["score"]
    for uri in (made.plain["model_uri"], f"runs:/{made.plain['run_id']}/model"):
        with pytest.raises(InputError, match="`outfold clean` freed the files"):
            outfold.load(uri)
    assert outfold.predict("models:/r/1", rows(9)).equals(made.registered.predict(rows(9)))
    assert artifacts(made.place / "home", made.plain), "the original of a copied workspace"


def test_history_and_pending_labels_outlive_the_records(home, made):
    before = history(made)
    assert outfold.clean(**EVERYTHING).kept == {"registered": 1, "labels": 1, "corrections": 1}
    database = home / "mlflow/mlflow.db"
    with closing(sqlite3.connect(database)) as link:
        dump = "".join(link.iterdump())
    assert made.first["run_id"] not in dump and made.plain["run_id"] not in dump
    assert made.plain["model_uri"].removeprefix("models:/") not in dump
    assert not sql(database, "pragma foreign_key_check")
    assert history(made) == before and len(before) == 3
    assert artifacts(home, made.waiting) == {"predictions.zip"}

    outfold.monitor("models:/r/1", rows(4)[["id", "y"]], fail_on=[])
    assert history(made)[2][4]["labelled_rows"] == 120
    outfold.clean(**EVERYTHING)
    assert not artifacts(home, made.second)
    outfold.monitor("models:/r/1", rows(2), id="id", fail_on=[])
    assert [entry[:3] for entry in history(made)] == [entry[:3] for entry in before]


def test_the_run_that_decided_on_a_version_stays_but_is_not_read_for_labels(home, made):
    store.connect().set_model_version_tag("r", "1", "outfold.decided_in_run", made.first["run_id"])
    whole = artifacts(home, made.first)
    outfold.clean(**EVERYTHING)
    assert artifacts(home, made.first) == whole
    batches = read_history(made.registered["run_id"]).batches
    assert [batch.id_columns for batch in batches] == [(), ("id",), ("id",)]


def test_others_runs_files_and_links_stay(home, made, tmp_path):
    client, run_id = store.connect(), made.plain["run_id"]
    theirs = client.create_run(client.get_run(run_id).info.experiment_id).info.run_id
    client.log_text(theirs, "theirs", "report.html")
    client.set_terminated(theirs)
    client.log_text(run_id, "mine", "notes.json")
    folder = home / "artifacts" / run_id / "artifacts"
    (tmp_path / "old.json").write_text("mine")
    os.utime(tmp_path / "old.json", (0, 0))
    client.log_artifact(run_id, tmp_path / "old.json")
    moved = shutil.move(home / "artifacts/models", tmp_path / "models")
    (home / "artifacts/models").symlink_to(moved)
    (folder / "linked").symlink_to(moved)
    client.set_tag(made.first["run_id"], "outfold.keep", "yes")
    before = files(moved), artifacts(home, made.first)
    outfold.clean(**EVERYTHING)
    assert (files(moved), artifacts(home, made.first)) == before
    assert {path.name for path in folder.iterdir()} == {"notes.json", "old.json", "linked"}
    assert client.get_run(run_id) and client.list_artifacts(theirs)


def test_a_model_that_a_users_run_has_measured_stays(home, made):
    client, uri = store.connect(), made.plain["model_uri"]
    theirs = client.create_run("0").info.run_id
    client.log_metric(theirs, "profit", 1, model_id=uri.removeprefix("models:/"))
    assert outfold.clean(**EVERYTHING).kept["used"] == 1 and outfold.load(uri)


def test_a_store_that_the_user_named_is_left_alone(home, monkeypatch):
    before = files(home / "artifacts"), files(home / "mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri())
    assert "was left alone" in str(outfold.clean(**EVERYTHING))
    assert (files(home / "artifacts"), files(home / "mlflow")) == before


def test_what_a_flow_in_progress_may_read_stays(home, made):
    fit = home / "fits" / ("a" * 40) / ("a" * 64)
    fit.parent.mkdir()
    fit.write_bytes(b"fit")
    params, tags = {"model": made.plain["model_uri"]}, {"outfold.flow": "monitor"}
    with running("monitor", RunSettings(), RunRecord("e", "n", time.time(), params, tags)) as run:
        kept = outfold.clean(**EVERYTHING).kept
        assert (run.folder / "record.json").exists()
    assert kept == {"registered": 1, "used": 1, "running": 3} and fit.exists()
    assert outfold.load(made.plain["model_uri"])
    assert "predictions.zip" in artifacts(home, made.first)


def test_an_interrupted_cleaning_is_finished_by_the_next(home, made, monkeypatch):
    def interrupted(paths, root):
        next(path for path in paths if path.name == "model.zip").unlink()
        raise KeyboardInterrupt

    before = history(made)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cleaning_runs, "remove_files", interrupted)
        outfold.clean(**EVERYTHING)
    with pytest.raises(InputError, match="freed the files"):
        outfold.load(made.plain["model_uri"])
    outfold.clean()
    assert not artifacts(home, made.plain) and not artifacts(home, made.first)
    assert len(list((home / "artifacts/models").iterdir())) == 1 and history(made) == before


def test_forecasts_stay_while_a_later_run_would_score_them(home, monkeypatch):
    monkeypatch.setattr(forecasts, "MAX_RUNS", 2)
    client, ids = store.connect(), []
    tags = {"outfold.flow": "forecast", forecasts.QUESTION_TAG: "q"}
    experiment = client.search_experiments()[0].experiment_id
    for _ in range(3):
        ids.append(client.create_run(experiment, tags=tags).info.run_id)
        for name in (forecasts.STORED, "report.html"):
            client.log_text(ids[-1], "text", name)
        client.set_terminated(ids[-1])
    outfold.clean(**EVERYTHING)
    left = [artifacts(home, {"run_id": each}) for each in ids]
    assert left == [set(), {forecasts.STORED}, {forecasts.STORED}]


def test_a_job_frees_only_runs_that_have_a_period_and_by_the_longer_one(home, made):
    def night(days):
        return outfold.drift(rows(0), rows(1), drop="id", keep_days=days)

    short, long = night(2), night(30)
    ten_days = 10 * 86_400
    for query in (
        "update runs set start_time = start_time - ?1, end_time = end_time - ?1",
        "update latest_metrics set timestamp = timestamp - ?1",
    ):
        sql(home / "mlflow/mlflow.db", query, 1000 * ten_days)
    for path in (*home.glob("artifacts/**/*"), *home.glob("results/**/*")):
        os.utime(path, (0, path.stat().st_mtime - ten_days))
    latest = night(2)
    assert not artifacts(home, short) and not short.folder.exists()
    assert all(artifacts(home, each) for each in (long, latest, made.plain, made.first))
    assert long.report.exists() and (home / "results" / made.first.folder.name).exists()


def test_prefects_history_goes_with_its_logs_and_events_but_not_anothers(made, tmp_path):
    prefect_server.own_server().url  # noqa: B018
    source, place = workspace.database_path("prefect"), tmp_path / "prefect"
    with working_in(tmp_path):
        database = workspace.database_path("prefect")
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(database)) as new:
            old.backup(new)
        shutil.copy(source.with_name("version"), place)
        ours, theirs = made.plain["prefect_run_id"], made.registered["prefect_run_id"]
        sql(database, "update flow_run set parameters = '{}' where id = ?", theirs)
        for run in (ours, theirs):
            event = "insert into events (id, occurred, event, resource_id, resource, related, "
            event += "related_resource_ids, payload, received, recorded) "
            sql(database, f"{event} values (?1, ?2, 'e', '', '', '', '', '', ?2, ?2)", run, "2020-")
            about = "insert into event_resources (event_id, resource_id, occurred, resource_role, "
            about += "resource) values (?1, 'prefect.flow-run.' || ?1, '2020-', '', '')"
            sql(database, about, run)

        def count(run):
            tables = {"flow_run": "id", "events": "id", "event_resources": "event_id"}
            tables |= dict.fromkeys(("flow_run_state", "log"), "flow_run_id")
            query = "select count(*) from {} where {} = ?"
            return [sql(database, query.format(*pair), run)[0][0] for pair in tables.items()]

        before, size = count(theirs), database.stat().st_size
        assert all(before) and all(count(ours))
        outfold.clean(keep_days=0)
        assert count(theirs) == before and not any(count(ours))
        assert not sql(database, "pragma foreign_key_check") and database.stat().st_size < size


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "There is no workspace"),
        ("--keep-days -1", "keep_days"),
        ("--keep-days 9 --keep-record-days 3", "at most 3"),
    ],
)
def test_bad_input_is_refused_and_makes_no_workspace(cli, tmp_path, monkeypatch, flags, words):
    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path / "home"))
    done = cli("clean", *flags.split())
    assert done.code == 2 and words in done.err and not list(tmp_path.iterdir())
