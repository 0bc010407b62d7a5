"""Keep a registered model's champion fit for the rows that come."""

import signal
from dataclasses import replace

from prefect.exceptions import TerminationSignal

from outfold.adapters.runtime.gates import GateError, failed_gates
from outfold.adapters.runtime.inputs import Held, holding
from outfold.adapters.runtime.result import Result
from outfold.adapters.runtime.summary import findings_of, summarise
from outfold.adapters.tracking.changes import reporting_changes
from outfold.adapters.tracking.registry import LEARNT_TAG, RegistryState
from outfold.adapters.tracking.run_logging import withdraw_registration
from outfold.adapters.tracking.store import TrackingError
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.promotion.challenger import training_settings
from outfold.analysis.promotion.decision import Decision, Reason
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.core.settings.production import LifecycleSettings
from outfold.core.settings.train import TrainSettings
from outfold.data.table import Table
from outfold.report.blocks import Chapter
from outfold.report.chapters.data import contract_chapter
from outfold.report.chapters.lifecycle import decision_chapter
from outfold.serving.model import Model
from outfold_flows.tracked import tracked_flow
from outfold_flows.train import train
from outfold_tasks.arrivals import read_arrival
from outfold_tasks.batches import Intake, hold_to_contract
from outfold_tasks.challenging import judge_again, plan_challenge, try_both
from outfold_tasks.champions import (
    mark_handled,
    one_at_a_time,
    read_registry,
    recall_champions,
    record_decision,
    require_room,
)
from outfold_tasks.late_labels import label_earlier_batches
from outfold_tasks.models import load_model, load_monitored_model
from outfold_tasks.monitoring import Judged, judge_batch, recall_batches
from outfold_tasks.publishing import publish


@tracked_flow
def lifecycle(settings: LifecycleSettings) -> Result:
    """Monitor the champion, retrain when it is harmed or due, and promote a better challenger."""
    with one_at_a_time(settings.register_as), reporting_changes():
        registered = read_registry(settings.register_as)
        version = registered.champion
        champion = load_monitored_model(version.uri) if version else None
        inputs = read_arrival(settings, champion)
        handled, watched = inputs.key in registered.handled, Judged([])
        if champion and not handled:
            watched = _watch(champion, registered, inputs, settings)

        reason = _reason(watched.chapters, registered, settings)
        decision = Decision("kept", registered.name, version.number if version else None, reason)
        decision = replace(decision, unclear_labels=inputs.merged.unclear if inputs.merged else 0)
        if failed_gates(summarise("lifecycle", watched.chapters, None), settings.fail_on):
            decision = replace(decision, outcome="blocked")
        elif reason:
            decision = _challenge(decision, champion, registered, inputs, settings)
        elif handled:
            decision = replace(decision, outcome="skipped")
        so_far = (
            recall_champions(registered, champion.recipe.metric, watched.entry) if champion else []
        )
        result = publish([decision_chapter(decision), *watched.chapters, *so_far], inputs.tables)
        # A run that failed is never marked, so trying it again cannot turn it into a success.
        mark_handled(registered, inputs)
        return result


def _watch(
    champion: Model, registered: RegistryState, inputs: LifecycleInputs, settings: LifecycleSettings
) -> Judged:
    # A challenger may be judged by another metric than its champion was.
    champion.require_metric(settings.metric if settings.metric == champion.recipe.metric else None)
    batch, checks = None, []
    if inputs.batch is not None:
        batch = Batch.whole(champion, inputs.batch)
        validation = hold_to_contract(champion, Intake(batch), settings.suite)
        checks = [contract_chapter(validation)]
        if validation.broken:
            return Judged(checks)
    late = label_earlier_batches(champion, inputs, settings)
    # A model would flatter itself on the batch that it learnt from.
    assert registered.champion
    if batch is None or registered.champion.tags.get(LEARNT_TAG) == inputs.batch_key:
        return Judged([*late, *checks])
    judged = judge_batch(champion, batch, recall_batches(champion), settings)
    return replace(judged, chapters=[*judged.chapters, *late, *checks])


def _reason(
    watched: list[Chapter], registered: RegistryState, settings: LifecycleSettings
) -> Reason | None:
    if registered.champion is None:
        return "no_champion"
    raised = {finding.code for finding in findings_of(watched) if finding.raised}
    if raised & {"harmful", "unknown"}:
        return "harmful" if "harmful" in raised else "unknown"
    if settings.due_after is not None and registered.days_since_training >= settings.due_after:
        return "due"
    return None


def _challenge(
    decision: Decision,
    champion: Model | None,
    registered: RegistryState,
    inputs: LifecycleInputs,
    settings: LifecycleSettings,
) -> Decision:
    plan = plan_challenge(inputs, registered, champion, settings)
    decision = replace(decision, new_labels=plan.new_labels, traced=plan.traced)
    if plan.holdout is None:
        return replace(decision, outcome="waiting")
    require_room(settings.out)
    result = _train(training_settings(settings, inputs, champion), plan.training)
    decision = replace(decision, challenger_run=result["run_id"], training_rows=result["rows"])
    if failed := result["failed_gates"]:
        gates = tuple((f.code, f.message) for f in result.warnings if f.code in failed)
        return replace(decision, outcome="disqualified", gates=gates)

    # What is tried is what the registry will serve.
    number = result["registered"]["version"]
    challenger = load_model(f"models:/{registered.name}/{number}")
    comparison = try_both(champion, challenger, plan, settings) if champion else None
    decision = replace(decision, outcome="refused", challenger=number, comparison=comparison)
    warnings = tuple(dict.fromkeys(finding.code for finding in result.warnings))
    decision = replace(decision, claimed=challenger.score, warnings=warnings)
    if comparison is None or comparison.wins:
        after = judge_again(challenger, inputs, settings)
        decision = replace(decision, outcome="promoted", verdict_after=after)
    require_room(settings.out)
    return record_decision(decision, registered, inputs, challenger)


def _train(settings: TrainSettings, table: Table) -> Result:
    """The train flow itself, as a subflow with its own report and MLflow run."""
    with holding(Held(tables={settings.data: table})):
        state = train(settings, return_state=True)
    if state.is_cancelled():
        terminated = "SIGTERM" in str(state.message)
        raise TerminationSignal(signal.SIGTERM) if terminated else KeyboardInterrupt
    try:
        return state.result()
    except GateError as error:
        return error.result
    except TrackingError:
        # Nothing would compare this challenger, and the next run trains its own.
        withdraw_registration(str(state.state_details.flow_run_id))
        raise
