"""Telling MLflow about a run. Each step may be repeated, so an interrupted log can be resumed."""

import json
import math
import os
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any
from urllib.parse import quote

from outfold.adapters import links
from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking.experiments import experiment_id
from outfold.adapters.tracking.internals import run_page
from outfold.adapters.tracking.registry import MODEL_NAME
from outfold.adapters.tracking.run_comparison import GROUP_TAG, update_comparison
from outfold.adapters.tracking.store import (
    ForbiddenError,
    has_registry_server,
    is_absent,
    mlflow_client,
    shown_uri,
    tracking_uri,
)

# isort: split
from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException

from outfold.adapters.tracking.pyfunc import write_flavor

# Within MLflow's own limits, in characters.
_LONGEST_PARAM, _LONGEST_TAG = 6000, 5000
DESCRIPTION_TAG = "mlflow.note.content"
_READ_ON = (
    "\n\nUnder Artifacts, `report.html` has the details. To repeat the run, download "
    "`config.json` and give it to `outfold run`."
)


def open_run(record: RunRecord) -> None:
    with mlflow_client() as client:
        began = int(record.started * 1000)
        experiment = experiment_id(client, record.experiment)
        run_id = client.create_run(experiment, began, _tags(record), record.name).info.run_id
        record.experiment_id, record.run_id, record.tracking_uri = experiment, run_id, shown_uri()
        params = [
            entities.Param(key, value[:_LONGEST_PARAM]) for key, value in record.params.items()
        ]
        client.log_batch(run_id, params=params, synchronous=True)


def open_own_run(record: RunRecord) -> None:
    """In an experiment of the user's own, if the default one is a colleague's and read-only."""
    try:
        open_run(record)
    except ForbiddenError:
        login = os.environ.get("MLFLOW_TRACKING_USERNAME") or record.tags.get("mlflow.user", "own")
        record.experiment += f" ({login})"
        open_run(record)


def run_url(record: RunRecord) -> str:
    """Its page on the user's server, or else under `outfold ui`."""
    uri = tracking_uri()
    ui = links.without_login(uri) if uri.startswith("http") else links.workspace_ui("mlflow")
    return ui + run_page(record.experiment_id, record.run_id)


def is_open(record: RunRecord) -> bool:
    """Whether the store that is in use has the run. Someone may have deleted it meanwhile."""
    if record.run_id is None or record.tracking_uri != shown_uri():
        return False
    with mlflow_client() as client:
        try:
            return client.get_run(record.run_id).info.lifecycle_stage == "active"
        except MlflowException as error:
            if not is_absent(error):
                raise
            return False


def log_model(record: RunRecord, folder: Path) -> None:
    """Log the model folder as a pyfunc model."""
    assert record.run_id
    with mlflow_client() as client:
        if record.model_id is None:
            experiment = client.get_run(record.run_id).info.experiment_id
            model_id = client.create_logged_model(experiment, MODEL_NAME, record.run_id).model_id
            write_flavor(folder, record.run_id, record.experiment, model_id)
            client.log_model_artifacts(model_id, str(folder))
            client.finalize_logged_model(model_id, "READY")
            client.log_outputs(record.run_id, [entities.LoggedModelOutput(model_id, 0)])
            record.model_id = model_id
        if record.register and has_registry_server():
            # Its version will name the run, and MLflow's loader then needs the files there.
            client.log_artifacts(record.run_id, str(folder), MODEL_NAME)


def log_results(record: RunRecord, *folders: Path) -> None:
    """The metrics, tags, datasets and candidates, and the files that the folders hold."""
    assert record.run_id
    with mlflow_client() as client:
        log_values(client, record.run_id, record.metrics, _tags(record), record.model_id)
        if record.datasets:
            client.log_inputs(record.run_id, [_dataset(each) for each in record.datasets])
        for entry in (entry for folder in folders for entry in sorted(folder.iterdir())):
            if entry.is_file():
                client.log_artifact(record.run_id, str(entry))
            elif not (entry / "MLmodel").exists():
                client.log_artifacts(record.run_id, str(entry), entry.name)
        parent = client.get_run(record.run_id).info
        _log_candidates(client, record, parent)
    if group := record.tags.get(GROUP_TAG):
        update_comparison(parent.experiment_id, group)


