"""Changing the champion by hand. Each change is an MLflow run, as a life cycle's own are."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking import registry, runs
from outfold.adapters.tracking.model_uris import open_model
from outfold.adapters.tracking.registry import DECISION_TAG, REPLACED_TAG, Version
from outfold.adapters.tracking.registry_changes import reporting_changes
from outfold.adapters.tracking.store import TrackingError, mlflow_client, shown_uri
from outfold.core.errors import InputError, suggestion, with_notes


def promote(name: str, version: int) -> int:
    """Make a version the champion without a comparison. `rollback` undoes it."""
    champion = _champion(name)
    if champion is None or champion.number != version:
        with _logged("promote", name, champion, version):
            if not registry.promote(name, version, champion):
                raise InputError(f"The champion of {name!r} has just changed. Look, and try again.")
    return version


def rollback(name: str, to: int | None = None) -> int:
    """Bring back the champion that this one replaced, or the version `to`. Returns its number."""
    if (champion := _champion(name)) is None:
        raise InputError(f"{name!r} has no champion to roll back. `outfold promote` names one.")
    earlier = champion.tags.get(REPLACED_TAG, "")
    if to is None and not earlier.isdigit():
        raise InputError(
            f"No champion of {name!r} is on record before version {champion.number}. "
            "Name the version to go back to with --to."
        )
    version = int(earlier) if to is None else to
    if version != champion.number:
        with _logged("rollback", name, champion, version):
            registry.move_alias(name, version, "restored")
            registry.tag_version(name, champion.number, {DECISION_TAG: "rolled_back"})
    return version


def _champion(name: str) -> Version | None:
    with mlflow_client(registry=True) as client:
        if registry.find_model(client, name) is None:
            names = [each.name for each in client.search_registered_models()]
            hint = suggestion(name, names) if names else "Check OUTFOLD_HOME."
            where = shown_uri(registry=True)
            raise InputError(f"MLflow at {where} has no registered model {name!r}. {hint}")
    return registry.read_registry(name).champion


@contextmanager
def _logged(command: str, name: str, before: Version | None, after: int) -> Iterator[None]:
    """The run is opened first, so that a store which cannot record the change prevents it."""
    # Loading the version also proves that it works here, before it is put in charge.
    experiment = open_model(f"models:/{name}/{after}").experiment or name
    params = {"register": name, "from": str(before.number) if before else "none", "to": str(after)}
    tags = {"outfold.flow": command}
    record = RunRecord(experiment, f"{command} to version {after}", time.time(), params, tags)
    runs.open_own_run(record)
    try:
        with reporting_changes():
            yield
            decision = "promoted" if command == "promote" else "rolled_back"
            record.tags |= {DECISION_TAG: decision, "outfold.champion": str(after)}
            runs.log_results(record)
            runs.close_run(record, "FINISHED")
    except Exception as error:
        record.failure = with_notes(str(error), error)
        with suppress(TrackingError):
            runs.close_run(record, "FAILED")
        raise
