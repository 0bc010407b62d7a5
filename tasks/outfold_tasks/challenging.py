"""Tasks that set a challenger its rows, and try it against the champion."""

import numpy as np

from outfold.adapters.tracking.registry import TRAINING_ROWS, TRIED_ROWS, RegistryState, read_rows
from outfold.analysis.production.arrival import Arrival
from outfold.analysis.production.challenge import Plan, plan_of
from outfold.analysis.production.comparison import Comparison, compare_models
from outfold.analysis.production.watching import judge
from outfold.core.settings.production import LifecycleSettings
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@stage("Choosing the rows to train and compare on")
def plan_challenge(
    arrival: Arrival, registered: RegistryState, champion: Model | None, settings: LifecycleSettings
) -> Plan:
    version, attempt = registered.champion, registered.attempt
    trained = read_rows(version.run_id, TRAINING_ROWS) if version else None
    is_repeat = version and attempt and attempt.settings == arrival.settings_key
    tried = read_rows(attempt.run_id, TRIED_ROWS) if attempt and is_repeat else None
    return plan_of(arrival, champion, trained, tried, settings)


@stage("Comparing the challenger with the champion")
def try_both(
    champion: Model, challenger: Model, plan: Plan, settings: LifecycleSettings
) -> Comparison:
    assert plan.trial
    rows, weights = plan.held_out(settings.weight)
    units = plan.trial.units
    return compare_models(champion, challenger, rows.frame, units, settings.margin, weights)


@stage("Judging the batch by the challenger")
def judge_again(challenger: Model, arrival: Arrival, settings: LifecycleSettings) -> str | None:
    """Beating the champion on other rows does not show that the batch's drift is dealt with."""
    if arrival.batch is None or arrival.is_labelled:
        return None
    arrival.batch.require(challenger.columns)
    # It has learnt from whatever labels the batch has.
    unknown = np.full(len(arrival.batch), np.nan)
    return judge(challenger, arrival.batch.frame, unknown, settings).verdict
