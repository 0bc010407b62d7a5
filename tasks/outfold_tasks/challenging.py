"""Tasks that set a challenger its rows, and try it against the champion."""

import numpy as np

from outfold.adapters.tracking.registry import TRAINING_ROWS, TRIED_ROWS, RegistryState, read_rows
from outfold.analysis.production.watching import judge
from outfold.analysis.promotion.challenger import ChallengerRows, challenger_rows
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.analysis.promotion.rule import NonInferiorityTest, compare_models
from outfold.core.settings.production import LifecycleSettings
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@stage("Choosing the rows to train and compare on")
def plan_challenge(
    inputs: LifecycleInputs,
    registered: RegistryState,
    champion: Model | None,
    settings: LifecycleSettings,
) -> ChallengerRows:
    version, attempt = registered.champion, registered.attempt
    trained = read_rows(version.run_id, TRAINING_ROWS) if version else None
    is_repeat = version and attempt and attempt.settings == inputs.settings_key
    tried = read_rows(attempt.run_id, TRIED_ROWS) if attempt and is_repeat else None
    return challenger_rows(inputs, champion, trained, tried, settings)


@stage("Comparing the challenger with the champion")
def try_both(
    champion: Model, challenger: Model, plan: ChallengerRows, settings: LifecycleSettings
) -> NonInferiorityTest:
    assert plan.holdout
    rows, weights = plan.held_out(settings.weight)
    units = plan.holdout.units
    return compare_models(champion, challenger, rows.frame, units, settings.margin, weights)


@stage("Judging the batch by the challenger")
def judge_again(
    challenger: Model, inputs: LifecycleInputs, settings: LifecycleSettings
) -> str | None:
    """Beating the champion on other rows does not show that the batch's drift is dealt with."""
    if inputs.batch is None or inputs.is_labelled:
        return None
    inputs.batch.require(challenger.columns)
    # It has learnt from whatever labels the batch has.
    unknown = np.full(len(inputs.batch), np.nan)
    return judge(challenger, inputs.batch.frame, unknown, settings).verdict
