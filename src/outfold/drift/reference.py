"""What a model remembers of its training rows, so that a batch can be judged without them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from outfold.arrays import Floats, Ints
from outfold.drift.clocks import time_order
from outfold.drift.sampling import sample_positions
from outfold.drift.sketch import Sketch
from outfold.metrics import Metric, Score, get_metric
from outfold.problem import Target
from outfold.storage import storable

if TYPE_CHECKING:
    from outfold.engine.trained import Trained

# A level that fewer rows hold could be someone's name.
_LEAST_ROWS_TO_NAME = 5
_MOST_CELLS = 600_000


@storable
@dataclass(frozen=True)
class Reference:
    """A sample of the training rows as coarse codes, with no identifier, text or rare level."""

    sketch: Sketch
    # How many training rows the sample stands for.
    rows: int
    # Rows with the same number belong together. The numbers say nothing else.
    units: Ints
    # Whether the units are groups, areas or copies, rather than stretches of time.
    grouped: bool
    group: str | None
    # The sketch's rows that have a held-out prediction, and for those alone:
    scored: Ints
    y: Floats
    held_out: Floats
    # How much the log loss or the RMSE rises when each column is shuffled, as a share of it.
    importance: dict[str, float]
    # The training score with every row counted once, as a batch's rows are.
    score: Score
    payoff: Floats | None
    costs: Floats | None

    def metric(self, target: Target) -> Metric:
        return replace(get_metric(self.score.metric, target), payoff=self.payoff, costs=self.costs)


def build_reference(
    trained: "Trained",
    importance: dict[str, float],
    seed: int = 0,
    identifiers: Collection[str] = (),
) -> Reference:
    """`identifiers` are features to leave out. Without `importance`, all columns count alike."""
    problem, folds = trained.problem, trained.folds
    group = folds.column if folds.kind in ("group", "group_time") else None
    time = {"time": folds.column, "group_time": folds.second_column}.get(folds.kind)
    names = [name for name in problem.features if name != group and name not in identifiers]
    most = int(np.clip(_MOST_CELLS // (len(names) + problem.target.outputs), 1_500, 20_000))
    rows, duration = _sample(trained, most, seed), 0.0
    if time is not None:
        times = (problem.features if time in problem.features else problem.context)[time]
        order, duration = time_order(times.take(rows))
        rows = rows[order]
    sketch = Sketch.of(problem.features[names].take(rows), _LEAST_ROWS_TO_NAME)

    among_scored = np.searchsorted(trained.scored, rows).clip(max=len(trained.scored) - 1)
    scored = np.flatnonzero(trained.scored[among_scored] == rows)
    reliance = np.array([max(importance.get(name, 0), 0) for name in names], dtype=float)
    y, held_out = problem.y[rows[scored]], trained.held_out[among_scored[scored]]
    reliance /= max(get_metric(None, problem.target).score(y, held_out), 1e-300)
    if not importance:
        reliance = np.isin(names, trained.ensemble.columns) * 1.0
    return Reference(
        sketch=replace(sketch, time=time, duration=duration),
        rows=len(problem),
        units=np.unique(folds.units[rows], return_inverse=True)[1].astype(np.int32),
        grouped=folds.kind != "time",
        group=group,
        scored=scored.astype(np.int32),
        y=y,
        held_out=held_out,
        importance=dict(zip(names, reliance.tolist(), strict=True)),
        score=_unweighted_score(trained),
        payoff=trained.metric.payoff,
        costs=trained.metric.costs,
    )


def _unweighted_score(trained: "Trained") -> Score:
    score, metric = trained.score, trained.metric
    y, weights = trained.problem.y[trained.scored], trained.problem.weights[trained.scored]
    if np.ptp(weights) == 0:
        return score
    gap = metric.score(y, trained.held_out) - metric.score(y, trained.held_out, weights)
    moved = np.add([score.value, score.low, score.high], gap)
    value, low, high = moved.clip(metric.lowest, metric.highest).tolist()
    return replace(score, value=value, low=low, high=high)


def _sample(trained: "Trained", most: int, seed: int) -> Ints:
    """Rows from the whole table, or from the scored ones if that would hold too few of them."""
    count = len(trained.problem)
    if count > most and len(trained.scored) < count / 3 and trained.folds.kind == "random":
        return trained.scored[sample_positions(len(trained.scored), most, seed)]
    return sample_positions(count, most, seed)
