"""The life cycle against real Prefect and MLflow."""

import errno
import json
import os

import numpy as np
import pandas as pd
import pytest
from flows.orders import Site, champion, client, orders, versions

import outfold


@pytest.fixture
def turn(cli, site):
    def run(**settings):
        done = cli("run", site.config(**settings), "--json")
        assert done.code in (0, 3), done.err
        summary = json.loads(done.out)
        return done.code, summary["lifecycle"]["decision"], summary

    return run


def test_the_first_run_promotes_a_model_of_the_archive_and_the_batch(first):
    decision = first["lifecycle"]
    assert (decision["decision"], decision["reason"]) == ("promoted", "no_champion")
    assert (decision["training_rows"], champion("first")) == (400, 1)
    assert first["answer"]["reply"] == "yes" and "Expect RMSE 0." in first.verdict[3]
    assert outfold.load("models:/first@champion").columns == ("size", "weight", "shop")


def test_late_labels_show_harm_and_lead_to_a_promotion_that_can_be_undone(cli, site, turn, hook):
    batch = orders(200, 2, slope=-1)
    site.put(batch=batch.drop(columns="amount"), labels=orders(5, 0)[["order", "amount"]])
    settings = {"labels": "labels.csv", "window": "200 rows"}
    code, decision, unlabelled = turn(**settings)
    assert (code, decision, unlabelled["drift"]["verdict"]) == (0, "kept", "none")
    code, decision, again = turn(**settings)
    assert (code, decision, "drift" in again) == (0, "skipped", False)

    # By the time that its labels come, the batch has gone to the archive, and another is here.
    site.put(
        archive=pd.concat([orders(300, 0), batch.drop(columns="amount")]),
        batch=orders(100, 3).drop(columns="amount"),
        labels=batch[["order", "amount"]][::-1],
    )
    code, decision, summary = turn(**settings)
    assert (code, decision, champion(site.name)) == (0, "promoted", 2)
    assert client().get_run(unlabelled["run_id"]).data.metrics["realised_score"] > 2

    found = summary["lifecycle"]
    assert (found["training_rows"], found["comparison"]["rows"]) == (140, 60)
    assert found["comparison"]["challenger"] == pytest.approx(0.5, abs=0.15)
    run = client().get_run(summary["run_id"]).data
    assert (run.tags["outfold.decision"], run.tags["outfold.reason"]) == ("promoted", "harmful")
    assert run.metrics["gain_low"] == found["comparison"]["low"] > 1
    assert summary["late_labels"][0]["verdict"] == "harmful"
    assert "neither trained on" in versions(site.name)[2]["outfold.evidence"]

    assert cli("rollback", site.name).code == 0 and champion(site.name) == 1
    assert versions(site.name)[2]["outfold.decision"] == "rolled_back"
    assert turn(**settings)[:2] == (0, "skipped") and champion(site.name) == 1
    assert not hook.calls


def test_a_worse_challenger_is_refused(site, turn):
    site.put(archive=pd.concat([orders(300, 0), orders(100, 1)]), batch=orders(150, 4))
    code, decision, summary = turn(due_after=1e-9, drop="weight")
    found = summary["lifecycle"]
    assert (code, decision, found["reason"], found["new_labels"]) == (0, "refused", "due", 150)
    assert found["comparison"]["high"] < 0
    assert champion(site.name) == 1 and versions(site.name)[2]["outfold.decision"] == "refused"
    # The same labels get no second try.
    assert turn(due_after=1e-9, drop="weight")[:2] == (0, "waiting")
    assert len(versions(site.name)) == 2


