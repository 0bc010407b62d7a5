"""Nested cross-validation, or a bootstrap, of the whole search: slow checks of the score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.settings.learn import RecheckSettings, SearchSettings
from outfold.learn.pool import Pool
from outfold.learn.search.context import RowWeights
from outfold.learn.search.splits import restricted
from outfold.learn.trained import TrainingResult
from outfold.learn.training import train_model

_RESAMPLES = 20  # each one repeats the whole search
_NAMES = {"nested": "Nested cross-validation", "bootstrap": "A bootstrap of the whole search"}


def recheck(
    trained: TrainingResult,
    settings: RecheckSettings,
    pool: Pool,
    row_weights: RowWeights | None = None,
) -> Finding:
    name = _NAMES[settings.recheck or "nested"]
    problem, folds, score = trained.problem, trained.folds, trained.score
    if settings.recheck == "bootstrap" and "time" in folds.kind:
        message = "A bootstrap would train on later rows than it scores. Use recheck: nested."
        return Finding("recheck", "not_run", message)
    unbudgeted = settings.part(SearchSettings).model_copy(update={"budget": None, "replay": None})
    scores = []
    for draws, test in _outer_splits(trained, settings):
        train = np.flatnonzero(draws)
        inner = restricted(folds, train)
        if inner.splits and len(test):
            drawn = replace(problem, weights=problem.weights * draws).take(train)
            again = train_model(drawn, inner, unbudgeted, pool, row_weights=row_weights)
            outer = problem.take(test)
            predictions = again.ensemble.predict(outer.all_columns)
            metric = replace(again.metric, queries=outer.queries)
            scores.append(metric.score(outer.y, predictions, outer.weights))
    if not np.isfinite(scores).any():
        return Finding("recheck", "not_run", f"{name} needs more rows or more folds.")
    value = float(np.nanmean(scores))
    worse = value < score.low if trained.metric.higher_is_better else value > score.high
    verdict = (
        "That is worse than the headline's interval. It trains on fewer rows, which explains some "
        "of the gap; plan for the worse figure."
        if worse
        else "That bears out the headline score."
    )
    message = f"{name} gives {score.metric} {value:.4g}. {verdict}"
    return Finding("recheck", "warned" if worse else "passed", message, value=value)


def _outer_splits(
    trained: TrainingResult, settings: RecheckSettings
) -> Iterator[tuple[Floats, Ints]]:
    """How often each row is drawn for training, and the rows to score."""
    units = trained.folds.units
    if settings.recheck == "bootstrap":
        random, count = np.random.default_rng(settings.seed), units.max() + 1
        for _ in range(_RESAMPLES):
            draws = np.bincount(random.integers(count, size=count), minlength=count)[units]
            yield draws, np.flatnonzero(draws == 0)
    else:
        for train, test in trained.folds.splits:
            yield np.bincount(train, minlength=len(units)), test
