"""The coverage of predicted quantiles on held-out rows: by level, and within segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from outfold.analysis.assessment.totals import segment_of
from outfold.analysis.explanation.sampling import is_text
from outfold.core.arrays import Ints
from outfold.core.findings import Finding
from outfold.core.problem_types.quantile import pinball_losses
from outfold.core.stats import Z_95, clustered_share
from outfold.learn.trained import TrainingResult

# Enough rows to tell a coverage within about ten points. The columns bound the time.
_MIN_ROWS, _MAX_COLUMNS = 50, 30
# A miss is worth a warning from this many points on, at this chance of a false one in a run.
_NOTABLE_MISS, _FALSE_ALARMS = 0.05, 0.01


@dataclass(frozen=True)
class Coverage:
    level: float
    # The share of rows at or below the quantile, with its 95% interval.
    covered: float
    low: float
    high: float
    # The share strictly below. Where the target has ties, a right quantile has its level between.
    below: float
    pinball: float
    # In standard errors.
    surprise: float

    @property
    def miss(self) -> float:
        return max(self.level - self.covered, self.below - self.level, 0)


@dataclass(frozen=True)
class Segment:
    name: str
    # None for all rows, or a part of the predictions.
    column: str | None
    rows: int
    levels: tuple[Coverage, ...]
    # The mean distance between the lowest and the highest output.
    width: float

    @property
    def worst(self) -> Coverage:
        return max(self.levels, key=lambda each: each.surprise)


@dataclass(frozen=True)
class QuantileCoverage:
    overall: Segment
    by_prediction: list[Segment]
    # The most surprising first.
    by_feature: list[Segment]
    finding: Finding


def quantile_coverage(trained: TrainingResult, importance: dict[str, float]) -> QuantileCoverage:
    """Segments are ranges and levels of the most important features, and of the time."""
    problem, scored = trained.problem, trained.scored
    overall = _segment(trained, "all rows", None, np.arange(len(scored)))
    medians = pd.Series(trained.held_out[:, 0], name="the predicted median")
    by_prediction = [_segment(trained, name, None, rows) for name, rows in _parts(medians)]
    names = sorted(problem.features, key=lambda name: -importance.get(name, 0))[:_MAX_COLUMNS]
    columns = {
        name: problem.features[name] for name in names if not is_text(problem.features[name].dtype)
    }
    if (time := trained.folds.time_column) in problem.context:
        columns[time] = problem.context[time]
    by_feature = [
        _segment(trained, label, name, rows)
        for name, column in columns.items()
        for label, rows in _parts(column.take(scored).reset_index(drop=True))
    ]
    by_feature.sort(key=lambda segment: -segment.worst.surprise)
    finding = _finding([overall, *by_prediction, *by_feature])
    return QuantileCoverage(overall, by_prediction, by_feature, finding)


def _parts(column: pd.Series) -> Iterator[tuple[str, Ints]]:
    segments = segment_of(column)
    for code, label in enumerate(segments.categories):
        if _MIN_ROWS <= len(rows := np.flatnonzero(segments.codes == code)) < len(column):
            yield f"{column.name} is {label}", rows


def _segment(trained: TrainingResult, name: str, column: str | None, rows: Ints) -> Segment:
    problem, positions, predictions = trained.problem, trained.scored[rows], trained.held_out[rows]
    y, units, weights = (
        problem.y[positions],
        trained.folds.units[positions],
        problem.weights[positions] + 1e-12,
    )
    shares, levels = weights / weights.sum(), []
    for level, quantile in zip(problem.target.quantiles, predictions.T[1:], strict=True):
        covered, low, high = clustered_share(y <= quantile, shares, units)
        below = float(shares @ (y < quantile))
        surprise = Z_95 * max(level - covered, 0) / max(high - covered, 1e-12)
        if below > level:
            least = clustered_share(y < quantile, shares, units)[1]
            surprise = Z_95 * (below - level) / max(below - least, 1e-12)
        loss = float(shares @ pinball_losses(y, quantile[:, None], level))
        levels.append(Coverage(level, covered, low, high, below, loss, surprise))
    return Segment(
        name, column, len(rows), tuple(levels), float(shares @ np.ptp(predictions, axis=1))
    )


def _finding(segments: list[Segment]) -> Finding:
    tests = [(segment, each) for segment in segments for each in segment.levels]
    needed = -ndtri(_FALSE_ALARMS / 2 / len(tests))
    missed = [
        (s, each) for s, each in tests if each.surprise > needed and each.miss >= _NOTABLE_MISS
    ]
    if not missed:
        message = (
            f"The quantiles cover as they should, overall and in {len(segments) - 1} segments."
        )
        return Finding("quantile_coverage", "passed", message)
    segment, worst = max(missed, key=lambda pair: pair[1].miss)
    share = worst.covered if worst.covered < worst.level else worst.below
    message = (
        f"Where {segment.name}, the {worst.level} quantile covers {share:.0%} of the "
        f"{segment.rows:,} held-out rows. Do not rely on it there. More such rows, or features "
        "that explain them, would help."
    )
    columns = tuple(dict.fromkeys(s.column for s, _ in missed if s.column))
    return Finding("quantile_coverage", "warned", message, columns, value=worst.miss)
