"""The connection to MLflow: the user's own server if they have named one, else the workspace's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from outfold.errors import OutfoldError
from outfold.runtime import workspace
from outfold.runtime.environment import settle_environment
from outfold.runtime.faults import explained, without_secrets

settle_environment()

import mlflow  # noqa: E402
from mlflow import MlflowClient  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402
from sqlalchemy.exc import OperationalError  # noqa: E402


class TrackingError(OutfoldError):
    """MLflow could not be reached, or refused."""


def uses_workspace() -> bool:
    return not mlflow.is_tracking_uri_set()


def tracking_uri() -> str:
    """It may hold a password. Show `shown_uri` instead."""
    if not uses_workspace():
        return mlflow.get_tracking_uri()
    return f"sqlite:///{workspace.ready_database('mlflow', _migrate)}"


def shown_uri() -> str:
    return without_secrets(tracking_uri())


def connect() -> MlflowClient:
    uri = tracking_uri()
    return MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)


@contextmanager
def reaching() -> Iterator[MlflowClient]:
    """A client whose failures become one plain message."""
    try:
        yield connect()
    except (MlflowException, OperationalError, OSError) as error:
        if (plain := explained(error)) is not error:
            raise TrackingError("MLflow's disk is full.") from plain
        cause = without_secrets(str(error)).strip().splitlines()[0]
        if "Max retries exceeded" in cause:
            cause = "it does not answer"
        raise TrackingError(f"MLflow at {shown_uri()} failed: {cause.rstrip('.')}.") from None


def experiment_id(client: MlflowClient, name: str) -> str:
    """The experiment of this name, made or restored if need be."""
    if (found := client.get_experiment_by_name(name)) is None:
        # A bare database has no place of its own for files, and would use the current folder.
        is_database = tracking_uri().startswith(("sqlite", "postgresql", "mysql", "mssql"))
        files = workspace.folder("artifacts").as_uri() if is_database else None
        try:
            return client.create_experiment(name, files, _EXPERIMENT_TAGS)
        except MlflowException:
            if (found := client.get_experiment_by_name(name)) is None:  # else another run won
                raise
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id


# Without it, MLflow's UI opens an experiment in its view for language models.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


def _migrate(database: Path) -> None:
    from mlflow.store.db.utils import _initialize_tables, _upgrade_db
    from sqlalchemy import NullPool, create_engine, event

    engine = create_engine(f"sqlite:///{database}", poolclass=NullPool)
    # It is only a draft, so its hundreds of steps need not each wait for the disk.
    event.listen(engine, "connect", lambda link, _: link.execute("PRAGMA synchronous=OFF"))
    (_upgrade_db if database.exists() else _initialize_tables)(engine)
