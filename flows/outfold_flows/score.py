"""Predict a batch with nobody watching."""

from outfold.adapters.runtime.result import Result
from outfold.analysis.production.watching import yardstick_of
from outfold.core.settings.production import ScoreSettings
from outfold.report.chapters.data import contract_chapter
from outfold_flows.tracked import tracked_flow
from outfold_tasks.batches import hold_to_contract, read_labels
from outfold_tasks.models import load_model
from outfold_tasks.monitoring import judge_batch, recall_batches, show_history
from outfold_tasks.publishing import publish
from outfold_tasks.scoring import predict_batch, release


@tracked_flow
def score(settings: ScoreSettings) -> Result:
    """Hold a batch to the contract, judge its drift, and publish predictions if the gates pass."""
    model = load_model(settings.model)
    yardstick_of(model)  # refuses a model without a score
    intake, withheld = predict_batch(model, settings)
    batch, labels, history = intake.batch, read_labels(model, settings), recall_batches(model)
    contract = contract_chapter(hold_to_contract(model, intake, settings.suite))
    judged = judge_batch(model, batch, history, settings, labels)
    checks = [*judged.chapters, show_history(model, history, judged.entry), contract]
    released = release(withheld, checks, settings)
    try:
        return publish([released, *checks], [batch] if labels is None else [batch, labels])
    except BaseException as error:
        if settings.predictions and released.summary["predictions"]["published"]:
            error.add_note(f"The predictions were written to {settings.predictions}.")
        raise
