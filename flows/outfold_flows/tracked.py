"""What makes a function one of our flows: a Prefect run and an MLflow run that end the same way."""

import getpass
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import PurePath
from typing import Any, TypeVar

from prefect import Flow, flow
from prefect.runtime import flow_run
from prefect.states import Cancelled

from outfold.adapters.failures import plain_errors
from outfold.adapters.prefect.cancellation import (
    CancellationPolling,
    can_return_cancelled,
    note_stop,
)
from outfold.adapters.result import Result
from outfold.adapters.run.current import asked_at, running
from outfold.adapters.run.origin import repeated_run, users_commit
from outfold.adapters.run.progress import watched_by
from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking.model_uris import open_model
from outfold.adapters.tracking.run_metadata import commit_tags
from outfold.core import user_code
from outfold.core.credentials import without_secrets
from outfold.core.distributions import version
from outfold.core.errors import OutfoldError, with_notes
from outfold.core.process import quiet
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.forecasting import SeriesSettings
from outfold.core.settings.runs import RunSettings
from outfold.data.sources.delta_log import without_version
from outfold.report.wording import shorten
from outfold_tasks.retention import cleaning_after
from outfold_tasks.tracking import close_tracking, open_tracking

S = TypeVar("S", bound=RunSettings)

# The experiment's name says these, or they do not change the result.
_NOT_IN_RUN_NAME = frozenset(
    ("data", "source", "target", "model", "query", "out", "experiment", "register", "cores", "dask")
    + ("keep_days", "keep_record_days")
)


def tracked_flow(function: Callable[[S], Result]) -> Flow[[S], Result]:
    name = function.__name__

    @wraps(function)
    def body(settings: S) -> Any:
        user_code.trust(getattr(settings, "trust", ()))
        with (
            quiet(),
            running(name, settings, _new_record(name, settings)) as run,
            cleaning_after(run),
        ):
            try:
                with plain_errors():
                    open_tracking(run)
                    with watched_by(CancellationPolling()):
                        result = function(settings)
                    close_tracking(run, "FINISHED")
                return result
            except Exception as error:
                message = with_notes(f"{type(error).__name__}: {error}", error)
                run.record.failure = without_secrets(message)
                close_tracking(run, "FAILED")
                raise
            except BaseException as stop:
                run.record.failure = note_stop(stop)
                close_tracking(run, "KILLED")
                if not can_return_cancelled(stop):
                    raise
                return Cancelled(message=run.record.failure)

    return flow(name=name, version=version("outfold"), persist_result=False, retries=0)(body)


def _new_record(name: str, settings: RunSettings) -> RunRecord:
    values = settings.model_dump(mode="json")
    params = {
        key: without_secrets(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        )
        for key, value in values.items()
    }
    tags = {
        "outfold.flow": name,
        "outfold.version": version("outfold"),
        "prefect.flow_run_id": str(flow_run.id),
        "mlflow.source.name": f"outfold {name}",
        "mlflow.source.type": "JOB",
        "mlflow.user": _user(),
        **commit_tags(users_commit()),
    }
    if (earlier := repeated_run(name)) and earlier.run_id:
        tags["outfold.repeats"] = earlier.run_id
    return RunRecord(
        settings.experiment or _experiment_name(settings, values),
        _run_name(name, settings),
        asked_at.get() or time.time(),
        params,
        tags,
        register=values.get("register"),
    )


def _run_name(name: str, settings: RunSettings) -> str:
    """What tells the run from the others in its experiment, much as it was typed."""
    given = settings.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    words = [name]
    if not isinstance(settings, TargetSettings | SeriesSettings):
        words += [PurePath(given[key]).name for key in ("source", "target", "data") if key in given]
    for key, value in given.items():
        if key in _NOT_IN_RUN_NAME:
            continue
        shown = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        words += [f"--{key.replace('_', '-')}", PurePath(shown).name or shown]
        if value is True or isinstance(value, dict):
            words.pop()
    return shorten(without_secrets(" ".join(words)), 120)


def _experiment_name(settings: RunSettings, values: dict[str, Any]) -> str:
    """A batch joins the experiment of the model that judges it."""
    with suppress(OutfoldError):  # the flow will meet it again, and record it
        if values.get("model") and (experiment := open_model(values["model"]).experiment):
            return experiment
    source = str(values.get("data") or values.get("source") or "outfold").partition("?")[0]
    table = re.sub(r"(\.[A-Za-z]\w{1,6})+$", "", PurePath(without_version(source)).name)
    table = table or "table"
    if isinstance(settings, TargetSettings | SeriesSettings):
        table += f": {settings.target}"
    return table[:250]


def _user() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # a container's or a service's user may have no name
        return "unknown"
