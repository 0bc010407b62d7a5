"""The forecasts of earlier runs. Each run keeps its own, and a tag says what was asked."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from outfold.adapters.tracking.store import all_pages, mlflow_client
from outfold.analysis.forecasting.track_record import IssuedForecast
from outfold.core import storage
from outfold.core.errors import InputError

QUESTION_TAG, STORED = "outfold.forecast", "forecast.zip"
# Enough for a week of nightly runs that were each repeated, and a bound on the downloads.
MAX_RUNS = 20
# MLflow searches no more experiments at once.
_MAX_EXPERIMENTS = 100


def write_forecast(forecast: IssuedForecast, folder: Path) -> None:
    storage.dump(vars(forecast), folder / STORED)


def read_forecasts(question: str, experiment: str | None) -> Iterator[tuple[str, IssuedForecast]]:
    """By run, the latest first. Without an experiment, from the latest of all experiments."""
    with mlflow_client() as client:
        every = all_pages(client.search_experiments)
        ids = [each.experiment_id for each in every if experiment in (None, each.name)]
        wanted = f"tags.`{QUESTION_TAG}` = '{question}'"
        runs = (
            client.search_runs(ids[:_MAX_EXPERIMENTS], wanted, max_results=MAX_RUNS) if ids else []
        )
    for run_id in (run.info.run_id for run in runs):
        if (fields := _download(run_id)) is not None:
            yield run_id, IssuedForecast(**fields)


def _download(run_id: str) -> Any:
    """None for a run that is still being logged, or whose file is damaged."""
    with mlflow_client() as client, tempfile.TemporaryDirectory() as place:
        if STORED in (each.path for each in client.list_artifacts(run_id)):
            path = Path(client.download_artifacts(run_id, STORED, place))
            with suppress(InputError):
                return storage.load(path)
    return None