def log_file(record: RunRecord, file: Path) -> None:
    assert record.run_id
    with mlflow_client() as client:
        client.log_artifact(record.run_id, str(file))


def log_values(
    client: MlflowClient,
    run_id: str,
    metrics: Mapping[str, float | None],
    tags: Mapping[str, str],
    model_id: str | None = None,
) -> None:
    now = int(time.time() * 1000)
    finite = [
        entities.Metric(key, value, now, 0, model_id=model_id)
        for key, value in metrics.items()
        if value is not None and math.isfinite(value)
    ]
    labels = [entities.RunTag(key, value) for key, value in tags.items()]
    # MLflow credits metrics to the active model of the calling thread, which would be the user's.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(
            copy_context().run,
            lambda: client.log_batch(run_id, finite, tags=labels, synchronous=True),
        ).result()


def close_run(record: RunRecord, status: str) -> None:
    assert record.run_id
    with mlflow_client() as client:
        if record.failure:
            tags = {"outfold.failure": record.failure[:_LONGEST_TAG]}
            if DESCRIPTION_TAG not in record.tags:
                tags[DESCRIPTION_TAG] = _followed_by(as_markdown([record.failure]), _link(record))
            log_values(client, record.run_id, {}, tags)
        client.set_terminated(record.run_id, status)


def as_markdown(paragraphs: list[str]) -> str:
    """MLflow shows a description as Markdown, where the user's text must stay text."""
    escaped = (
        "".join(f"&#{ord(c)};" if c in "\\`*_[]<>&#|~" else c for c in p) for p in paragraphs
    )
    return "\n\n".join(escaped)[:_LONGEST_TAG]


def revised_description(before: str, text: str) -> str:
    """A run's description with a new verdict. Its links stay."""
    return _followed_by(text, _READ_ON + before.partition(_READ_ON)[2])


def _followed_by(text: str, ending: str) -> str:
    return (text[: _LONGEST_TAG - len(ending)] + ending).strip()


def _link(record: RunRecord) -> str:
    link = record.flow_run_link
    return f"\n\n[This run in Prefect]({quote(link, safe=':/[]%')})" if link else ""


def _log_candidates(client: MlflowClient, record: RunRecord, parent: entities.RunInfo) -> None:
    """As child runs, with the parent's metric names, so that MLflow's own views compare them."""
    while record.candidates:
        name, metrics = record.candidates[-1]["name"], record.candidates[-1]["metrics"]
        tags = {"mlflow.parentRunId": parent.run_id, "outfold.candidate": name}
        # Lists show the newest run first, and that should be the parent.
        began = parent.start_time - len(record.candidates)
        child = client.create_run(parent.experiment_id, began, tags, name).info.run_id
        log_values(client, child, metrics, {})
        client.set_terminated(child, end_time=began + int(1000 * (metrics.get("seconds") or 0)))
        record.candidates.pop()


def _tags(record: RunRecord) -> dict[str, str]:
    tags = {key: value[:_LONGEST_TAG] for key, value in record.tags.items()}
    text = tags.get(DESCRIPTION_TAG, "")
    if description := _followed_by(text, _READ_ON * bool(text) + _link(record)):
        tags[DESCRIPTION_TAG] = description
    return tags


def _dataset(table: Mapping[str, Any]) -> entities.DatasetInput:
    schema = json.dumps({"mlflow_colspec": table["columns"]})
    dataset = entities.Dataset(
        name=table["name"][:500],
        digest=table["fingerprint"][:32],
        source_type="s3" if table["source"].startswith("s3://") else "local",
        source=json.dumps({"uri": table["source"]}),
        schema=schema if len(schema) < 65_000 else None,
        profile=json.dumps({"num_rows": table["rows"]}),
    )
    context = entities.InputTag("mlflow.data.context", table["context"])
    # An experiment keeps only the first source of the same rows, so each run also has its own.
    source = entities.InputTag("outfold.source", table["source"][-500:])
    return entities.DatasetInput(dataset, [context, source])
