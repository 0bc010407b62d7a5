"""The drift reference: what a model keeps of its training rows, to compare batches with."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.drift.backtest import period_scores
from outfold.analysis.drift.binning import BinnedTable, Distortion, rank_scores
from outfold.analysis.drift.design_effect import DesignEffect, RowDependence
from outfold.analysis.drift.joint_tests import classifier_two_sample_test
from outfold.analysis.drift.sampling import halves
from outfold.analysis.drift.synthetic import sorted_columns, synthesise
from outfold.analysis.drift.synthetic_targets import draw_targets
from outfold.analysis.drift.time_columns import time_order
from outfold.core.arrays import Floats, Ints
from outfold.core.disclosure import MIN_ROWS, secret_generator
from outfold.core.metrics import Metric, Score
from outfold.core.problem import Problem, Target
from outfold.core.stats import sample_positions
from outfold.core.storage import storable
from outfold.data.stacking import stacked_column
from outfold.data.structure.groups import group_codes
from outfold.data.structure.times import is_sorted

if TYPE_CHECKING:
    from outfold.learn.trained import TrainingResult

_MAX_CELLS = 600_000  # bounds the size of the model folder
_MIN_LEARNT = 1_500  # rows with a target that the sample keeps, however many have none
_MAX_DRAWS, _MAX_DRAWN = 8, 32_000  # draws of the targets, and targets: more add little precision
# A smaller error in a correlation is no step toward an alarm, which needs 0.2 by default.
_MIN_ERROR = 0.03
# Bounds on the time and on the size of the model. The largest errors are corrected.
_MAX_COLUMNS, _MAX_PAIRS = 2_000, 100_000
# With twice the rows to learn from, the classifier parts the tables by up to twice the distance.
_WITH_ALL_ROWS = 2
# An AUC of 1 would leave no room above it.
_HIGHEST_AUC = 0.999


@storable("drift_reference")
@dataclass(frozen=True)
class Reference:
    """Synthetic records that are distributed as the training rows are, in bins."""

    records: BinnedTable
    # How many training rows the sample stands for.
    rows: int
    # Rows with the same number belong together. The numbers say nothing else.
    units: Ints
    # Whether the units are groups, areas or copies, rather than stretches of time.
    grouped: bool
    group: str | None
    # The records that have a held-out prediction, and for those alone a drawn target and that.
    scored: Ints
    y: Floats
    held_out: Floats
    # How much the log loss or the RMSE rises when each column is shuffled, as a share of it.
    importance: dict[str, float]
    # The training score with every row counted once, as a batch's rows are.
    score: Score
    payoff: Floats | None
    costs: Floats | None
    # Under time, the real held-out scores by period: see `period_scores`.
    backtest: tuple[Floats, ...] = ()
    # Under time, the delivered model's score on all its own rows, of which the first had no fold.
    in_sample: float | None = None
    # If the targets are rates, the exposure that was drawn with each.
    exposure: Floats | None = None
    # Further draws of `y`. An estimate averages over them, to be rid of the noise of one draw.
    redrawn: tuple[Floats, ...] = ()

    @property
    def weights(self) -> Floats:
        return row_weights(self.exposure, len(self.y))

    def losses(self, target: Target) -> Floats:
        """Each scored record's share of the loss."""
        return target.row_losses(self.y, self.held_out) * self.weights

    def metric(self, target: Target) -> Metric:
        return replace(target.metric(self.score.metric), payoff=self.payoff, costs=self.costs)


def row_weights(exposure: Floats | None, rows: int) -> Floats:
    """Every row counts once, unless rows have an exposure. The mean is 1."""
    return np.ones(rows) if exposure is None else exposure / (exposure.mean() or 1)


