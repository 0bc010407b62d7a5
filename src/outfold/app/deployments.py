"""Configs as Prefect deployments, for `outfold serve` and for a team's work pool alike."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID
from zoneinfo import available_timezones

from outfold.adapters import webhook, workspace
from outfold.adapters.prefect import server as prefect_server
from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError, suggestion
from outfold.core.process import settle_environment
from outfold.core.settings.config import read_config
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.runs import RunSettings
from outfold.data.sources.address import check_source, is_url, refuse_secret

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

_SECRET_NAME = re.compile(rf"(?i)password|token|secret|_key(_id)?$|auth_string|{webhook.VARIABLE}")
_BLOCK = re.compile(r"\{\{ *prefect\.blocks\.[\w.-]+ *\}\}")
# The worker imports Prefect before any of our code can set these.
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false"}


@dataclass(frozen=True)
class Job:
    flow: str
    name: str
    parameters: dict[str, Any]
    crons: tuple[str, ...]
    timezone: str

    def __str__(self) -> str:
        when = f"at {' and '.join(self.crons)} ({self.timezone})" if self.crons else "on request"
        return f"{self.flow}/{self.name}: {when}"

    def deployment(self, pool: str | None = None, **options: Any) -> "RunnerDeployment":
        from prefect.deployments.runner import RunnerDeployment
        from prefect.schedules import Cron
        from prefect.types.entrypoint import EntrypointType

        from outfold_flows.deployed import deployable

        return RunnerDeployment.from_flow(
            deployable(self.flow),
            self.name,
            schedules=[Cron(cron, timezone=self.timezone) for cron in self.crons],
            parameters=self.parameters,
            paused=False,
            tags=["outfold"],
            version_type="prefect:simple",  # type: ignore[arg-type]
            entrypoint_type=EntrypointType.MODULE_PATH,
            work_pool_name=pool,
            **options,
        )


def read_jobs(paths: Sequence[Path]) -> list[Job]:
    """Every config is checked before anything is deployed. Its tables need not exist yet."""
    settle_environment()
    webhook.check_webhook()
    jobs: dict[tuple[str, str], Job] = {}
    for path in paths:
        config = read_config(path)
        try:
            job = _job(config.flow, config.settings, config.schedule, path.stem)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if jobs.setdefault((job.flow, job.name), job) is not job:
            raise InputError(f"{path}: Two configs are called {job.name!r}. Give one a `name:`.")
    return list(jobs.values())


def deploy_to_pool(
    jobs: Sequence[Job], pool: str, queue: str | None, env: Mapping[str, str]
) -> None:
    """To the user's own server. Its workers must have Outfold installed, and see the same paths."""
    from prefect import get_client
    from prefect.exceptions import ObjectNotFound
    from prefect.settings import get_current_settings

    variables = {"env": _workers_environment(env)}
    if not (url := get_current_settings().api.url):
        raise InputError(
            "No Prefect server is named. Set PREFECT_API_URL, or use `outfold serve`, which "
            "starts its own."
        )
    with answering(url), get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            pools = [each.name for each in client.read_work_pools()]
            hint = suggestion(pool, pools) if pools else "`prefect work-pool create` makes one."
            raise InputError(f"Prefect has no work pool {pool!r}. {hint}") from None
        for job in jobs:
            # One run at a time, so that a slow night cannot race the next for its output.
            options = {"work_queue_name": queue, "job_variables": variables, "concurrency_limit": 1}
            job.deployment(pool, **options).apply()


async def drop_backlog(deployment_ids: Sequence[UUID]) -> None:
    """Of a schedule's overdue runs only the latest stays, since all would read the same files."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.client.schemas.sorting import FlowRunSort
    from prefect.states import Cancelled

    overdue = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": deployment_ids},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    async with get_client() as client:
        newest_first, seen = FlowRunSort.EXPECTED_START_TIME_DESC, set()
        for run in await client.read_flow_runs(flow_run_filter=overdue, sort=newest_first):
            if run.auto_scheduled and run.deployment_id in seen:
                skipped: Any = Cancelled(message="A later run of the schedule takes its place.")
                await client.set_flow_run_state(run.id, skipped)
            elif run.auto_scheduled:
                seen.add(run.deployment_id)


@contextmanager
def answering(url: str) -> Iterator[None]:
    from httpx import HTTPError
    from prefect.deployments.runner import DeploymentApplyError

    prefect_server.check_configured()
    try:
        yield
    except (HTTPError, DeploymentApplyError) as error:
        cause = "".join(str(error).splitlines()[:1]).rstrip(".") or type(error).__name__
        raise OutfoldError(without_secrets(f"Prefect at {url} failed: {cause}.")) from None


def _job(flow: str, settings: RunSettings, schedule: Mapping[str, Any], stem: str) -> Job:
    from outfold.adapters.run.preflight import check_task

    check_task(settings)
    for source in (getattr(settings, key) for key in FLOWS[flow].tables):
        if source and is_url(source):
            check_source(source)  # Prefect would show a password to everyone
    for table in getattr(settings, "related", {}).values():
        refuse_secret("related", table.data)
        refuse_secret("query", table.query)
    for key, value in settings:
        refuse_secret(key, value)
    name, given = str(schedule.get("name") or stem), schedule.get("schedule") or []
    if re.search(r"[/%&><]", name):
        raise InputError(f"The name {name!r} cannot hold / % & < or >. Give another `name:`.")
    timezone = str(schedule.get("timezone") or "UTC")
    if timezone not in (zones := available_timezones()):
        hint = suggestion(timezone, zones)
        hint = hint if hint.startswith("Did") else "Use a name such as Europe/Berlin."
        raise InputError(f"There is no time zone {timezone!r}. {hint}")
    crons = tuple(map(str, given if isinstance(given, list) else [given]))
    if "timezone" in schedule and not crons:
        raise InputError("timezone has no effect without schedule.")
    for cron in crons:
        _check_cron(cron)
    parameters = settings.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return Job(flow, name, parameters, crons, timezone)


def _check_cron(cron: str) -> None:
    from prefect.schedules import Cron

    try:
        Cron(cron)
    except ValueError:
        raise InputError(
            f"The schedule {cron!r} is not a cron line. Give minute, hour, day, month and weekday "
            'in quotes: "30 2 * * *" is every night at 02:30.'
        ) from None


def _workers_environment(given: Mapping[str, str]) -> dict[str, str]:
    """A worker runs in a temporary folder, so it must be told where results are to be kept."""
    names = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")
    env = {name: os.environ[name] for name in names if os.environ.get(name)} | dict(given)
    # With a tracking server the workspace holds only caches, so each worker can have its own.
    served = env.get(names[0], "").startswith("http") and "OUTFOLD_HOME" not in os.environ
    env = _NO_TELEMETRY | {"OUTFOLD_HOME": "~/.outfold" if served else str(workspace.home())} | env
    for name, value in env.items():
        is_secret = _SECRET_NAME.search(name) or without_secrets(value) != value
        if is_secret and not _BLOCK.fullmatch(value):
            raise InputError(
                f"{name} holds a secret, which Prefect would show to everyone. Keep it in the "
                "workers' own environment (a password as MLFLOW_TRACKING_PASSWORD or PGPASSWORD), "
                f"or give --env '{name}={{{{ prefect.blocks.secret.NAME }}}}'."
            )
    return env
