"""Calibrate conformal prediction on the out-of-fold rows, and measure its coverage there."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.count_distribution import (
    fit_distribution,
    integral_transforms,
    with_longer_tails,
)
from outfold.analysis.explanation.conformal import ConformalPredictor, Coverage
from outfold.analysis.explanation.error_scale import fit_error_scale
from outfold.analysis.explanation.sampling import among, is_text, scored_splits
from outfold.analysis.explanation.screening import screen_features
from outfold.analysis.explanation.trend_error import fit_trend_error
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import sample_positions
from outfold.learn.trained import TrainingResult

REPORTED_LEVEL = 0.9
# These bound the stored scores, and the cost of cross-fitting the error scale.
_MAX_ROWS, _ROWS_OF_A_CLASS, _MAX_COLUMNS, _BLOCKS = 20_000, 500, 80, 4
_LATEST_FOLDS = 3  # the periods that are most like what comes next
_MIN_FOLD_ROWS = 50  # with fewer, a fold's quantile is mostly noise
# A quarter of the misses is kept in reserve for change that no period of the backtest showed.
_MIN_LEVEL_UNDER_TIME = 0.925


def calibrate_conformal(trained: TrainingResult, seed: int = 0) -> ConformalPredictor:
    random = np.random.default_rng(seed)
    if trained.problem.target.classes:
        return _for_classes(trained, random)
    kept = sample_positions(len(trained.scored), _MAX_ROWS, random)
    calibrate = _for_counts if trained.problem.target.deviance else _for_numbers
    return calibrate(trained, trained.scored[kept], trained.held_out[kept, 0], seed)


def _for_classes(trained: TrainingResult, random: np.random.Generator) -> ConformalPredictor:
    """Each class is sampled apart, so that a rare one keeps all its rows."""
    target, truth = trained.problem.target, trained.problem.y[trained.scored]
    most = max(_MAX_ROWS // target.outputs, _ROWS_OF_A_CLASS)
    by_class = pd.Series(truth).groupby(truth).indices.values()
    kept = np.concatenate([rows[sample_positions(len(rows), most, random)] for rows in by_class])
    y, probabilities = truth[kept], trained.held_out[kept]
    own = (np.arange(len(y)), y)
    order = np.argsort(-probabilities[own], kind="stable")
    conformal = ConformalPredictor(target, 1 - probabilities[own][order], labels=y[order])
    if not conformal.supports(REPORTED_LEVEL):
        return conformal
    members = conformal.members(probabilities, REPORTED_LEVEL)
    parts = {f"class {target.classes[label]}": y == label for label in np.unique(y)}
    stands_for = np.bincount(truth)[y] / np.bincount(y)[y]
    coverage = _coverage(members[own], members.sum(axis=1), parts, stands_for)
    return replace(conformal, coverage=coverage)


def _for_numbers(
    trained: TrainingResult, rows: Ints, predictions: Floats, seed: int
) -> ConformalPredictor:
    problem = trained.problem
    y, dtypes = problem.y[rows], problem.features.dtypes
    errors = np.abs(y - predictions)
    columns = [n for n in screen_features(trained, _MAX_COLUMNS, seed) if not is_text(dtypes[n])]
    features = problem.features.take(rows)[columns]
    spread, unseen = fit_error_scale(features, predictions, errors, _blocks(trained, rows), seed)
    floor = 0.0 if problem.y.min() >= 0 else -np.inf
    conformal = ConformalPredictor(problem.target, np.sort(errors / unseen), spread, floor)
    if not conformal.supports(REPORTED_LEVEL):
        return conformal
    if trained.folds.time_column is not None or trained.folds.dated:
        widening = _widening(trained, rows, errors / unseen)
        trend = fit_trend_error(trained, spread.encoder)
        conformal = replace(conformal, widening=widening, trend=trend)
    low, high = conformal.bounds(predictions, unseen, REPORTED_LEVEL)
    constant = replace(conformal, scores=np.sort(errors))
    plain_low, plain_high = constant.bounds(predictions, np.ones(len(y)), REPORTED_LEVEL)
    return replace(
        conformal,
        coverage=_by_prediction(y, predictions, low, high),
        constant_width=float(np.mean(plain_high - plain_low)),
    )


def _for_counts(
    trained: TrainingResult, rows: Ints, rates: Floats, seed: int
) -> ConformalPredictor:
    problem, target = trained.problem, trained.problem.target
    assert target.deviance
    exposure, totals = problem.exposure[rows], problem.totals[rows]
    distribution = fit_distribution(totals, rates, exposure, target.deviance.power)
    transforms = integral_transforms(distribution, totals, rates, exposure, seed)
    scores = np.sort(transforms)
    if trained.folds.time_column is not None:
        # Each row's depth in either tail, as the level of the narrowest interval that holds it.
        depths = np.abs(2 * np.searchsorted(scores, transforms) + 1 - len(rows)) / len(rows)
        wanted = np.quantile(depths, REPORTED_LEVEL) * _widening(trained, rows, depths)
        scores = with_longer_tails(scores, REPORTED_LEVEL, wanted)
    conformal = ConformalPredictor(target, scores, floor=0.0, distribution=distribution)
    if not conformal.supports(REPORTED_LEVEL):
        return conformal
    bounds = conformal.columns(problem.context.take(rows), rates[:, None], REPORTED_LEVEL)
    return replace(conformal, coverage=_by_prediction(totals, rates * exposure, **bounds))


def _by_prediction(
    y: Floats, predictions: Floats, low: Floats, high: Floats
) -> tuple[Coverage, ...]:
    thirds = np.array_split(np.argsort(predictions, kind="stable"), 3)
    names = (f"{third} third of predictions" for third in ("lowest", "middle", "highest"))
    parts = dict(zip(names, thirds, strict=True))
    return _coverage((low <= y) & (y <= high), high - low, parts, np.ones(len(y)))


def _widening(trained: TrainingResult, rows: Ints, scores: Floats) -> float:
    """Later rows are not exchangeable with the held-out ones, so pooled scores promise too much.

    The intervals are widened until they would have held in each of the latest periods.
    """
    folds = [scores[among(rows, test)] for _, test in trained.folds.splits]
    latest = [] if trained.folds.dated else folds[-_LATEST_FOLDS:]
    latest = [each for each in latest if len(each) >= _MIN_FOLD_ROWS]
    # The first fold's model had too few rows to be like the delivered one.
    typical = np.concatenate(folds[1:]) if len(latest) == _LATEST_FOLDS < len(folds) else scores
    needed = [np.quantile(each, REPORTED_LEVEL) for each in latest]
    needed.append(np.quantile(typical, _MIN_LEVEL_UNDER_TIME))
    pooled = np.quantile(scores, REPORTED_LEVEL)
    return float(max(needed) / pooled) if pooled else 1.0


def _blocks(trained: TrainingResult, rows: Ints) -> Ints:
    """A few blocks of rows in which groups and periods stay whole: folds, if there are enough."""
    splits = scored_splits(trained)
    if len(splits) < _BLOCKS:
        return np.unique(trained.folds.units[rows], return_inverse=True)[1] % _BLOCKS
    blocks = np.zeros(len(rows), int)
    for fold, (_, test) in enumerate(splits):
        blocks[among(rows, test)] = fold * _BLOCKS // len(splits)
    return blocks


def _coverage(
    covered: Floats, sizes: Floats, parts: dict[str, Ints], stands_for: Floats
) -> tuple[Coverage, ...]:
    def of(name: str, rows: Ints) -> Coverage:
        weights = stands_for[rows]
        share, size = (float(np.average(each[rows], weights=weights)) for each in (covered, sizes))
        return Coverage(name, round(weights.sum()), share, size)

    return tuple(of(*part) for part in {"all": np.arange(len(covered)), **parts}.items())
