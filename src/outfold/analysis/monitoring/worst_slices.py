"""Worst-slice analysis: the subgroups of the training rows on which the model does worst."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from outfold.analysis.drift.binning import (
    MISSING,
    BinnedTable,
    Bins,
    LevelBins,
    bin_counts,
    value_text,
)
from outfold.analysis.drift.sampling import halves
from outfold.analysis.monitoring.relative_loss import RelativeLoss, score_text
from outfold.core.arrays import Floats, Ints
from outfold.core.findings import Finding
from outfold.core.metrics import Score, decide
from outfold.core.rounding import metric_label, number, percent
from outfold.core.stats import sample_positions

if TYPE_CHECKING:
    from outfold.learn.trained import TrainingResult

# A smaller slice cannot be scored reliably, and a larger one is most of the table.
_MIN_ROWS, _MIN_SHARE, _MAX_SHARE = 15, 0.05, 0.6
_MAX_CELLS, _MAX_COLUMNS, _SLICES = 400_000, 150, 3  # bounds on time
_TAILS = (0.1, 0.25, 0.5)  # the shares of a number column that are tried from each end


@dataclass(frozen=True)
class Slice:
    column: str
    # Such as "age ≥ 60".
    where: str
    share: float
    # The rows that had no part in choosing the slice, and their score. Its baseline is theirs too.
    rows: int
    score: Score
    rise: float


@dataclass(frozen=True)
class WorstSlices:
    overall: Score
    higher_is_better: bool
    # Those that are significantly worse first. Empty if rows are too few.
    slices: tuple[Slice, ...]

    def is_worse(self, part: Slice) -> bool:
        """Whether its whole interval is worse than the overall score."""
        if self.higher_is_better:
            return part.score.high < self.overall.value
        return part.score.low > self.overall.value

    @property
    def finding(self) -> Finding:
        """Nearly every table has a harder part, so only one where the model is of no use warns."""
        if not self.slices:
            message = "There are too few rows to choose a worst slice and score it on others."
            return Finding("worst_slice", "not_run", message)
        sign = 1 if self.higher_is_better else -1
        worse = [each for each in self.slices if self.is_worse(each)]
        useless = [each for each in worse if sign * (each.score.value - each.score.baseline) <= 0]
        part = (useless or self.slices)[0]
        figures = (
            f"{part.where} ({percent(part.share)} of rows), the "
            f"{metric_label(self.overall.metric)} is {score_text(part.score)}, against "
            f"{number(self.overall.value)} overall."
        )
        found = Finding("worst_slice", "passed", "", (part.column,), value=part.score.value)
        if not worse:
            message = "No slice is significantly worse than the whole. In the likeliest, "
            message += f"where {figures}"
            return replace(found, message=message)
        message = (
            f"Where {figures} Ignoring every feature gives {number(part.score.baseline)} there."
        )
        if not useless:
            return replace(found, message=message, note=True)
        message += " So do not rely on the model for those rows."
        return replace(found, status="warned", message=message)


def worst_slices(
    trained: "TrainingResult", seed: int = 0, importance: dict[str, float] | None = None
) -> WorstSlices:
    """Half of the held-out rows choose the slices and the other half score them.

    The worst of many slices would look bad by chance alone on the rows that chose it. Of a wide
    table, only the most important columns are tried.
    """
    problem, folds = trained.problem, trained.folds
    names = [name for name in problem.features if name != folds.column]
    names = sorted(names, key=lambda name: -(importance or {}).get(name, 0))[:_MAX_COLUMNS]
    most = int(np.clip(_MAX_CELLS // max(len(names), 1), 1_000, 20_000))
    picked = sample_positions(len(trained.scored), most, seed)
    rows, predictions = trained.scored[picked], trained.held_out[picked]
    y, weights, units = problem.y[rows], problem.weights[rows], folds.units[rows]
    binned = BinnedTable.of(problem.features[names].take(rows), _MIN_ROWS)
    scoring = halves(units, seed)
    losses = problem.target.row_losses(y, predictions)[~scoring]
    if (costs := trained.metric.costs) is not None:
        losses = costs[y, decide(predictions, trained.metric.payoff)][~scoring]
    # One wild error must not decide which slice is the worst.
    losses = np.minimum(losses, np.quantile(losses, 0.99))
    worst = [
        _worst_cut(name, binning, codes[~scoring], losses)
        for (name, binning), codes in zip(binned.bins.items(), binned.codes.T, strict=True)
        if binning.kind != "text"
    ]
    relative = RelativeLoss(trained.metric, trained.score)
    featureless = np.broadcast_to(problem.target.constant(y, weights), predictions.shape)
    slices: list[Slice] = []
    for _, name, first, last in sorted(filter(None, worst), key=lambda found: -found[0])[
        : 3 * _SLICES
    ]:
        codes = binned.codes[:, binned.positions([name])[0]]
        inside = (codes >= first) & (codes <= last)
        held = np.flatnonzero(inside & scoring)
        if len(held) < _MIN_ROWS or len(slices) == _SLICES:
            continue
        rise = relative.rise(trained.metric.score(y[held], predictions[held], weights[held]))
        if np.isfinite(rise):
            # A slice may lie in a block of time or two, which hardly vary when resampled.
            error = max(
                relative.replicates(y[held], predictions[held], [weights[held]], seed, drawn).std()
                for drawn in ((units[held], None) if folds.kind == "time" else (units[held],))
            )
            baseline = trained.metric.score(y[held], featureless[held], weights[held])
            score = replace(relative.score(rise, error), baseline=baseline)
            where = _where(name, binned.bins[name], first, last)
            slices.append(Slice(name, where, float(inside.mean()), len(held), score, rise))
    found = WorstSlices(trained.score, trained.metric.higher_is_better, ())
    slices.sort(key=lambda each: (not found.is_worse(each), -each.rise))
    return replace(found, slices=tuple(slices))


def _worst_cut(
    name: str, binning: Bins, codes: Ints, losses: Floats
) -> tuple[float, str, int, int] | None:
    """The level, tail or missing rows with the highest lower bound on the loss, and their codes."""
    counts = np.append(0, bin_counts(codes).cumsum())
    sums = np.append(0, np.bincount(codes, losses, MISSING + 1).cumsum())
    if isinstance(binning, LevelBins):
        first = last = np.arange(len(binning.names))
    else:
        top, known = len(binning.knots) - 1, counts[MISSING]
        lows = np.searchsorted(counts, known * np.array(_TAILS)) - 1
        highs = np.searchsorted(counts, known * (1 - np.array(_TAILS)), side="right") - 1
        # The last entries leave out the commonest end, as "above zero" does.
        first = np.concatenate([np.zeros(len(lows) + 1, dtype=int), highs, [1]]).clip(0, MISSING)
        last = np.concatenate([lows, [top - 1], np.full(len(highs) + 1, top)]).clip(0)
    first, last = np.append(first, MISSING), np.append(last, MISSING)
    sizes = counts[last + 1] - counts[first]
    usable = (sizes >= max(_MIN_ROWS, _MIN_SHARE * len(codes))) & (sizes <= _MAX_SHARE * len(codes))
    if not usable.any():
        return None
    first, last, sizes = first[usable], last[usable], sizes[usable]
    floors = (sums[last + 1] - sums[first]) / sizes - losses.std() / np.sqrt(sizes)
    best = floors.argmax()
    return float(floors[best]), name, int(first[best]), int(last[best])


def _where(name: str, binning: Bins, first: int, last: int) -> str:
    if first == MISSING:
        return f"{name} is missing"
    if isinstance(binning, LevelBins):
        return f"{name} is {binning.names[first]}"
    end = value_text(binning.knots[first or last], binning.kind)
    return f"{name} {'≥' if first else '≤'} {end}"
