"""Predict a batch with nobody watching."""

from outfold.report.chapters.data import contract_chapter
from outfold.runtime.result import Result
from outfold.settings.production import ScoreSettings
from outfold_flows.tracked import tracked_flow
from outfold_tasks.models import load_model
from outfold_tasks.monitoring import judge_batch, read_batch, read_labels, recall_batches
from outfold_tasks.publishing import publish
from outfold_tasks.scoring import check_predictions_file, joining, predict_batch, release
from outfold_tasks.validation import validate


@tracked_flow
def score(settings: ScoreSettings) -> Result:
    """Hold a batch to the contract, judge its drift, and publish predictions if the gates pass."""
    check_predictions_file(settings)
    model = load_model(settings.model)
    batch = read_batch(settings.data, settings, model)
    labels = None if settings.labels is None else read_labels(settings.labels, settings, model)
    validation = validate(
        model.contract or {"expectations": []}, batch, model.columns, settings.suite
    )
    judged = judge_batch(model, batch, recall_batches(model), joining(settings, batch), labels)
    checks = [*judged.chapters, contract_chapter(validation)]
    predictions, noticed = (
        (None, []) if validation.broken else predict_batch(model, batch, settings)
    )
    released = release(model, predictions, noticed, checks, settings)
    return publish([released, *checks], [batch] if labels is None else [batch, labels])
