"""Tasks that set a challenger its rows, try it against the champion, and act on the result."""

import hashlib
import time
from dataclasses import dataclass, replace

import numpy as np
from filelock import FileLock

from outfold.drift.monitoring import monitor_batch
from outfold.errors import InputError
from outfold.model.delivered import Model
from outfold.production.comparison import Comparison, compare_models
from outfold.production.decision import Decision
from outfold.production.gathering import with_own_levels
from outfold.production.rows import Mask, RowSet, take_rows
from outfold.production.trial import Trial, in_window, plan_trial
from outfold.report.chapters.lifecycle import decision_text
from outfold.runtime import workspace
from outfold.runtime.run import current_run
from outfold.settings.production import LifecycleSettings
from outfold.settings.train import TrainSettings
from outfold.tables.table import Table
from outfold.tracking import registry
from outfold.tracking.registry import Attempt, Standing
from outfold_tasks.arrivals import Arrival
from outfold_tasks.stage import stage


@dataclass(frozen=True)
class Plan:
    # The labelled rows in the window, and how many of them are new.
    window: Table | None
    new_labels: int
    # None if there is too little to retrain on.
    trial: Trial | None
    traced: bool = True

    @property
    def training(self) -> Table:
        assert self.window is not None and self.trial
        return with_own_levels(take_rows(self.window, self.trial.training))


def one_at_a_time(name: str) -> FileLock:
    """A second run of the same life cycle waits, and then finds its batch handled."""
    return FileLock(workspace.folder("locks") / hashlib.sha256(name.encode()).hexdigest()[:16])


@stage("Asking the registry for the champion")
def read_standing(name: str) -> Standing:
    return registry.read_standing(name)


@stage("Choosing the rows to train and compare on")
def plan_challenge(
    arrival: Arrival, standing: Standing, champion: Model | None, settings: LifecycleSettings
) -> Plan:
    if (gathered := arrival.gathered) is None:
        return Plan(None, 0, None)
    labelled = np.flatnonzero(gathered.table.frame[arrival.target].notna())
    if not len(labelled):
        return Plan(None, 0, None)
    table = take_rows(gathered.table, labelled)
    clock = table.find(settings.time, "--time") if settings.time else None
    rows = in_window(len(table), table.frame[clock] if clock else None, settings.span)
    window = take_rows(table, rows)
    if champion is None:
        everything, nothing = np.arange(len(rows)), rows[:0]
        return Plan(window, len(rows), Trial(everything, nothing, nothing, from_batch=False))

    new, traced = _new_rows(table, (gathered.in_batch | gathered.late)[labelled], arrival, standing)
    assert champion.reference
    frame = window.frame
    group = table.find(settings.group, "--group") if settings.group else champion.reference.group
    trial = plan_trial(
        frame[list(champion.columns)],
        frame[arrival.target],
        new[rows],
        gathered.in_batch[labelled][rows],
        settings.holdout,
        frame.get(clock or champion.reference.sketch.time),
        frame.get(group),
        settings.seed,
    )
    return Plan(window, int(new[rows].sum()), trial, traced)


def training_settings(
    settings: LifecycleSettings, arrival: Arrival, champion: Model | None
) -> TrainSettings:
    """The challenger answers the champion's question: the same task and positive class."""
    assert arrival.gathered
    table = arrival.gathered.table
    values = {name: getattr(settings, name) for name in TrainSettings.model_fields}
    given = (*settings.keep, *settings.structure, settings.weight)
    needed = {table.find(name, "A setting") for name in given if name}
    needed |= set(champion.columns if champion else ())
    names = [
        name for name in (*arrival.gathered.counters, arrival.id_column) if name in table.frame
    ]
    values["drop"] = tuple(dict.fromkeys([*settings.drop, *(n for n in names if n not in needed)]))
    values |= {"data": f"the window of {settings.register_as}", "out": None}
    if champion and (target := champion.target):
        if settings.task and (settings.task in ("binary", "multiclass")) != bool(target.classes):
            raise InputError(
                f"The champion of {settings.register_as!r} is a {target.task} model, so it cannot "
                f"be compared with a {settings.task} one. Give register another name."
            )
        two = table.frame[arrival.target].nunique() == 2
        kind = ("binary" if two else "multiclass") if target.classes else target.task
        values["task"] = settings.task or kind
        if two and target.positive is not None and settings.positive is None:
            values["positive"] = target.classes[target.positive]
    return TrainSettings(**values)


