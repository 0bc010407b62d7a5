"""Tasks that predict a batch, and let the predictions out only if every gate holds."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from outfold.drift.late import id_digests, repeats
from outfold.errors import InputError
from outfold.findings import Finding
from outfold.model.delivered import Model
from outfold.report.blocks import Chapter
from outfold.report.chapters.predictions import predictions_chapter
from outfold.runtime.gates import failed_gates
from outfold.runtime.run import current_run
from outfold.runtime.summary import summarise
from outfold.settings.production import ScoreSettings
from outfold.tables.table import Table
from outfold.tables.writing import check_destination, write_table
from outfold_tasks.stage import stage

_FILE = "predictions.csv"


def check_predictions_file(settings: ScoreSettings) -> None:
    if (path := settings.predictions) is None:
        return
    check_destination(path)
    for source in filter(None, (settings.data, settings.labels)):
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise InputError(f"The predictions would overwrite {source}. Name another file.")


def joining(settings: ScoreSettings, batch: Table) -> ScoreSettings:
    """An id that repeats is still copied to the output, though no label can be joined by it."""
    if settings.id and not settings.labels and repeats(id_digests(batch.raw(settings.id))):
        return settings.model_copy(update={"id": None})
    return settings


@stage("Predicting")
def predict_batch(
    model: Model, batch: Table, settings: ScoreSettings
) -> tuple[pd.DataFrame, list[Finding]]:
    scorer = model.scorer(settings)
    return scorer.score(batch), scorer.findings


@stage("Releasing the predictions", retry=True)
def release(
    model: Model,
    predictions: pd.DataFrame | None,
    noticed: Sequence[Finding],
    checks: Sequence[Chapter],
    settings: ScoreSettings,
) -> Chapter:
    """In the output folder they arrive with the summary. Elsewhere, by a single rename."""
    everything = [*checks, Chapter("data", "", findings=noticed)]
    failed = failed_gates(summarise("score", everything, None), settings.fail_on)
    if predictions is not None and not failed:
        write_table([predictions], settings.predictions or current_run().outputs / _FILE)
    place = settings.predictions or (settings.out / _FILE if settings.out else _FILE)
    rows = 0 if predictions is None else len(predictions)
    return predictions_chapter(str(place), rows, noticed, failed, model.run_id)
