"""The loss that a batch's labels give, judged alone and pooled with the batches before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from outfold.analysis.monitoring.expected_score import ScoredBatch
from outfold.analysis.monitoring.loss_spread import LossSpread
from outfold.analysis.monitoring.relative_loss import MAX_CLEARED_LOSS
from outfold.core.arrays import Floats
from outfold.core.metrics import Score
from outfold.core.settings.analysis import VerdictSettings

MIN_LABELS = 20  # fewer give no usable standard error of their own
# However erratic the backtest was, it excuses a score of this many times the claimed one at most:
_MAX_USUAL, _MAX_EXCUSED = 1.3, 1.75  # as usual, and as not harmful
# Levels that hold however many batches came before: for a loss that is not usual, and for a gross
# one that a few extreme rows might explain. Both fail a run, so both are strict.
_UNUSUAL, _BY_EXTREMES = 0.002, 0.01
_SIGNALLED = 0.05  # the one-sided level for a rise that another test has signalled
# Of the chance of a false alarm. It is not spent, or an old model's lasting harm could never show.
_POOLED_SHARE = 0.02
_MAX_POOLED = 12  # batches: a year of months
# The digests by which two batches are seen to share rows, and the share at which they count once.
_SKETCH_SIZE, _MAX_SHARED = 32, 0.25
_MAX_REPEATS = 0.05  # where more rows repeat within a batch, equal rows need not be the same row


@dataclass(frozen=True)
class Measurement:
    """What is kept of a labelled batch, to pool it with later ones."""

    # Its loss over the claimed loss, less 1.
    rise: float
    rows: int
    # The lowest digests of its rows (a bottom-k sketch).
    sketch: tuple[int, ...] = ()
    # See `ageing.age_of`. Only a batch that is read from the history has one.
    age: float = 0.0

    def overlaps(self, other: "Measurement") -> bool:
        if not self.sketch or not other.sketch:
            return False
        last = min(self.sketch[-1], other.sketch[-1])
        ours, theirs = ({at for at in each.sketch if at <= last} for each in (self, other))
        return len(ours & theirs) > _MAX_SHARED * min(len(ours), len(theirs))


@dataclass(frozen=True)
class Pooled:
    """The latest labelled batches taken together, with the score at which they are harmful."""

    batches: int
    rows: int
    score: float
    limit: float


@dataclass(frozen=True)
class RealisedLoss:
    score: Score
    # The score that it was held to.
    claimed: float
    measurement: Measurement
    outcome: Literal["usual", "unclear", "harmful"]
    # The scores at which this batch alone stops being usual, and becomes harmful.
    usual_limit: float
    harmful_limit: float
    # The scores of the backtest's periods nearest to this batch's length, if the model has one.
    periods: Floats | None
    # Set if it took earlier batches to show harm.
    pooled: Pooled | None


def judge_loss(
    spread: LossSpread,
    batch: ScoredBatch,
    y: Floats,
    settings: VerdictSettings,
    level: float,
    signalled: bool = False,
    earlier: Sequence[Measurement] = (),
    beats_baseline: bool = True,
) -> RealisedLoss | None:
    """Every row has a label, and `earlier` come oldest first. None if these rows have no score."""
    relative, rows, tolerance = spread.relative, len(y), settings.tolerance
    rise = relative.rise(relative.metric.score(y, batch.predictions, batch.weights))
    if np.isnan(rise):
        return None
    ratio, as_trained = 1 + rise, spread.row_variance(rows)
    error = np.sqrt(as_trained) * max(ratio, 1)
    if rows >= MIN_LABELS:
        error = relative.replicates(y, batch.predictions, [batch.weights], settings.seed).std()
    # As a share of the batch's own loss, or a higher loss would bring its own excuse.
    least, most = sorted([float(np.nan_to_num(error / max(ratio, 1))) ** 2, as_trained])
    excused = _MAX_EXCUSED**relative.power

    # A batch that happens to lack large errors must not look precise, so the larger one counts.
    of_rows = spread.of_rows(rows, most)
    harmful = spread.limit(of_rows, _SIGNALLED if signalled else level, excused)
    # A gross loss is a measurement. Only a few extreme rows, such as training had too, excuse it.
    by_extremes = np.exp(-special.ndtri(_BY_EXTREMES) * np.sqrt(spread.of_rows(rows, least)))
    harmful = max(min(harmful, max(excused, by_extremes)), 1 + tolerance)
    # An erratic backtest does not excuse a model that does no better here than a constant.
    usual = spread.limit(of_rows, _UNUSUAL, _MAX_USUAL**relative.power if beats_baseline else 1)
    usual = max(min(usual, MAX_CLEARED_LOSS, harmful), 1 + tolerance)

    own, pooled = Measurement(float(rise), rows, _sketch(batch)), None
    if 1 + tolerance <= ratio < harmful:
        pooled = _pooled_harm(spread, _distinct([*earlier, own]), most * rows, settings)
    return RealisedLoss(
        relative.score(rise, error * np.sqrt(spread.design_effect)),
        relative.training.value,
        own,
        "harmful" if pooled or ratio >= harmful else "unclear" if ratio >= usual else "usual",
        relative.value(usual - 1),
        relative.value(harmful - 1),
        next(iter(spread.periods()), None) if spread.has_backtest else None,
        pooled,
    )


def _pooled_harm(
    spread: LossSpread,
    latest_first: Sequence[Measurement],
    variance_of_one_row: float,
    settings: VerdictSettings,
) -> Pooled | None:
    """The shortest run of batches, up to this one, whose loss together is harmful."""
    now, relative = latest_first[0], spread.relative
    level = _POOLED_SHARE * settings.false_alarms
    for count in range(2, len(latest_first) + 1):
        sizes = [each.rows for each in latest_first[:count]]
        ratios = 1 + np.array([each.rise for each in latest_first[:count]])
        rows, ratio = sum(sizes), float(np.average(ratios, weights=sizes))
        # One bad batch must not condemn the next, so most must be nearer that loss than the claim.
        if min(ratios[0], np.median(ratios)) <= np.sqrt(max(ratio, 1)):
            continue
        # Chance excuses less of a rise, the more batches it lasts for.
        excused = _MAX_EXCUSED ** (relative.power / np.sqrt(count))
        of_rows = spread.of_rows(rows, variance_of_one_row / rows)
        limit = spread.limit(of_rows, level, excused, rows / now.rows)
        if ratio >= (limit := max(limit, 1 + settings.tolerance)):
            return Pooled(count, rows, relative.value(ratio - 1), relative.value(limit - 1))
    return None


def _distinct(oldest_first: Sequence[Measurement]) -> list[Measurement]:
    """The latest first, without any whose rows came again in a later one."""
    kept: list[Measurement] = []
    for each in reversed(oldest_first):
        if len(kept) < _MAX_POOLED and not any(map(each.overlaps, kept)):
            kept.append(each)
    return kept


def _sketch(batch: ScoredBatch) -> tuple[int, ...]:
    # Single precision, since the last digits of a prediction can depend on the other rows.
    cells = pd.DataFrame(np.column_stack([batch.codes, batch.predictions.astype(np.float32)]))
    digests = np.unique(pd.util.hash_pandas_object(cells, index=False).to_numpy() >> 32)
    if len(digests) < (1 - _MAX_REPEATS) * len(cells):
        return ()
    return tuple(digests[:_SKETCH_SIZE].tolist())
