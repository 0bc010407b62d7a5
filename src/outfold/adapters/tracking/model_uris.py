"""Finding a model by its folder or by an MLflow URI. Only a URI costs the import of MLflow."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from outfold.adapters.tracking.run_rows import FREED_TAG
from outfold.core.errors import InputError
from outfold.core.stores import Place, StorePath, StoreUnreachable, place_of
from outfold.serving.folder import ARCHIVE, CONTRACT, MANIFEST, RUN, check_model_folder, read_model
from outfold.serving.model import Model

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion


def is_uri(source: str | Place) -> bool:
    return str(source).startswith(("models:/", "runs:/"))


def open_model(source: str | Place) -> Model:
    if not is_uri(source):
        folder = place_of(source)
        return read_model(folder) if isinstance(folder, Path) else _read_from_store(folder)
    with tempfile.TemporaryDirectory() as place:
        return read_model(_download(str(source), place))


def _read_from_store(folder: StorePath) -> Model:
    folder = check_model_folder(folder)
    files = [folder / name for name in (MANIFEST, ARCHIVE, CONTRACT, RUN)]
    before = [file.info() for file in files]
    with tempfile.TemporaryDirectory() as place:
        for file in files:
            with suppress(FileNotFoundError):  # reading the copy names what is missing
                file.download(Path(place, file.name))
        # The files of two models must not be taken for one.
        if before != [file.info() for file in files]:
            raise StoreUnreachable(f"{folder} changed while it was read. Try again.")
        try:
            return read_model(Path(place))
        except InputError as error:
            raise InputError(str(error).replace(place, str(folder))) from None


def _download(uri: str, place: str) -> Path:
    from outfold.adapters.tracking.store import mlflow_client, shown_uri, tracking_uri

    # isort: split
    from mlflow.artifacts import download_artifacts
    from mlflow.exceptions import MlflowException

    registered = _is_registered(uri)
    with mlflow_client(registered) as client:
        try:
            location = _location(client, uri)
        except (MlflowException, LookupError) as error:
            absent = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
            if getattr(error, "error_code", absent[0]) not in absent:
                raise
            raise InputError(
                f"MLflow at {shown_uri(registered)} has no model {uri}. Use a URI such as "
                "models:/NAME/1 or models:/NAME@champion, in the workspace that trained it "
                "(OUTFOLD_HOME). If its run was old, `outfold clean` may have deleted it."
            ) from None
    with mlflow_client():
        return Path(download_artifacts(location, dst_path=place, tracking_uri=tracking_uri()))


def _is_registered(uri: str) -> bool:
    """Whether it names a version, not a run or a logged model."""
    scheme, _, path = uri.partition(":/")
    return scheme == "models" and any(mark in path.strip("/") for mark in "/@")


def _location(client: "MlflowClient", uri: str) -> str:
    """Resolved through our own client: MLflow's resolver would ask the process-wide store."""
    scheme, _, path = uri.partition(":/")
    name, _, version = path.strip("/").partition("/")
    if scheme == "runs":
        outputs = client.get_run(name).outputs
        model_id = (outputs.model_outputs if outputs else [])[0].model_id
    elif not _is_registered(uri):
        model_id = name
    else:
        if not version:
            found = client.get_model_version_by_alias(*name.rsplit("@", 1))
        elif version == "latest":
            latest = client.get_registered_model(name).latest_versions or []
            found = sorted(latest, key=lambda each: int(each.version))[-1]
            _refuse_rejected(found)
        else:
            found = client.get_model_version(name, version)
        source = str(found.source)
        return _location(client, source) if is_uri(source) else source
    logged = client.get_logged_model(model_id)
    if day := logged.tags.get(FREED_TAG):
        raise InputError(
            f"`outfold clean` freed the files of {uri} on {day}, as its run was past its period. "
            "Train it again. A model that is registered is never freed."
        )
    return logged.artifact_location


def _refuse_rejected(latest: "ModelVersion") -> None:
    """A life cycle registers each challenger, so its latest version may be one that lost."""
    from outfold.adapters.tracking.registry import ALIAS, DECISION_TAG

    if (fate := latest.tags.get(DECISION_TAG)) in ("refused", "overtaken", "rolled_back"):
        raise InputError(
            f"The latest version of {latest.name!r}, {latest.version}, was "
            f"{fate.replace('_', ' ')}. Use models:/{latest.name}@{ALIAS}, or name that version "
            "by its number."
        )
