"""The naive forecast as the baseline of a model that was trained on time series.

It is made from each fold's training rows and scored on the model's held-out rows, so both look
equally far ahead. Of the last value and the seasonal naive forecasts, the best is taken.
"""

import shlex
from dataclasses import dataclass, replace

import numpy as np

from outfold.analysis.assessment.series import SeriesSet, find_series
from outfold.core.arrays import Floats, Ints
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.problem import Problem
from outfold.core.rounding import figure, metric_label
from outfold.learn.forecasting.naive import seasonal_naive
from outfold.learn.forecasting.seasons import find_seasons
from outfold.learn.resampling.folds import Folds
from outfold.learn.search.bias_correction import PairedGain
from outfold.learn.training import ModelSelection, SearchResult


@dataclass(frozen=True)
class NaiveBaseline:
    series: SeriesSet
    # In periods. With 1, the forecast is the last value.
    season: int
    # By metric.
    scores: dict[str, float]
    # Whether it beats ignoring every feature, and so is the baseline.
    is_baseline: bool
    finding: Finding

    @property
    def name(self) -> str:
        return _name(self.season)

    def applied(self, combination: ModelSelection) -> ModelSelection:
        if not self.is_baseline:
            return combination
        corrected = combination.corrected
        scores = {n: replace(s, baseline=self.scores[n]) for n, s in corrected.scores.items()}
        return replace(combination, corrected=replace(corrected, scores=scores))


def naive_baseline(found: SearchResult, combination: ModelSelection) -> NaiveBaseline | None:
    """None unless the target is a number, and the rows are series that were held out by time."""
    problem, folds, oof = found.problem, found.folds, found.out_of_fold
    if folds.times is None or folds.column is None or problem.target.classes:
        return None
    if (series := find_series(problem, folds.column, folds.times)) is None:
        return None
    rows = found.sample[oof.scored]
    y, weights = problem.y[rows], problem.weights[rows]
    forecasts = {
        n: _backtest(problem, folds, series, n)[rows, None] for n in _seasons(problem, series)
    }
    losses = {season: oof.loss.per_row(y, each) for season, each in forecasts.items()}
    season = min(losses, key=lambda season: weights @ losses[season])
    scores = {
        name: problem.target.metric(name).score(y, forecasts[season], weights)
        for name in combination.corrected.scores
    }
    own = oof.loss.per_row(y, oof.predict(combination.blend))
    # The model's own loss counts as corrected for the choices that were made on these rows.
    over_mean = combination.corrected.over_baseline
    own += over_mean.rival_loss - over_mean.value - np.average(own, weights=weights)
    gain = _paired_gain(losses[season], own, weights, folds.units[rows])
    score = combination.corrected.scores[oof.metric.name]
    sign, naive = -1 if oof.metric.higher_is_better else 1, scores[score.metric]
    beaten = gain.significant and sign * score.value < sign * naive
    finding = _finding(problem, series, season, score, naive, beaten)
    # Quantiles are scored later, against a baseline of their own.
    is_baseline = sign * naive < sign * score.baseline and not found.levels
    return NaiveBaseline(series, season, scores, is_baseline, finding)


def _forecast_command(target: str, series: SeriesSet) -> str:
    time = "DATE_COLUMN" if series.in_parts else series.time
    words = ["outfold", "forecast", "DATA", "--target", target, "--time", time]
    words += [word for name in series.columns for word in ("--series", name)]
    return shlex.join([*words, "--horizon", "N"])


def _matrix(problem: Problem, series: SeriesSet, rows: Ints) -> Floats:
    values = np.full((series.count, series.periods[rows].max() + 1), np.nan)
    values[series.series[rows], series.periods[rows]] = problem.y[rows]
    return values


def _seasons(problem: Problem, series: SeriesSet) -> list[int]:
    seasons = series.seasons
    if seasons is None:
        seasons = find_seasons(_matrix(problem, series, np.flatnonzero(series.periods >= 0)))
    return [1, *(season for season in seasons if 2 * season <= series.periods.max() + 1)]


def _backtest(problem: Problem, folds: Folds, series: SeriesSet, season: int) -> Floats:
    """For each held-out row. A series with no history gets the mean of the others."""
    forecasts = np.full(len(problem), np.nan)
    for train, test in folds.splits:
        history = _matrix(problem, series, train)
        ahead = np.maximum(series.periods[test] - history.shape[1], 0)
        made = seasonal_naive(history, season, season)[series.series[test], ahead % season]
        forecasts[test] = np.where(np.isnan(made), problem.y[train].mean(), made)
    return forecasts


def _paired_gain(rival: Floats, own: Floats, weights: Floats, units: Ints) -> PairedGain:
    """Across blocks of time, since the errors of neighbouring rows are alike."""
    blocks = np.unique(units, return_inverse=True)[1]
    gains = np.bincount(blocks, weights * (rival - own)) * (blocks.max() + 1) / weights.sum()
    freedom = max(len(gains) - 1, 1)
    error = gains.std() / np.sqrt(freedom)
    return PairedGain(gains.mean(), error, np.average(rival, weights=weights), freedom)


def _name(season: int) -> str:
    return "the naive forecast" if season == 1 else "the seasonal naive forecast"


def _finding(
    problem: Problem, series: SeriesSet, season: int, score: Score, naive: float, beaten: bool
) -> Finding:
    what = f"{series.count:,} series, one for each {listing(series.columns)},"
    repeats = "the last value" if season == 1 else f"the last {season} {series.unit}s"
    message = (
        f"The rows are {what if series.columns else 'one series'} by {series.unit}. The model "
        f"{'beats' if beaten else 'does not reliably beat'} {_name(season)}, which repeats "
        f"{repeats}: {metric_label(score.metric)} {figure(score.value)} against {figure(naive)}. "
        "It does not read a series' recent values. To predict from those, run "
        f"`{_forecast_command(problem.target.name, series)}`."
    )
    columns = (series.time, *series.columns)
    return Finding(
        "time_series",
        "passed" if beaten else "warned",
        message,
        columns,
        value=score.value,
        threshold=naive,
    )
