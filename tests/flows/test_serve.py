"""`outfold serve`, as a process with its own Prefect server, and Prefect's UI in a real browser."""

import json
import re
import signal
from contextlib import suppress

import psutil
import pytest
from flows.orders import Site, champion, client, orders
from flows.processes import PATIENCE, ended, mlflow_run, runs_of, started, until
from programs import chromium, find_chromium

from outfold.adapters import workspace


def trigger_in_browser(origin, deployment, old, new):
    """What an analyst does: open the form for a custom run, change a field, and submit."""
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE * 500)
        page.route(lambda url: not url.startswith(origin), lambda route: route.abort())
        page.goto(f"{origin}/deployments/deployment/{deployment.id}/run")
        page.get_by_text("the rows to predict").wait_for()
        fields = page.locator("input, textarea")
        at = fields.evaluate_all("all => all.map(each => each.value)").index(old)
        fields.nth(at).fill(new)
        with page.expect_response(re.compile("create_flow_run")) as answer:
            page.get_by_role("button", name="Submit").click()
        assert answer.value.ok
        browser.close()


def engines(serve):
    found = []
    for child in psutil.Process(serve.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * ("prefect.engine" in child.cmdline())
    return found


@pytest.mark.long
def test_a_schedule_fires_twice_and_an_analyst_starts_a_run(cli, site, hook):
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.client.schemas.filters import FlowRunFilter

    site.put(batch=orders(150, 30, slope=-1), broken=orders(80, 31).drop(columns="size"))
    nightly = site.config(schedule="* * * * * */3", timezone="Asia/Tokyo", window=150)
    scoring, log = site.folder / "scoring.yaml", site.folder / "serve.log"
    model = f"models:/{site.name}@champion"
    scoring.write_text(json.dumps({"flow": "score", "model": model, "data": "batch.csv"}))

    with started(log, "outfold", "serve", nightly, scoring, "--port", 0) as serve:
        origin = until(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()), serve, log)[0]
        with SyncPrefectClient(f"{origin}/api") as prefect:
            deployment = prefect.read_deployment_by_name(f"lifecycle/{site.name}")
            (schedule,) = deployment.schedules
            assert schedule.schedule.timezone == "Asia/Tokyo"
            until(lambda: len(runs_of(prefect, deployment)) >= 2, serve, log)
            prefect.update_deployment_schedule(deployment.id, schedule.id, active=False)
            waiting = FlowRunFilter(state={"type": {"any_": ["SCHEDULED"]}})
            for overdue in prefect.read_flow_runs(flow_run_filter=waiting):
                prefect.delete_flow_run(overdue.id)
            fired = until(lambda: ended(runs_of(prefect, deployment)), serve, log)[:2]
            assert all(run.auto_scheduled and run.state.is_completed() for run in fired), fired
            decisions = [mlflow_run(client(), run).data.tags["outfold.decision"] for run in fired]
            assert (decisions, champion(site.name)) == (["promoted", "skipped"], 2)
            dropped = FlowRunFilter(state={"type": {"any_": ["CANCELLED"]}})
            passed_over = prefect.read_flow_runs(flow_run_filter=dropped)
            assert any("takes its place" in run.state.message for run in passed_over)

            deployment = prefect.read_deployment_by_name("score/scoring")
            files = [str(site.folder / name) for name in ("batch.csv", "broken.csv")]
            if find_chromium():
                trigger_in_browser(origin, deployment, *files)
            else:
                prefect.create_flow_run_from_deployment(
                    deployment.id, parameters={"data": files[1]}
                )
            (run,) = until(lambda: ended(runs_of(prefect, deployment)), serve, log)
            assert run.state.is_failed() and "missing_column" in run.state.message
            (call,) = hook.calls
            assert (call["deployment"], call["prefect_run_id"]) == ("scoring", str(run.id))

            # A run that is killed cannot speak for itself.
            until(lambda: not engines(serve), serve, log)
            prefect.create_flow_run_from_deployment(deployment.id)
            until(lambda: engines(serve), serve, log)[0].kill()
            assert until(lambda: hook.calls[1:], serve, log)[0]["event"] == "crashed"
        serve.send_signal(signal.SIGINT)
        assert serve.wait(PATIENCE) == 0

    assert "Traceback" not in log.read_text()
    kept = [log, *(file for file in workspace.home().rglob("*") if file.is_file())]
    assert not [file for file in kept if hook.secret.encode() in file.read_bytes()]
    assert cli("rollback", site.name).code == 0 and champion(site.name) == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"schedule": "nightly"}, "not a cron line"),
        ({"schedule": "0 2 * * *", "timezone": "Europe/Berlinn"}, "'Europe/Berlin'"),
        ({"timezone": "UTC"}, "no effect without schedule"),
        ({"name": "a/b"}, "cannot hold"),
        ({"archive": "postgresql://me:hunter2@127.0.0.1/db"}, "holds a password"),
    ],
)
def test_a_bad_config_is_refused_before_any_server_starts(cli, tmp_path, settings, expected):
    done = cli("serve", Site(tmp_path, "never").config(**settings))
    assert done.code == 2 and expected in done.err and "hunter2" not in done.err


def test_two_configs_of_one_name_are_refused(cli, tmp_path):
    config = Site(tmp_path, "never").config()
    assert "Two configs" in cli("serve", config, config).err
