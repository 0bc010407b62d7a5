"""Judge a batch by a stored model."""

from outfold.report.chapters.data import contract_chapter
from outfold.runtime.result import Result
from outfold.settings.drift import MonitorSettings
from outfold_flows.tracked import tracked_flow
from outfold_tasks.models import load_model
from outfold_tasks.monitoring import (
    holds_only_labels,
    judge_batch,
    read_batch,
    read_labels,
    recall_batches,
    take_late_labels,
)
from outfold_tasks.publishing import publish
from outfold_tasks.validation import validate


@tracked_flow
def monitor(settings: MonitorSettings) -> Result:
    """Say whether a model can still be trusted on a batch, or score earlier ones by late labels."""
    model = load_model(settings.model)
    batch = read_batch(settings.data, settings, model)
    if holds_only_labels(model, batch, settings):
        return publish(take_late_labels(model, batch, settings), tables=[batch])
    labels = None if settings.labels is None else read_labels(settings.labels, settings, model)
    contract = model.contract or {"name": "contract", "expectations": []}
    validation = validate(contract, batch, model.columns, settings.suite)
    judged = judge_batch(model, batch, recall_batches(model), settings, labels)
    tables = [batch] if labels is None else [batch, labels]
    return publish([*judged.chapters, contract_chapter(validation)], tables)