def build_reference(
    trained: "TrainingResult",
    importance: dict[str, float],
    seed: int = 0,
    identifiers: Collection[str] = (),
    table: pd.DataFrame | None = None,
) -> Reference:
    """`identifiers` are features to leave out. Without `importance`, all columns count alike.

    `table` is the whole training table. Its rows that were not learnt from, as for lack of a
    target, belong in the reference too, since a later batch will hold their like.
    """
    problem, folds = trained.problem, trained.folds
    group, time = folds.group_column, folds.time_column
    names = [name for name in problem.features if name != group and name not in identifiers]
    most = int(np.clip(_MAX_CELLS // (len(names) + problem.target.outputs), 1_500, 20_000))
    rows, duration = _sample(trained, most, seed), 0.0
    frame = pd.concat([problem.features.take(rows), problem.context.take(rows)], axis=1)
    frame = frame[list(dict.fromkeys([*names, *filter(None, (group, time))]))]
    if table is not None and len(table) > len(problem):
        rows, frame = _with_unused_rows(problem, rows, frame, table, most, seed)
    if time is not None:
        order, duration = time_order(frame[time])
        rows, frame = rows[order], frame.take(order)
    binned = BinnedTable.of(frame[names], MIN_ROWS)
    known = problem.y[rows[rows >= 0]]
    generator = secret_generator(seed, known, binned.codes)
    targets = pd.factorize(known)[0] if problem.target.classes else known
    if time is None and is_sorted(targets) and not sorted_columns(binned).any():
        # A record's place in the file would tell the target of the rows that it stands for.
        order = generator.permutation(len(rows))
        rows, frame = rows[order], frame.take(order)
        binned = replace(binned, codes=binned.codes[order])
    grouped = folds.kind != "time"
    units = np.where(rows < 0, rows, folds.units[rows.clip(0)]) if grouped else rows
    if group is not None and rows.min() < 0:
        of_group = pd.Series(units).groupby(group_codes(frame[group])).transform("max")
        units = np.where(rows < 0, of_group, units)
    units = pd.factorize(units)[0].astype(np.int32)

    among_scored = np.searchsorted(trained.scored, rows).clip(max=len(trained.scored) - 1)
    scored = np.flatnonzero(trained.scored[among_scored] == rows)
    rises = np.array([max(importance.get(name, 0), 0) for name in names], dtype=float)
    y, held_out = problem.y[rows[scored]], trained.held_out[among_scored[scored]]
    exposure = problem.exposure[rows[scored]]
    rises /= max(problem.target.metric().score(y, held_out, exposure), 1e-300)
    if not importance:
        rises = np.isin(names, trained.ensemble.columns) * 1.0

    synthetic, predictions = synthesise(binned, units, scored, held_out, generator)
    distortion = _distortion(binned, synthetic, units, scored, held_out, generator)
    draws = draw_targets(
        problem.target,
        y,
        exposure,
        list(binned.bins.values()),
        np.vstack([binned.codes[scored], synthetic.codes[scored]]),
        np.vstack([held_out, predictions]),
        units[scored],
        generator,
    )
    # Each draw of rates has its own exposures, and the reference keeps one set of those.
    count = 1 if problem.target.exposure else int(np.clip(_MAX_DRAWN // len(y), 1, _MAX_DRAWS))
    drawn, drawn_exposures = zip(*islice(draws, count), strict=True)
    if trained.metric.is_custom:
        # A user's metric may take a logarithm. Others are spared the clip, which lowers the loss.
        drawn = tuple(each.clip(y.min(), y.max()) for each in drawn)
    return Reference(
        records=replace(synthetic, time=time, duration=duration, distortion=distortion),
        rows=len(problem if table is None else table),
        units=units,
        grouped=grouped,
        group=group,
        scored=scored.astype(np.int32),
        y=drawn[0],
        held_out=predictions,
        importance=dict(zip(names, rises.tolist(), strict=True)),
        score=_unweighted_score(trained),
        payoff=trained.metric.payoff,
        costs=trained.metric.costs,
        backtest=() if time is None else period_scores(trained.metric, y, held_out, exposure),
        exposure=drawn_exposures[0] if problem.target.exposure else None,
        in_sample=None if time is None else _in_sample_score(trained, rows[rows >= 0]),
        redrawn=drawn[1:],
    )


def _unweighted_score(trained: "TrainingResult") -> Score:
    score, metric = trained.score, trained.metric
    y, weights = trained.problem.y[trained.scored], trained.problem.weights[trained.scored]
    exposure = trained.problem.exposure[trained.scored]
    if np.allclose(weights / exposure, weights[0] / exposure[0]):
        return score
    offset = metric.score(y, trained.held_out, exposure) - metric.score(
        y, trained.held_out, weights
    )
    moved = np.add([score.value, score.low, score.high], offset)
    value, low, high = moved.clip(metric.lowest, metric.highest).tolist()
    return replace(score, value=value, low=low, high=high)


def _in_sample_score(trained: "TrainingResult", rows: Ints) -> float:
    problem = trained.problem.take(rows)
    predictions = trained.ensemble.predict(problem.all_columns)
    return trained.metric.score(problem.y, predictions, problem.exposure)


def _sample(trained: "TrainingResult", most: int, seed: int) -> Ints:
    """Rows from the whole table, or from the scored ones if that would hold too few of them."""
    count = len(trained.problem)
    if count > most and len(trained.scored) < count / 3 and trained.folds.kind == "random":
        return trained.scored[sample_positions(len(trained.scored), most, seed)]
    return sample_positions(count, most, seed)


def _with_unused_rows(
    problem: Problem, rows: Ints, frame: pd.DataFrame, table: pd.DataFrame, most: int, seed: int
) -> tuple[Ints, pd.DataFrame]:
    """The sample with the table's other rows in their share, in file order and numbered below 0."""
    unused = np.setdiff1d(np.arange(len(table)), problem.rows - 1)
    share = min(len(rows) / len(problem), max(most / len(table), _MIN_LEARNT / len(problem)))
    kept = sample_positions(len(rows), round(share * len(problem)), seed)
    unused = unused[sample_positions(len(unused), min(round(share * len(unused)), most), seed)]
    rows, others = rows[kept], table.take(unused).reindex(columns=frame.columns)
    parts = [part.reset_index(drop=True) for part in (frame.take(kept), others)]
    both = pd.DataFrame({name: stacked_column(parts, name) for name in frame})
    order = np.argsort(np.append(problem.rows[rows] - 1, unused))
    return np.append(rows, -1 - unused)[order], both.take(order)


def _distortion(
    real: BinnedTable,
    synthetic: BinnedTable,
    units: Ints,
    scored: Ints,
    predictions: Floats,
    generator: np.random.Generator,
) -> Distortion:
    """How far the records are from their rows, measured while the rows are still at hand."""
    # Shuffling weakens correlations most where a column has few values.
    names = sorted(real.ordered, key=lambda name: len(np.unique(real.select([name]).codes)))
    names = names[:_MAX_COLUMNS]
    errors = np.triu(_correlations(real.select(names)) - _correlations(synthetic.select(names)), 1)
    pairs = np.argwhere(np.abs(errors) >= max(_MIN_ERROR, len(real) ** -0.5))
    pairs = pairs[np.argsort(-np.abs(errors[tuple(pairs.T)]), kind="stable")[:_MAX_PAIRS]]
    auc = _auc_without_drift(real, units, scored, predictions, generator)
    return Distortion(auc, tuple(names), pairs.astype(np.int32), errors[tuple(pairs.T)])


def _correlations(binned: BinnedTable) -> Floats:
    ranks = rank_scores(binned.codes)
    ranks /= np.maximum(ranks.std(axis=0), 1e-6)
    return ranks.T @ ranks / len(ranks)


def _auc_without_drift(
    real: BinnedTable,
    units: Ints,
    scored: Ints,
    predictions: Floats,
    generator: np.random.Generator,
) -> float:
    """The classifier test of half of the rows against records made from the other half."""
    seed = int(generator.integers(2**31))
    in_batch = halves(units, seed)
    kept = ~in_batch[scored]
    if not kept.any() or not in_batch.any():
        return 0.5
    source = synthesise(
        replace(real, codes=real.codes[~in_batch]),
        pd.factorize(units[~in_batch])[0],
        np.cumsum(~in_batch)[scored[kept]] - 1,
        predictions[kept],
        generator,
    )[0]
    codes = np.vstack([source.codes, real.codes[in_batch]])
    dependence = RowDependence(units[~in_batch], units[in_batch])
    effects = DesignEffect(*np.ones((2, len(real.bins))))  # only the AUC is needed
    auc = classifier_two_sample_test(source, codes, dependence, effects, seed).auc
    return float(np.clip(special.ndtr(special.ndtri(auc) * _WITH_ALL_ROWS), 0.5, _HIGHEST_AUC))