def test_harm_without_new_labels_fails_every_time_and_calls_the_webhook(site, turn, hook):
    batch = orders(150, 5).drop(columns="amount")
    site.put(batch=batch.assign(size=batch["size"].mask(np.arange(150) % 5 < 2)))
    for _ in range(2):
        code, decision, summary = turn()
        assert (code, decision, summary["failed_gates"]) == (3, "waiting", ["harmful"])
    assert "not registered" not in hook.calls[0]["message"]
    assert [call["failed_gates"] for call in hook.calls] == [["harmful"]] * 2
    assert hook.calls[1]["run_id"] == summary["run_id"] and len(versions(site.name)) == 1


def test_labels_go_to_the_mended_batch_when_its_rows_came_twice(site, turn):
    batch = orders(100, 8)
    features = batch.drop(columns="amount")
    site.put(batch=features.assign(weight=features["weight"].round(1)))
    first = outfold.monitor(f"models:/{site.name}@champion", site.folder / "batch.csv")
    site.put(batch=features)
    mended = turn()[2]
    site.put(batch=batch[["order", "amount"]])
    assert turn()[:2] == (0, "kept")
    scored = [
        "realised_score" in client().get_run(r["run_id"]).data.metrics for r in (first, mended)
    ]
    assert scored == [False, True]


def test_a_challenger_that_leaks_is_never_registered(site, turn, hook):
    frames = {"archive": orders(300, 0), "batch": orders(150, 6)}
    for name, each in frames.items():
        noise = np.random.default_rng(9).normal(0, 0.005, len(each))
        site.put(**{name: each.assign(tax=0.2 * each["amount"] + noise)})
    code, decision, summary = turn(due_after=1e-9)
    assert (code, decision, summary["failed_gates"]) == (3, "disqualified", ["leak"])
    assert list(versions(site.name)) == [champion(site.name)] == [1]
    assert len(hook.calls) == 1 and "'tax'" in hook.calls[0]["message"]


def test_nothing_is_learnt_from_a_batch_that_breaks_the_contract(site, turn):
    site.put(batch=orders(150, 7).drop(columns="size"))
    code, decision, summary = turn(due_after=1e-9)
    assert (code, decision, summary["failed_gates"]) == (3, "blocked", ["missing_column"])


def test_a_full_disk_leaves_the_registry_alone_or_says_what_changed(cli, site, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    site.put(batch=orders(200, 2, slope=-1))
    config = site.config(window="200 rows", out="out")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        done = cli("run", config)
    assert done.code == 1 and "disk is full" in done.err and list(versions(site.name)) == [1]

    # The disk fills up at the last moment.
    from outfold_tasks.publishing import deliver

    monkeypatch.setattr(
        "outfold_tasks.publishing.deliver",
        lambda results, out: (full if out.name == "out" else deliver)(results, out),
    )
    done = cli("run", config)
    assert (done.code, champion(site.name)) == (1, 2) and "untouched" not in done.err
    assert f"version 2 of {site.name!r} is now the champion" in done.err


def test_sync_adds_no_challenger_that_nothing_compared(cli, site, monkeypatch):
    from outfold.adapters.tracking.store import TrackingError

    def down(*_):
        raise TrackingError("MLflow is down.")

    site.put(batch=orders(150, 4))
    with monkeypatch.context() as patch:
        patch.setattr("outfold.adapters.tracking.runs.log_model", down)
        assert cli("run", site.config(due_after=0)).code == 1
    assert "Logged" in cli("sync").out and list(versions(site.name)) == [1]


def test_the_alias_does_not_move_if_someone_moved_it_meanwhile(site):
    from outfold.adapters.tracking import registry

    before = registry.read_registry(site.name).champion
    for _ in range(2):
        client().create_model_version(site.name, client().get_model_version("first", "1").source)
    assert registry.promote(site.name, 2, before) and not registry.promote(site.name, 3, before)
    assert champion(site.name) == 2


def test_changes_by_hand_say_what_is_wrong(cli, site):
    for words, expected in (
        (("rollback", site.name), "--to"),
        (("rollback", site.name, "--to", 9), "has no model"),
        (("promote", "frist", 1), "Did you mean 'first'?"),
    ):
        done = cli(*words)
        assert done.code == 2 and expected in done.err
    assert champion(site.name) == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"window": "a while"}, "'90 days'"),
        ({"window": "0 rows"}, "'90 days'"),
        ({"window": "3 weeks"}, "needs time"),
        ({"labels": "batch.csv", "id": None}, "needs id"),
        ({"task": "ranking", "group": "shop"}, "no life cycle"),
        ({"register": None}, "'register' is needed"),
    ],
)
def test_bad_settings_are_refused_at_once(cli, tmp_path, settings, expected):
    done = cli("run", Site(tmp_path, "never").config(**settings))
    assert done.code == 2 and expected in done.err


