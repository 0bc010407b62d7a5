"""Judge a batch by a stored model."""

from outfold.adapters.runtime.result import Result
from outfold.analysis.production.watching import holds_only_labels
from outfold.core.settings.drift import MonitorSettings
from outfold.report.chapters.data import contract_chapter
from outfold_flows.tracked import tracked_flow
from outfold_tasks.batches import hold_to_contract, read_batch, read_labels
from outfold_tasks.late_labels import take_late_labels
from outfold_tasks.models import load_monitored_model
from outfold_tasks.monitoring import judge_batch, recall_batches, show_history
from outfold_tasks.publishing import publish


@tracked_flow
def monitor(settings: MonitorSettings) -> Result:
    """Say whether a model can still be trusted on a batch, or score earlier ones by late labels."""
    model = load_monitored_model(settings.model)
    intake = read_batch(model, settings)
    batch = intake.batch
    if holds_only_labels(model, batch.table, settings.id):
        late = take_late_labels(model, batch.table, settings)
        return publish([*late, show_history(model, recall_batches(model))], [batch])
    labels, history = read_labels(model, settings), recall_batches(model)
    contract = contract_chapter(hold_to_contract(model, intake, settings.suite))
    judged = judge_batch(model, batch, history, settings, labels)
    chapters = [*judged.chapters, show_history(model, history, judged.entry), contract]
    return publish(chapters, [batch] if labels is None else [batch, labels])
