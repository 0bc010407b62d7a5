"""Champion/challenger retraining of a registered model."""

import signal
from dataclasses import replace

from prefect.exceptions import TerminationSignal

from outfold.adapters.result import Result
from outfold.adapters.run.inputs import InMemoryInputs, holding
from outfold.adapters.tracking.registry import LEARNT_TAG, RegistryState
from outfold.adapters.tracking.registry_changes import reporting_changes
from outfold.adapters.tracking.run_logging import withdraw_registration
from outfold.adapters.tracking.store import TrackingError
from outfold.analysis.promotion.decision import Decision, retraining_reason
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.core.gates import GateError, failed_gates
from outfold.core.settings.analysis import BatchCheckSettings, VerdictSettings
from outfold.core.settings.runs import LifecycleSettings, TrainSettings
from outfold.data.table import Table
from outfold.learn.own_candidates import trust_own
from outfold.report.chapters.data import contract_chapter
from outfold.report.chapters.lifecycle import decision_chapter, lifecycle_answer
from outfold.serving.model import Model
from outfold_flows.tracked import tracked_flow
from outfold_flows.train import train
from outfold_tasks import champions, promotion
from outfold_tasks.delayed_labels import label_earlier_batches
from outfold_tasks.models import load_model, load_monitored_model
from outfold_tasks.monitoring import Checks, hold_to_contract, judge_batch, recall_batches
from outfold_tasks.publishing import publish
from outfold_tasks.related import joined_batch


@tracked_flow
def lifecycle(settings: LifecycleSettings) -> Result:
    """Monitor the champion, retrain if it drifts or is due, and promote a better challenger."""
    trust_own(settings.models)
    with (
        champions.one_at_a_time(settings.register_as),
        reporting_changes(),
        promotion.scratch_file() as scratch,
    ):
        registered = champions.read_registry(settings.register_as)
        version = registered.champion
        champion = load_monitored_model(version.uri) if version else None
        inputs = promotion.read_arrival(settings, champion, scratch)
        handled, checks = inputs.key in registered.handled, Checks()
        if champion and not handled:
            checks = _monitor(champion, registered, inputs, settings)

        due = registered.is_due(settings.due_after)
        reason = retraining_reason(checks.findings, champion is not None, due)
        decision = Decision("kept", registered.name, version.number if version else None, reason)
        decision = replace(decision, unclear_labels=inputs.merged.unclear if inputs.merged else 0)
        if failed_gates(checks.findings, checks.verdict, settings.fail_on):
            decision = replace(decision, outcome="blocked")
        elif reason:
            decision = _challenge(decision, champion, registered, inputs, settings)
        elif handled:
            decision = replace(decision, outcome="skipped")
        data = inputs.tables[0].name
        answer = lifecycle_answer(decision, checks.chapters, data, settings.fail_on)
        chapters = [answer, decision_chapter(decision), *checks.chapters]
        if champion:
            chapters += champions.recall_champions(registered, champion, checks.entry)
        result = publish(chapters, inputs.tables)
        # A run that failed is never marked, so trying it again cannot turn it into a success.
        champions.mark_handled(registered, inputs.key)
        return result


def _monitor(
    champion: Model, registered: RegistryState, inputs: LifecycleInputs, settings: LifecycleSettings
) -> Checks:
    # A challenger may have another metric than its champion.
    own = champion.main.recipe.metric
    champion.require_metric(own if settings.metric == own else None)
    batch, checks = None, Checks()
    if inputs.batch is not None:
        batch = joined_batch(champion, inputs.batch, settings)
        contract = hold_to_contract(champion, batch, settings.suite)
        checks = Checks(contract.findings, [contract_chapter(contract)])
        if contract.broken:
            return checks
    checks = label_earlier_batches(champion, inputs, settings.part(VerdictSettings)) + checks
    # A model's score on the batch that it learnt from would be optimistic.
    assert registered.champion
    if batch is None or registered.champion.tags.get(LEARNT_TAG) == inputs.batch_key:
        return checks
    history = recall_batches(champion)
    return judge_batch(champion, batch, history, settings.part(BatchCheckSettings)) + checks


def _challenge(
    decision: Decision,
    champion: Model | None,
    registered: RegistryState,
    inputs: LifecycleInputs,
    settings: LifecycleSettings,
) -> Decision:
    plan = promotion.plan_challenge(inputs, registered, champion, settings)
    decision = replace(decision, new_labels=plan.new_labels, traced=plan.traced)
    if plan.training is None:
        return replace(decision, outcome="waiting")
    champions.require_room(settings.out)
    result = _train(promotion.training_settings(settings, inputs, champion), plan.training)
    decision = replace(decision, challenger_run=result["run_id"], training_rows=result["rows"])
    if failed := result["failed_gates"]:
        gates = tuple((f.code, f.message) for f in result.warnings if f.code in failed)
        return replace(decision, outcome="disqualified", gates=gates)

    # What is tested is what the registry will serve.
    number = result["registered"]["version"]
    challenger = load_model(f"models:/{registered.name}/{number}")
    comparison = None
    if champion and plan.held_out:
        comparison = promotion.try_both(champion, challenger, plan.held_out, settings)
    decision = replace(decision, outcome="refused", challenger=number, comparison=comparison)
    warnings = tuple(dict.fromkeys(finding.code for finding in result.warnings))
    decision = replace(decision, claimed=challenger.score, warnings=warnings)
    if comparison is None or comparison.wins:
        after = promotion.judge_again(challenger, inputs, settings)
        decision = replace(decision, outcome="promoted", verdict_after=after)
    champions.require_room(settings.out)
    return champions.record_decision(decision, registered, inputs, challenger, settings.digest)


def _train(settings: TrainSettings, table: Table) -> Result:
    """The train flow itself, as a subflow with its own report and MLflow run."""
    with holding(InMemoryInputs(tables={settings.data: table})):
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
