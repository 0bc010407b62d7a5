"""The promotion rule: a paired test of the challenger against the champion.

A challenger is promoted if it scores better on rows that neither model trained on, and the 95%
interval of its gain lies above zero. With a `margin` it is a non-inferiority test: the interval
need only rule out a loss more than that share above the champion's.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.monitoring.models import reference_of
from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.core.problem import Target
from outfold.core.stats import jackknife_error
from outfold.data.classes import class_positions
from outfold.data.targets import coded_numbers

_MAX_PARTS = 60  # the jackknife scores both models once for each part


@dataclass(frozen=True)
class NonInferiorityTest:
    metric: str
    rows: int
    units: int  # independent ones: groups, blocks of time, sets of duplicates or single rows
    champion: float
    challenger: float
    # By how much the challenger is better, with a 95% interval. NaN if these rows cannot tell.
    gain: float
    low: float
    high: float
    # The non-inferiority bound, zero or less, which the gain must be shown to be above.
    least: float
    # One-sided, against a gain of `least`.
    p_value: float

    @property
    def wins(self) -> bool:
        return self.gain > 0 and self.low > self.least


@dataclass(frozen=True)
class ModelPredictions:
    # Each model decides classes by its own threshold, which its metric carries.
    metric: Metric
    predictions: Floats


def compare_models(
    champion: ServedPredictor,
    challenger: ServedPredictor,
    rows: pd.DataFrame,
    units: Ints,
    margin: float,
    weights: Floats | None = None,
    champion_rows: pd.DataFrame | None = None,
) -> NonInferiorityTest:
    """By the challenger's metric. A class that a model never met gets no probability from it.

    `champion_rows` are the same rows, with the champion's own features of related tables.
    """
    reference, target = reference_of(challenger)
    labels, classes = rows[target.name], champion.parts[MAIN].target.classes
    if target.classes:
        known = class_positions(pd.Series(classes), target.classes)
        lost = [name for name, at in zip(classes, known, strict=True) if at < 0]
        if lost:
            target = Target(target.name, "multiclass", (*target.classes, *lost))
        y = class_positions(labels, target.classes)
    else:
        y = coded_numbers(labels, target)
    y, exposure = target.per_exposure(rows, y)
    weights = exposure if weights is None else exposure * weights
    usable = (y >= 0 if target.classes else np.isfinite(y)) & (weights > 0)
    metric = target.metric(reference.score.metric)
    if (costs := reference.costs) is not None:
        metric = replace(metric, costs=1 - np.eye(target.outputs))
        metric.costs[: len(costs), : len(costs)] = costs  # type: ignore[index]
    pairs = (champion, rows if champion_rows is None else champion_rows), (challenger, rows)
    old, new = (_predictions(model, frame[usable], metric, target) for model, frame in pairs)
    return non_inferiority_test(old, new, y[usable], weights[usable], units[usable], margin)


def non_inferiority_test(
    champion: ModelPredictions,
    challenger: ModelPredictions,
    y: Floats,
    weights: Floats,
    units: Ints,
    margin: float,
) -> NonInferiorityTest:
    """A paired jackknife over whole units, which serves any metric."""
    metric, units = challenger.metric, pd.factorize(units)[0]
    parts = min(len(np.unique(units)), _MAX_PARTS)
    if parts < 2:
        return NonInferiorityTest(metric.name, len(y), parts, *[np.nan] * 7)

    def gain(weights: Floats) -> float:
        old, new = (e.metric.loss(y, e.predictions, weights) for e in (champion, challenger))
        return old - new

    found = gain(weights)
    without = np.array([gain(weights * (units % parts != part)) for part in range(parts)])
    error = max(jackknife_error(without), 1e-300)
    half_width = float(special.stdtrit(parts - 1, 0.975)) * error
    old, new = (e.metric.score(y, e.predictions, weights) for e in (champion, challenger))
    least = -margin * abs(metric.highest - old if metric.higher_is_better else old)
    with np.errstate(over="ignore"):
        p_value = float(special.stdtr(parts - 1, np.float64(least - found) / error))
    interval, count = (found, found - half_width, found + half_width), int(units.max()) + 1
    return NonInferiorityTest(metric.name, len(y), count, old, new, *interval, least, p_value)


def _predictions(
    model: ServedPredictor, rows: pd.DataFrame, metric: Metric, target: Target
) -> ModelPredictions:
    main, own = model.parts[MAIN], model.predict(rows)
    if not target.classes:
        return ModelPredictions(metric, own)
    at = class_positions(pd.Series(main.target.classes), target.classes)
    predictions = np.zeros((len(rows), target.outputs))
    predictions[:, at] = own
    if (payoff := main.recipe.payoff) is not None:
        wider = np.full((target.outputs,) * 2, payoff.min() - 1.0)
        wider[np.ix_(at, at)] = payoff
        metric = replace(metric, payoff=wider)
    return ModelPredictions(metric, predictions)