def test_labels_alone_are_not_given_to_the_latest_batch_of_a_panel(cli, site):
    july = orders(100, 11).assign(order=[f"customer-{at}" for at in range(100)])
    august = orders(100, 12).assign(order=july["order"])
    for month in (july, august):
        outfold.monitor(f"models:/{site.name}@champion", month.drop(columns="amount"), fail_on=[])
    site.put(batch=july[["order", "amount"]])
    done = cli("run", site.config(archive=None))
    assert done.code == 2 and "more than one monitored batch" in done.err


def month_of_panel(month, rows=200, slope=2.0):
    customers = [f"customer-{at}" for at in range(rows)]
    return orders(rows, 20 + month, slope).assign(order=customers, month=f"2024-{month:02}-15")


def test_a_composite_key_labels_each_month_of_a_panel(cli, site):
    model, key = f"models:/{site.name}@champion", ["order", "month"]
    july, august = month_of_panel(7, slope=-1), month_of_panel(8)
    runs = [
        outfold.monitor(model, month.drop(columns="amount"), id=key, fail_on=[])["run_id"]
        for month in (july, august)
    ]
    labels = pd.concat([august, july])[[*key, "amount"]]
    outfold.monitor(model, labels.assign(month=pd.to_datetime(labels["month"])), fail_on=[])
    scores = [client().get_run(run).data.metrics["realised_score"] for run in runs]
    assert scores[0] > 2 and scores[1] == pytest.approx(0.5, abs=0.1)


# Each case has months of its own, since all sites share their champion's history.
@pytest.mark.parametrize(("labels_in", "start"), [("archive", 1), ("labels", 4)])
def test_a_panel_is_retrained_on_labels_that_come_a_month_late(site, turn, labels_in, start):
    old, late, new = (month_of_panel(start + at, slope=-1 if at else 2) for at in range(3))
    site.put(archive=old, batch=late.drop(columns="amount"))
    settings = {"id": ["order", "month"], "window": "200 rows"}
    _, decision, unlabelled = turn(**settings)
    assert decision == "kept"

    archived = late if labels_in == "archive" else late.drop(columns="amount")
    site.put(archive=pd.concat([old, archived]), batch=new.drop(columns="amount"))
    site.put(labels=late[["month", "order", "amount"]][::-1])
    code, decision, summary = turn(
        **settings, labels="labels.csv" if labels_in == "labels" else None
    )
    assert (code, decision, summary["lifecycle"]["reason"]) == (0, "promoted", "harmful")
    assert client().get_run(unlabelled["run_id"]).data.metrics["realised_score"] > 2
    assert summary["lifecycle"]["comparison"]["challenger"] == pytest.approx(0.5, abs=0.15)


def test_predictions_carry_every_column_of_a_composite_key(cli, site):
    site.put(batch=month_of_panel(7))
    out, model = site.folder / "predictions.csv", f"models:/{site.name}@champion"
    out.write_text("order,month,prediction\na,b,1\n")
    words = "predict", model, site.folder / "batch.csv", "--out", out
    assert cli(*words, "--id", "order", "--id", "month").code == 0
    assert pd.read_csv(out).iloc[0, :2].to_dict() == {"order": "customer-0", "month": "2024-07-15"}
