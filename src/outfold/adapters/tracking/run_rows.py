"""Runs as rows of the workspace's MLflow database.

MLflow has no call that deletes a run for good, and none that reads and changes several in one
transaction. tests/adapters/test_cleaning.py fails if these tables change.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

FREED_TAG = "outfold.freed"
_DESCRIPTION_TAG = "mlflow.note.content"
_GIVEN = "(select value from json_each(:given))"
_MODELS = f"(select model_id from logged_models where source_run_id in {_GIVEN})"
_INPUTS = f"from inputs where source_id in {_GIVEN} or destination_id in {_GIVEN}"
_DELETIONS = (
    f"""delete from datasets where dataset_uuid in (select source_id {_INPUTS}) and not exists (
        select 1 from inputs where source_type = 'DATASET' and source_id = dataset_uuid
        and destination_id not in {_GIVEN}
    )""",
    f"delete from input_tags where input_uuid in (select input_uuid {_INPUTS})",
    f"delete {_INPUTS}",
    f"delete from logged_models where model_id in {_MODELS}",
    *(
        f"delete from {table} where run_uuid in {_GIVEN}"
        for table in ("metrics", "latest_metrics", "params", "tags", "runs")
    ),
)


@dataclass(frozen=True)
class ModelRow:
    model_id: str
    location: str
    # Seconds since 1970, as all times here.
    created: float
    is_freed: bool


@dataclass
class RunRow:
    run_id: str
    experiment: str
    status: str
    # False once a user has deleted it in MLflow, which only hides it.
    is_active: bool
    location: str
    started: float
    ended: float
    # Late labels log metrics on a run that has ended.
    revised: float = 0
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: set[str] = field(default_factory=set)
    models: list[ModelRow] = field(default_factory=list)


def read_runs(
    link: sqlite3.Connection, tags: Collection[str], params: Collection[str]
) -> dict[str, RunRow]:
    """Every run, the oldest first, with these of its tags and parameters."""
    query = """
        select run_uuid, cast(experiment_id as text), status, lifecycle_stage = 'active',
            artifact_uri, ifnull(start_time, 0) / 1e3, ifnull(end_time, 0) / 1e3
        from runs order by start_time
    """
    runs = {row[0]: RunRow(*row) for row in link.execute(query)}
    for table, keys in (("tags", tags), ("params", params)):
        query = f"select run_uuid, key, value from {table} where key in {_GIVEN}"
        for run_id, key, value in link.execute(query, _given(keys)):
            getattr(runs[run_id], table)[key] = value or ""
    query = "select run_uuid, max(timestamp), json_group_array(key) from latest_metrics group by 1"
    for run_id, latest, names in link.execute(query):
        runs[run_id].revised, runs[run_id].metrics = (latest or 0) / 1e3, set(json.loads(names))
    query = """
        select source_run_id, model_id, artifact_location, creation_timestamp_ms / 1e3,
            model_id in (select model_id from logged_model_tags where tag_key = ?)
        from logged_models
    """
    for run_id, *model in link.execute(query, [FREED_TAG]):
        if run_id in runs:
            runs[run_id].models.append(ModelRow(*model))
    return runs


def registry_texts(link: sqlite3.Connection) -> list[str]:
    """All by which a version or a registered model can name a run or a logged model."""
    live = "from model_versions where current_stage is not 'Deleted_Internal'"
    queries = (
        f"select run_id {live}",
        f"select source {live}",
        f"select storage_location {live}",
        "select value from model_version_tags where (name, version) in "
        f"(select name, version {live})",
        "select value from registered_model_tags",
    )
    return [text for (text,) in link.execute(" union ".join(queries)) if text]


def models_of_others(link: sqlite3.Connection) -> list[str]:
    """The logged models that a run which is not Outfold's has taken as input, or has measured."""
    query = """
        select model_id from (
            select destination_id model_id, source_id run_id from inputs
            where source_type = 'RUN_INPUT'
            union select model_id, run_id from logged_model_metrics
        ) where run_id not in (select run_uuid from tags where key = 'outfold.flow')
    """
    return [model for (model,) in link.execute(query)]


def has_had_version(link: sqlite3.Connection, name: str, number: int, after: float) -> bool:
    """A deleted version keeps its row, but no longer names its run."""
    query = "select 1 from model_versions where name = ? and version = ? and creation_time >= ?"
    return bool(link.execute(query, [name, number, int(after * 1000)]).fetchone())


def mark_run(link: sqlite3.Connection, run_id: str, day: str, notice: str) -> None:
    """The notice comes before the run's description."""
    insert = "insert into tags (key, value, run_uuid) values (?, ?, ?) on conflict (key, run_uuid)"
    if link.execute(f"{insert} do nothing", [FREED_TAG, day, run_id]).rowcount:
        update = "do update set value = substr(excluded.value || char(10, 10) || value, 1, 5000)"
        link.execute(f"{insert} {update}", [_DESCRIPTION_TAG, notice, run_id])


def mark_model(link: sqlite3.Connection, model_id: str, day: str) -> None:
    link.execute(
        "insert or ignore into logged_model_tags (model_id, experiment_id, tag_key, tag_value) "
        "select model_id, experiment_id, ?, ? from logged_models where model_id = ?",
        [FREED_TAG, day, model_id],
    )


def delete_tag(link: sqlite3.Connection, run_id: str, key: str) -> None:
    link.execute("delete from tags where run_uuid = ? and key = ?", [run_id, key])


def delete_runs(link: sqlite3.Connection, run_ids: Iterable[str]) -> None:
    given = _given(run_ids)
    for deletion in _DELETIONS:
        link.execute(deletion, given)


def _given(values: Iterable[str]) -> dict[str, str]:
    return {"given": json.dumps(list(values))}
