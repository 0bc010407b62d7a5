"""Each candidate's own out-of-fold score, and what selection chose on the folds."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from outfold.learn.search.bias_correction import score_blend
from outfold.learn.search.out_of_fold import Blend, OutOfFoldPredictions


@dataclass(frozen=True)
class LeaderboardEntry:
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
class SelectionPath:
    selector: str
    model: str
    counts: tuple[int, ...]
    values: tuple[float, ...]
    best_count: int
    # The share of folds in which each column was among the best count, the steadiest first.
    frequencies: dict[str, float]


def leaderboard(out_of_fold: OutOfFoldPredictions, blend: Blend) -> list[LeaderboardEntry]:
    standings = []
    for number, trial in enumerate(out_of_fold.trials):
        alone = _alone(out_of_fold, number, _best_stage(out_of_fold, number))
        reweighted = None
        if out_of_fold.context.importance is not None:
            metric = replace(out_of_fold.metric, payoff=alone.payoff)
            reweighted = metric.score(
                out_of_fold.y,
                out_of_fold.predict(alone),
                out_of_fold.weights * out_of_fold.importance,
            )
        value = float(score_blend(out_of_fold, alone, [out_of_fold.metric])[0])
        name, family = trial.candidate.name, trial.candidate.family
        weight = float(blend.weights[number])
        standings.append(LeaderboardEntry(name, family, value, trial.seconds, weight, reweighted))
    return sorted(
        standings, key=lambda each: each.value, reverse=out_of_fold.metric.higher_is_better
    )


def selection_of(out_of_fold: OutOfFoldPredictions) -> SelectionPath | None:
    """From the candidate that tried the most counts of columns."""
    number, trial = max(
        enumerate(out_of_fold.trials), key=lambda pair: len(pair[1].candidate.counts)
    )
    if trial.candidate.selector is None:
        return None
    losses = out_of_fold.losses[number] @ out_of_fold.weights
    best_stages = {trial.count_at(s) or 0: s for s in np.argsort(-losses, kind="stable")}
    counts = sorted(best_stages)
    values = [
        score_blend(
            out_of_fold, _alone(out_of_fold, number, best_stages[count]), [out_of_fold.metric]
        )[0]
        for count in counts
    ]
    best = trial.count_at(_best_stage(out_of_fold, number)) or 0
    chosen = Counter(column for result in trial.results for column in result.ranking[:best])
    return SelectionPath(
        trial.candidate.selector,
        trial.candidate.name,
        tuple(counts),
        tuple(values),
        best,
        {column: times / len(trial.results) for column, times in chosen.most_common()},
    )


def _best_stage(out_of_fold: OutOfFoldPredictions, trial: int) -> int:
    return int((out_of_fold.losses[trial] @ out_of_fold.weights).argmin())


def _alone(out_of_fold: OutOfFoldPredictions, trial: int, stage: int) -> Blend:
    return out_of_fold.with_decisions(out_of_fold.alone(trial, stage), out_of_fold.weights)
