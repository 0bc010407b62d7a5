"""Monitor a stored model on a batch."""

from collections.abc import Sequence

from outfold.adapters.result import Result
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.monitoring.models import holds_only_labels
from outfold.core.settings.analysis import BatchCheckSettings
from outfold.core.settings.runs import MonitorSettings
from outfold.data.notes import counted
from outfold.data.table import Table
from outfold.report.blocks import Chapter
from outfold.report.chapters.batch_answers import batch_answer
from outfold.report.chapters.data import contract_chapter
from outfold.serving.model import Model
from outfold_flows.tracked import tracked_flow
from outfold_tasks.delayed_labels import take_late_labels
from outfold_tasks.models import load_monitored_model
from outfold_tasks.monitoring import (
    Checks,
    hold_to_contract,
    judge_batch,
    model_name,
    read_batch,
    read_labels,
    recall_batches,
    show_history,
)
from outfold_tasks.publishing import publish


@tracked_flow
def monitor(settings: MonitorSettings) -> Result:
    """Say whether a model can still be trusted on a batch, or score earlier ones by labels."""
    model = load_monitored_model(settings.model)
    batch = read_batch(model, settings)
    if holds_only_labels(model.predictor, batch.table, settings.id):
        delayed = take_late_labels(model, batch.table, settings.part(BatchCheckSettings))
        chapters = [*delayed.chapters, show_history(model, recall_batches(model))]
        return publish(answered(chapters, model, batch, settings), [batch])
    checks, tables = check_batch(model, batch, settings)
    return publish(answered(checks.chapters, model, batch, settings), tables)


def answered(
    chapters: Sequence[Chapter], model: Model, batch: Batch, settings: MonitorSettings
) -> list[Chapter]:
    name = f"{batch.name!r} ({counted(len(batch), 'row')})"
    return [batch_answer(chapters, model_name(model), name, settings.fail_on), *chapters]


def check_batch(
    model: Model, batch: Batch, settings: MonitorSettings
) -> tuple[Checks, list[Batch | Table]]:
    """The checks of drift and of the contract, and the tables that they read."""
    labels, history = read_labels(model, settings), recall_batches(model)
    contract = hold_to_contract(model, batch, settings.suite)
    checks = judge_batch(model, batch, history, settings.part(BatchCheckSettings), labels)
    chapters = [show_history(model, history, checks.entry), contract_chapter(contract)]
    return checks + Checks(contract.findings, chapters), [batch] if labels is None else [
        batch,
        labels,
    ]
