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
    # In the headline metric, at the candidate's best stage, so slightly optimistic.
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
    # The share of folds in which each column was among the best count, the most frequent first.
    frequencies: dict[str, float]


def leaderboard(oof: OutOfFoldPredictions, blend: Blend) -> list[LeaderboardEntry]:
    entries = []
    for number, result in enumerate(oof.results):
        alone = _alone(oof, number, _best_stage(oof, number))
        reweighted = None
        if oof.context.importance is not None:
            metric = replace(oof.metric, payoff=alone.payoff)
            reweighted = metric.score(oof.y, oof.predict(alone), oof.weights * oof.importance)
        value = float(score_blend(oof, alone, [oof.metric])[0])
        name, family = result.candidate.name, result.candidate.family
        weight = float(blend.weights[number])
        entries.append(LeaderboardEntry(name, family, value, result.seconds, weight, reweighted))
    return sorted(entries, key=lambda each: each.value, reverse=oof.metric.higher_is_better)


def selection_of(oof: OutOfFoldPredictions) -> SelectionPath | None:
    """From the candidate that tried the most counts of columns."""
    number, result = max(enumerate(oof.results), key=lambda pair: len(pair[1].candidate.counts))
    if result.candidate.selector is None:
        return None
    losses = oof.losses[number] @ oof.weights
    best_stages = {result.count_at(s) or 0: s for s in np.argsort(-losses, kind="stable")}
    counts = sorted(best_stages)
    blends = (_alone(oof, number, best_stages[count]) for count in counts)
    values = tuple(score_blend(oof, blend, [oof.metric])[0] for blend in blends)
    best = result.count_at(_best_stage(oof, number)) or 0
    chosen = Counter(column for fold in result.folds for column in fold.selected[:best])
    shares = {column: times / len(result.folds) for column, times in chosen.most_common()}
    selector, name = result.candidate.selector, result.candidate.name
    return SelectionPath(selector, name, tuple(counts), values, best, shares)


def _best_stage(oof: OutOfFoldPredictions, candidate: int) -> int:
    return int((oof.losses[candidate] @ oof.weights).argmin())


def _alone(oof: OutOfFoldPredictions, candidate: int, stage: int) -> Blend:
    return oof.with_threshold(oof.alone(candidate, stage), oof.weights)
