"""The champion of a registered model. All that a life cycle remembers is kept here, as tags."""

import json
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking.registry_changes import note_change
from outfold.adapters.tracking.store import (
    TrackingError,
    UnusableStoreError,
    all_pages,
    has_registry_server,
    is_absent,
    mlflow_client,
    registry_uri,
)
from outfold.core import storage

# isort: split
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

ALIAS = "champion"
# What a run calls its logged model.
MODEL_NAME = "model"
# Artifacts of a version's training run: what it learnt from, and all that had labels by then.
TRAINING_ROWS, TRIED_ROWS = "training-rows.zip", "tried-rows.zip"
# Tags of a version.
DECISION_TAG, REPLACED_TAG, LEARNT_TAG = "outfold.decision", "outfold.replaced", "outfold.batch"
# Tags of the registered model.
_HANDLED_TAG, _ATTEMPT_TAG = "outfold.handled", "outfold.last_challenger"
# As many as fit in a tag.
_MAX_HANDLED = 280


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str | None
    # Seconds since 1970.
    created: float
    tags: Mapping[str, str]

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


@dataclass(frozen=True)
class Attempt:
    """The latest challenger, whether or not it won."""

    run_id: str
    made: float
    # A digest of the settings that it was trained with.
    settings: str


@dataclass(frozen=True)
class RegistryState:
    name: str
    champion: Version | None = None
    attempt: Attempt | None = None
    # Digests of the inputs that have been dealt with, the latest last.
    handled: tuple[str, ...] = ()

    def is_due(self, days: float | None) -> bool:
        times = (self.champion and self.champion.created, self.attempt and self.attempt.made)
        return days is not None and time.time() - max(t or 0 for t in times) >= days * 86_400


def read_registry(name: str) -> RegistryState:
    with mlflow_client(registry=True) as client:
        if (model := find_model(client, name)) is None:
            return RegistryState(name)
        number = model.aliases.get(ALIAS)
        champion = None if number is None else find_version(client, name, number)
    attempt = model.tags.get(_ATTEMPT_TAG)
    handled = tuple(model.tags.get(_HANDLED_TAG, "").split())
    return RegistryState(
        name, champion, Attempt(**json.loads(attempt)) if attempt else None, handled
    )


def read_versions(name: str) -> list[Version]:
    """Every version, the oldest first."""
    # A search cannot escape a quote, so a wildcard stands for all but letters and digits.
    pattern = "".join(each if each.isalnum() else "_" for each in name)
    with mlflow_client(registry=True) as client:
        found = all_pages(client.search_model_versions, f"name LIKE '{pattern}'")
        return sorted((_version(v) for v in found if v.name == name), key=lambda v: v.number)


def version_of(record: RunRecord) -> str | None:
    """The version that the run has already. A request can succeed though its answer is lost."""
    if not (record.register and record.run_id):
        return None
    with mlflow_client(registry=True) as client:
        found = all_pages(client.search_model_versions, f"run_id = '{record.run_id}'")
        return next((str(each.version) for each in found if each.name == record.register), None)


def add_version(record: RunRecord) -> str:
    """Register the run's logged model, once however often this is called."""
    assert record.register and record.model_id
    name, model_id = record.register, None
    if number := version_of(record):
        return number
    if has_registry_server():
        # That server would look for the model and its files in its own tracking store.
        source = f"runs:/{record.run_id}/{MODEL_NAME}"
    else:
        # Given the model's URI, MLflow would look it up in the process-wide store, not in ours.
        with mlflow_client() as client:
            model_id = record.model_id
            source = client.get_logged_model(model_id).artifact_location
    with mlflow_client(registry=True) as client:
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    description = record.tags.get("mlflow.note.content")
    with _changing(f"{name!r} has a new version") as client:
        version = client.create_model_version(
            name, source, record.run_id, description=description, model_id=model_id
        )
    note_change(f"version {version.version} of {name!r} was added")
    return str(version.version)


def mark_handled(state: RegistryState, key: str) -> None:
    keys = [*(each for each in state.handled if each != key), key][-_MAX_HANDLED:]
    with mlflow_client(registry=True) as client:
        client.set_registered_model_tag(state.name, _HANDLED_TAG, " ".join(keys))


def note_attempt(name: str, attempt: Attempt, rows: object) -> None:
    with mlflow_client() as client, tempfile.TemporaryDirectory() as place:
        storage.dump(rows, Path(place) / TRIED_ROWS)
        client.log_artifact(attempt.run_id, str(Path(place) / TRIED_ROWS))
    with mlflow_client(registry=True) as client:
        client.set_registered_model_tag(name, _ATTEMPT_TAG, json.dumps(asdict(attempt)))


def read_rows(run_id: str | None, artifact: str) -> Any:
    """None if the run did not keep them, or is gone."""
    with mlflow_client() as client, tempfile.TemporaryDirectory() as place:
        try:
            if not run_id or artifact not in {each.path for each in client.list_artifacts(run_id)}:
                return None
        except MlflowException as error:
            if not is_absent(error):
                raise
            return None
        return storage.load(Path(client.download_artifacts(run_id, artifact, place)))


def tag_version(name: str, number: int, tags: Mapping[str, str]) -> None:
    with mlflow_client(registry=True) as client:
        for key, value in tags.items():
            client.set_model_version_tag(name, str(number), key, value)


def promote(name: str, number: int, expected: Version | None) -> bool:
    """Move the alias, unless someone has moved it from `expected` meanwhile."""
    now = read_registry(name).champion
    if (now and now.number) != (expected and expected.number):
        return False
    tag_version(name, number, {REPLACED_TAG: str(now.number) if now else "none"})
    move_alias(name, number, "promoted")
    return True


def move_alias(name: str, number: int, decision: str) -> None:
    change = f"version {number} of {name!r} is now the champion"
    with _changing(change) as client:
        client.set_registered_model_alias(name, ALIAS, str(number))
    note_change(change)
    tag_version(name, number, {DECISION_TAG: decision})


def find_model(client: MlflowClient, name: str) -> RegisteredModel | None:
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if not is_absent(error):
            raise
        return None


def find_version(client: MlflowClient, name: str, number: int | str) -> Version:
    return _version(client.get_model_version(name, str(number)))


@contextmanager
def _changing(change: str) -> Iterator[MlflowClient]:
    """A server may carry out a request and fail before it has answered."""
    sent = False
    try:
        with mlflow_client(registry=True) as client:
            sent = registry_uri().startswith("http")
            yield client
    except TrackingError as error:
        if not sent or isinstance(error, UnusableStoreError):
            raise
        raise TrackingError(f"{error} It may be that {change} all the same.") from None


def _version(found: ModelVersion) -> Version:
    created = found.creation_timestamp / 1000
    return Version(found.name, int(found.version), found.run_id, created, found.tags)
