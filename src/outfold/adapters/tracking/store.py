"""The connection to MLflow: the user's own server if they have named one, else the workspace's."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from outfold.adapters import workspace
from outfold.adapters.failures import explained, is_damaged_database, is_disk_full
from outfold.adapters.tracking.internals import relocate_artifacts, server_version
from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError
from outfold.core.libraries import load_mlflow

load_mlflow()

import mlflow  # noqa: E402
import sqlalchemy  # noqa: E402
from mlflow import MlflowClient  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402

DATABASE_SERVERS = ("postgresql", "mysql", "mssql")
# Logged models, by which runs hold their models, came with this major version.
_MIN_SERVER = 3
# Ample for a busy server. Left alone, MLflow waits 107 s for a database and minutes for a server.
_ANSWER_SECONDS = 10
# A store that has just answered is not asked again for every call.
_TRUSTED_SECONDS = 30
_last_answers: dict[str, float] = {}


class TrackingError(OutfoldError):
    """MLflow could not be reached, or refused."""


class UnusableStoreError(TrackingError, InputError):
    """Waiting cannot help: the server is too old, or does not accept the login."""


class ForbiddenError(UnusableStoreError):
    """The login is good, but lacks the permission."""


def uses_workspace() -> bool:
    return not mlflow.is_tracking_uri_set()


def tracking_uri() -> str:
    """It may hold a password. Show `shown_uri` instead."""
    if not uses_workspace():
        return mlflow.get_tracking_uri()
    database = workspace.ready_database("mlflow", _migrate)
    relocate_artifacts(database, workspace.home() / "artifacts")
    return workspace.database_url(database)


def registry_uri() -> str:
    return _separate_registry() or tracking_uri()


def has_registry_server() -> bool:
    """Whether the registry is on a server of its own, which knows nothing of our runs."""
    return (_separate_registry() or "").startswith("http")


def shown_uri(registry: bool = False) -> str:
    return without_secrets(registry_uri() if registry else tracking_uri())


def connect() -> MlflowClient:
    return MlflowClient(tracking_uri())


@contextmanager
def mlflow_client(registry: bool = False) -> Iterator[MlflowClient]:
    """A client whose failures become one plain message. The `registry` may be another server."""
    tracking = tracking_uri()
    uri = (registry and _separate_registry()) or tracking
    try:
        for store in (tracking, uri):  # a client opens its tracking store in any case
            _check_store(store)
        yield MlflowClient(tracking)
    except OutfoldError:
        raise
    # MLflow passes on whatever a database driver or an artifact store raises, or their absence.
    except Exception as error:
        _last_answers.pop(uri, None)
        raise _plain(error, uri) from None


def is_absent(error: MlflowException) -> bool:
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"


def all_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """The results of one of the client's searches, from all its pages."""
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


def _separate_registry() -> str | None:
    named = mlflow.get_registry_uri()
    return None if named == mlflow.get_tracking_uri() else named


def _check_store(uri: str) -> None:
    """One short attempt, so that a dead or outdated server is named at once."""
    if time.monotonic() - _last_answers.get(uri, -math.inf) < _TRUSTED_SECONDS:
        return
    version = ""
    try:
        if uri.startswith("http"):
            version = server_version(uri, _ANSWER_SECONDS)
        elif uri.startswith(DATABASE_SERVERS):
            # The drivers disagree on its name.
            key = "timeout" if re.match(r"mssql|\w+\+pg8000", uri) else "connect_timeout"
            limit = {key: _ANSWER_SECONDS}
            engine = sqlalchemy.create_engine(
                uri, poolclass=sqlalchemy.NullPool, connect_args=limit
            )
            engine.connect().close()
    except Exception as error:
        raise _plain(error, uri) from None
    if (major := re.fullmatch(r"(\d+)\.\d\S*", version)) and int(major[1]) < _MIN_SERVER:
        raise UnusableStoreError(
            f"MLflow at {without_secrets(uri)} is version {version}, and Outfold needs "
            f"{_MIN_SERVER}.0 or later. Upgrade the server, or name another."
        )
    _last_answers[uri] = time.monotonic()


def _plain(error: Exception, uri: str) -> TrackingError:
    where, code = f"MLflow at {without_secrets(uri)}", getattr(error, "error_code", None)
    if code == "PERMISSION_DENIED":
        return ForbiddenError(f"{where} does not permit this to your login (403).")
    if code in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED"):
        return UnusableStoreError(
            f"{where} needs a valid login. Set MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if is_disk_full(error):
        return TrackingError("MLflow's disk is full.")
    if isinstance(plain := explained(error), InputError) or is_damaged_database(error):
        return TrackingError(f"{where} failed. {plain}")
    cause = without_secrets(str(error)).strip().partition("\n")[0]
    if re.search("Connection refused|timed out|timeout expired|NewConnectionError", cause):
        cause = "it does not answer"
    elif not isinstance(error, MlflowException):
        cause = f"{type(error).__name__}: {cause}"
    return TrackingError(f"{where} failed: {cause.rstrip('.')}.")


def _migrate(database: Path) -> None:
    from mlflow.db import upgrade

    # The command `mlflow db upgrade`, which also sets up a new database.
    upgrade.main([workspace.database_url(database)], standalone_mode=False)
