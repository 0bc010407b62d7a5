"""Each candidate's own out-of-fold score, and what selection chose on the folds."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from outfold.engine.correction import score_choice
from outfold.engine.panel import Choice, Panel


@dataclass(frozen=True)
class Standing:
    model: str
    family: str
    # In the headline metric, at the candidate's best stage, so a little flattering.
    value: float
    seconds: float
    # Its weight in the delivered model.
    weight: float
    # With the rows weighted to resemble the batch given with `against`.
    reweighted: float | None


@dataclass(frozen=True)
class Selection:
    selector: str
    model: str
    counts: tuple[int, ...]
    values: tuple[float, ...]
    best_count: int
    # The share of folds in which each column was among the best count, the steadiest first.
    frequencies: dict[str, float]


def leaderboard(panel: Panel, choice: Choice) -> list[Standing]:
    standings = []
    for number, trial in enumerate(panel.trials):
        alone = _alone(panel, number, _best_stage(panel, number))
        reweighted = None
        if panel.study.importance is not None:
            metric = replace(panel.metric, payoff=alone.payoff)
            reweighted = metric.score(
                panel.y, panel.predict(alone), panel.weights * panel.importance
            )
        value = float(score_choice(panel, alone, [panel.metric])[0])
        name, family = trial.candidate.name, trial.candidate.family
        weight = float(choice.weights[number])
        standings.append(Standing(name, family, value, trial.seconds, weight, reweighted))
    return sorted(standings, key=lambda each: each.value, reverse=panel.metric.higher_is_better)


def selection_of(panel: Panel) -> Selection | None:
    """From the candidate that tried the most counts of columns."""
    number, trial = max(enumerate(panel.trials), key=lambda pair: len(pair[1].candidate.counts))
    if trial.candidate.selector is None:
        return None
    losses = panel.losses[number] @ panel.weights
    best_stages = {trial.count_at(s) or 0: s for s in np.argsort(-losses, kind="stable")}
    counts = sorted(best_stages)
    values = [
        score_choice(panel, _alone(panel, number, best_stages[count]), [panel.metric])[0]
        for count in counts
    ]
    best = trial.count_at(_best_stage(panel, number)) or 0
    chosen = Counter(column for result in trial.results for column in result.ranking[:best])
    return Selection(
        trial.candidate.selector,
        trial.candidate.name,
        tuple(counts),
        tuple(values),
        best,
        {column: times / len(trial.results) for column, times in chosen.most_common()},
    )


def _best_stage(panel: Panel, trial: int) -> int:
    return int((panel.losses[trial] @ panel.weights).argmin())


def _alone(panel: Panel, trial: int, stage: int) -> Choice:
    return panel.with_decisions(panel.alone(trial, stage), panel.weights)
