"""How far the loss of a batch strays from the claimed loss when nothing is wrong.

It strays by the chance of its rows and, under time, from period to period as it did in the
backtest. Both are variances of the logarithm of the batch's loss over the claimed loss.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from outfold.analysis.drift.backtest import period_scores
from outfold.analysis.drift.design_effect import RowDependence
from outfold.analysis.drift.reference import Reference
from outfold.analysis.monitoring.relative_loss import RelativeLoss
from outfold.core.arrays import Floats
from outfold.core.problem import Target

# A period with hardly any loss says nothing about how high the loss can go.
_MIN_RATIO = 0.25
# The backtest's periods are of a batch's length if they are at most this many times longer.
_LIKE_LENGTH = np.sqrt(2)


@dataclass(frozen=True)
class LossSpread:
    relative: RelativeLoss
    # The held-out rows behind the claim, and the variance that they leave in it.
    claim_rows: int
    claim_variance: float
    # Of groups and copied rows. That of time is in the periods.
    design_effect: float
    # The backtest's scores, in ever more periods. Empty if the rows do not follow time.
    cuts: tuple[Floats, ...]
    # How many times longer the training period lasted than the batch.
    duration_ratio: float
    # Whether the cuts were measured on held-out rows, rather than on synthetic records.
    has_backtest: bool

    def of_rows(self, rows: float, relative_variance: float | None = None) -> float:
        """For a batch of so many rows, whose own variance is as in training unless it is given."""
        if relative_variance is None:
            relative_variance = self.row_variance(rows)
        return float(np.log1p((relative_variance + self.claim_variance) * self.design_effect))

    def row_variance(self, rows: float) -> float:
        return self.claim_variance * self.claim_rows / rows

    def periods(self, batches: float = 1) -> list[Floats]:
        """The cuts whose periods are as long as so many batches, and then the shorter ones."""
        least = self.duration_ratio / batches / _LIKE_LENGTH
        return [cut for cut in self.cuts if len(cut) >= least] or list(self.cuts[-1:])

    def of_periods(self, cut: Floats) -> float:
        """What the periods vary by beyond the chance of their rows, and so the claim does too."""
        logs = np.log(np.maximum(1 + np.array([*map(self.relative.rise, cut)]), _MIN_RATIO))
        by_chance = np.log1p(self.row_variance(self.claim_rows / len(cut)) * self.design_effect)
        return float(max(logs.var(ddof=1) - by_chance, 0) * (1 + 1 / len(cut)))

    def limit(self, of_rows: float, level: float, most: float, batches: float = 1) -> float:
        """The ratio to the claimed loss that a batch exceeds with a chance of `level`.

        Change from period to period excuses a ratio of `most` at the most.
        """
        by_rows = -special.ndtri(level) * np.sqrt(of_rows)
        limits = []
        # Short periods vary more than long ones, but their greater number can give a lower limit.
        for cut in self.periods(batches):
            between = self.of_periods(cut)
            # Satterthwaite: only the variance between periods rests on their number.
            freedom = (len(cut) - 1) * ((of_rows + between + 1e-12) / (between + 1e-12)) ** 2
            limits.append(-special.stdtrit(freedom, level) * np.sqrt(of_rows + between))
        return float(np.exp(max(by_rows, min(*limits, np.log(most)) if limits else 0)))


def loss_spread(
    reference: Reference, target: Target, dependence: RowDependence, rows: int, seed: int
) -> LossSpread:
    """`dependence` is between the reference's scored records and a batch of so many rows."""
    y, held_out, ratio = reference.y, reference.held_out, dependence.duration_ratio
    relative = RelativeLoss(reference.metric(target), reference.score)
    variance = relative.replicates(y, held_out, [reference.weights], seed).var()
    in_groups = replace(dependence, duration_ratio=None)
    design_effect = in_groups.expected_factor(np.sqrt(reference.losses(target)), rows)
    cuts: tuple[Floats, ...] = ()
    if ratio is not None:
        # Without a stored backtest the records serve: they are in order, and keep slow changes.
        cuts = reference.backtest or period_scores(relative.metric, y, held_out, reference.weights)
        cuts = tuple(known for cut in cuts if len(known := cut[np.isfinite(cut)]) > 1)
    return LossSpread(
        relative,
        len(y),
        float(variance),
        design_effect,
        cuts,
        ratio or 1.0,
        bool(reference.backtest),
    )