@stage("Comparing the challenger with the champion")
def try_both(
    champion: Model, challenger: Model, plan: Plan, settings: LifecycleSettings
) -> Comparison:
    assert plan.window is not None and plan.trial
    rows = take_rows(plan.window, plan.trial.held_out)
    weights = None
    if settings.weight:
        weights = rows.frame[rows.find(settings.weight, "--weight")].fillna(0).to_numpy()
    units = plan.trial.units
    return compare_models(champion, challenger, rows.frame, units, settings.margin, weights)


@stage("Judging the batch by the challenger")
def judge_again(challenger: Model, arrival: Arrival, settings: LifecycleSettings) -> str | None:
    """Beating the champion on other rows does not show that the batch's drift is dealt with."""
    if arrival.batch is None or _learnt_from_batch(arrival):
        return None
    assert challenger.reference and challenger.target
    arrival.batch.require(challenger.columns)
    frame, target = arrival.batch.frame, challenger.target
    found = monitor_batch(challenger.reference, challenger.predictor, target, frame, None, settings)
    return found.verdict


@stage("Recording the decision in the registry")
def enact(decision: Decision, standing: Standing, arrival: Arrival, challenger: Model) -> Decision:
    """The evidence is written first, so that no crash leaves a champion without it."""
    assert decision.challenger and decision.challenger_run and arrival.gathered
    name, number, run_id = decision.name, decision.challenger, decision.challenger_run
    tags = {"outfold.evidence": decision_text(decision)}
    tags["outfold.decided_in_run"] = str(current_run().record.run_id)
    if _learnt_from_batch(arrival):
        tags[registry.LEARNT_TAG] = arrival.batch_key
    registry.tag_version(name, number, tags)
    if decision.outcome == "promoted" and not registry.crown(name, number, standing.champion):
        decision = replace(decision, outcome="overtaken")
    if decision.outcome != "promoted":
        tags = {
            registry.DECISION_TAG: decision.outcome,
            "outfold.evidence": decision_text(decision),
        }
        registry.tag_version(name, number, tags)
    tried = RowSet.of(arrival.gathered.table, arrival.target, challenger.columns)
    attempt = Attempt(run_id, time.time(), arrival.settings_key)
    registry.note_attempt(name, attempt, tried)
    return decision


@stage("Marking the batch as handled")
def mark_handled(standing: Standing, arrival: Arrival) -> None:
    registry.mark_handled(standing, arrival.key)


def _new_rows(
    table: Table, recent: Mask, arrival: Arrival, standing: Standing
) -> tuple[Mask, bool]:
    """Rows that an earlier challenger met are not new, or trying often enough would always win."""
    assert standing.champion
    trained = registry.read_rows(standing.champion.run_id, registry.TRAINING_ROWS)
    new = recent if trained is None else ~trained.holds(table.frame)
    attempt = standing.attempt
    if attempt and attempt.settings == arrival.settings_key:
        tried = registry.read_rows(attempt.run_id, registry.TRIED_ROWS)
        new = new if tried is None else new & ~tried.holds(table.frame)
    return new, trained is not None


def _learnt_from_batch(arrival: Arrival) -> bool:
    labels = None if arrival.batch is None else arrival.batch.frame.get(arrival.target)
    return labels is not None and labels.notna().mean() >= 0.5
