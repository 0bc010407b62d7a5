"""Everything that relies on what MLflow does not document, because it has no public call for it.

Each use has a test in tests/adapters/test_mlflow_internals.py that fails when MLflow changes it.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

# The columns in which MLflow stores absolute paths.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# An experiment that the user made for other work may keep its files anywhere.
_EARLIER_PLACES = """
    select distinct artifact_location from experiments e
    where artifact_location like 'file:%/artifacts' and artifact_location != ? and exists (
        select 1 from runs r join tags t on t.run_uuid = r.run_uuid
        where r.experiment_id = e.experiment_id and t.key = 'outfold.flow'
    )
"""

_VIEW = "outfold"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"
START_PAGE = "/start"
# Until the browser says otherwise, the UI keeps going back to its view for language models, and
# opens an assistant over a quarter of the page. Nor can a saved view be an experiment's default,
# so the browser is given its columns. A choice that the user has made stays.
_START_HTML = """<!doctype html><title>Outfold</title><script type="module">
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
try {
  const found = await fetch("/ajax-api/2.0/mlflow/experiments/search?max_results=1000");
  for (const {experiment_id: id, tags = []} of (await found.json()).experiments) {
    const view = tags.find(tag => tag.key === "VIEW_TAG");
    const key = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
    if (view) localStorage[key] ??= JSON.parse(view.value).state;
  }
} finally {
  location.replace("/" + location.hash);
}
</script>""".replace("VIEW_TAG", _VIEW_TAG)


@cache
def relocate_artifacts(database: Path, artifacts: Path) -> None:
    """Point the stored paths at a workspace that was moved or copied."""
    if not artifacts.is_dir():  # the files were left where they are
        return
    here = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as link, link:
        for (old,) in link.execute(_EARLIER_PLACES, [here]).fetchall():
            for table, column in PATH_COLUMNS:
                link.execute(
                    f"update {table} set {column} = :here || substr({column}, length(:old) + 1) "
                    f"where instr({column} || '/', :old || '/') = 1",
                    {"here": here, "old": old},
                )


def server_version(uri: str, seconds: int) -> str:
    """One request, with the client's own login and TLS settings. Empty if the server won't say."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    login = get_default_host_creds(uri)
    answer = http_request(login, "/version", "GET", max_retries=0, retry_codes=(), timeout=seconds)
    return answer.text.strip() if answer.ok else ""


def experiment_tags(widths: Mapping[str, int]) -> dict[str, str]:
    """A saved view of these columns. By default the list of runs shows no metric and no tag."""
    state = {"selectedColumns": list(widths), "columnOrder": list(widths), "columnWidths": widths}
    view = {"name": "Outfold", "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    return {"mlflow.experimentKind": "custom_model_development", _VIEW_TAG: json.dumps(view)}


def table_tags(files: Iterable[str]) -> dict[str, str]:
    """By this the UI shows JSON artifacts as tables. `log_table` sets it too, but appends rows."""
    return {"mlflow.loggedArtifacts": json.dumps([{"path": at, "type": "table"} for at in files])}


def page_of(experiment: Any = None) -> str:
    """The fragment of the UI's list of an experiment's runs, or of all the experiments."""
    # Unless told, the UI opens in its view for language models, which lists no runs.
    query = "?workflowType=machine_learning"
    if experiment is None:
        return f"#/experiments{query}"
    view = f"&viewStateShareKey={_VIEW}" if _VIEW_TAG in experiment.tags else ""
    return f"#/experiments/{experiment.experiment_id}/runs{query}{view}"


def run_page(experiment_id: str | None, run_id: str | None) -> str:
    return f"/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"


def server_environment(store: str, artifacts: str) -> dict[str, str]:
    """What `mlflow server` hands to its worker processes."""
    from mlflow.server import constants

    return {constants.BACKEND_STORE_URI_ENV_VAR: store, constants.ARTIFACT_ROOT_ENV_VAR: artifacts}


def server_app() -> Any:
    from mlflow.server import app as pages
    from mlflow.server.fastapi_app import app

    pages.add_url_rule(START_PAGE, "start", lambda: _START_HTML)
    return app
