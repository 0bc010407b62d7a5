"""The connection to MLflow: the user's own server if they have named one, else the workspace's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from outfold.errors import OutfoldError
from outfold.runtime import workspace
from outfold.runtime.environment import settle_environment
from outfold.runtime.faults import explained, without_secrets
from outfold.tracking.internals import relocate_artifacts

settle_environment()

import mlflow  # noqa: E402
from mlflow import MlflowClient  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402


class TrackingError(OutfoldError):
    """MLflow could not be reached, or refused."""


def uses_workspace() -> bool:
    return not mlflow.is_tracking_uri_set()


def tracking_uri() -> str:
    """It may hold a password. Show `shown_uri` instead."""
    if not uses_workspace():
        return mlflow.get_tracking_uri()
    database = workspace.ready_database("mlflow", _migrate)
    relocate_artifacts(database, workspace.home() / "artifacts")
    return workspace.database_url(database)


def shown_uri() -> str:
    return without_secrets(tracking_uri())


def connect() -> MlflowClient:
    return MlflowClient(tracking_uri())


@contextmanager
def reaching() -> Iterator[MlflowClient]:
    """A client whose failures become one plain message."""
    try:
        yield connect()
    except OutfoldError:
        raise
    # MLflow passes on whatever a database driver or an artifact store raises, or their absence.
    except Exception as error:
        if (plain := explained(error)) is not error:
            raise TrackingError("MLflow's disk is full.") from plain
        cause = without_secrets(str(error)).strip().partition("\n")[0]
        if "Max retries exceeded" in cause:
            cause = "it does not answer"
        elif not isinstance(error, MlflowException):
            cause = f"{type(error).__name__}: {cause}"
        raise TrackingError(f"MLflow at {shown_uri()} failed: {cause.rstrip('.')}.") from None


def is_absent(error: MlflowException) -> bool:
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"


def every(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """The results of one of the client's searches, from all its pages."""
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


def _migrate(database: Path) -> None:
    from mlflow.db import upgrade

    # The command `mlflow db upgrade`, which also sets up a new database.
    upgrade.main([workspace.database_url(database)], standalone_mode=False)
