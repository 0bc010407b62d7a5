"""Predict a batch unattended, behind quality gates."""

from pathlib import Path

from outfold.adapters.result import Result
from outfold.core.settings.runs import ScoreSettings
from outfold.report.chapters.monitoring import predictions_chapter
from outfold_flows.monitor import answered, check_batch
from outfold_flows.tracked import tracked_flow
from outfold_tasks.models import load_monitored_model
from outfold_tasks.publishing import publish
from outfold_tasks.scoring import PREDICTIONS_FILE, predict_batch, release


@tracked_flow
def score(settings: ScoreSettings) -> Result:
    """Hold a batch to the contract, judge its drift, and publish predictions if the gates pass."""
    model = load_monitored_model(settings.model)
    batch, withheld = predict_batch(model, settings)
    checks, tables = check_batch(model, batch, settings)
    failed, scorer = release(withheld, checks, settings), withheld.scorer
    place = settings.predictions or (settings.out or Path()) / PREDICTIONS_FILE
    beside = not (settings.predictions or settings.out)
    chapter = predictions_chapter(
        str(place), scorer.rows, scorer.findings, failed, model.run_id, beside
    )
    try:
        return publish(answered([chapter, *checks.chapters], model, batch, settings), tables)
    except BaseException as error:
        if settings.predictions and not failed:
            error.add_note(f"The predictions were written to {settings.predictions}.")
        raise
