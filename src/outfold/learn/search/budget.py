"""Sharing out a time budget among the candidates, with a reserve for the final fit."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from outfold.learn.candidate import Candidate
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.context import SearchContext
from outfold.learn.search.long_tables import MIN_GROWTH
from outfold.learn.search.out_of_fold import OutOfFoldPredictions

# Rows beyond which a fit is steady enough that further seeds add little.
_STEADY_ROWS = 20_000
# A second seed of a booster or network that leads the ensemble lowers the loss by about 0.3%.
_LEADING_WEIGHT, _LEADER_ROWS = 0.45, 50_000


def seed_count(candidate: Candidate, weight: float, rows: int) -> int:
    """How many seeds of a member the delivered model averages: more for one that matters."""
    family = FAMILIES[candidate.family]
    most = family.seeds * candidate.bags if rows <= _STEADY_ROWS else 1
    leads = family.early_stopping and weight >= _LEADING_WEIGHT and rows <= _LEADER_ROWS
    return max(int(np.clip(np.ceil(3 * weight * most), 1, most)), 1 + int(leads))


@dataclass
class TimeBudget:
    context: SearchContext
    cores: int
    # On the scale of time.monotonic.
    deadline: float
    # The rows of the final fit.
    rows: int
    # What the final fit and the corrected score would take if the search ended now.
    reserve: float = 0.0
    # The candidates that have weight so far, or whose draws of hyperparameters have.
    _weighted: set[str] = field(default_factory=set)

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic() - self.reserve

    def allowance(self, candidate: Candidate, pending: Sequence[float]) -> float:
        """The seconds that the pilot fold may take, if the other folds and a refit follow."""
        final = self._growth(candidate)
        share = (len(self.context.splits) + final) / self.cores
        in_turn = min(len(self.context.splits), 2) + final
        return (self.left - sum(pending) / self.cores) / max(share, in_turn)

    def expected(self, candidate: Candidate) -> float:
        """The least that the pilot fold is worth starting with."""
        family, problem = FAMILIES[candidate.family], self.context.problem
        rows = min(len(self.context.splits[0][0]), family.max_rows)
        columns = min(problem.features.shape[1], *candidate.counts[-1:], 10**9)
        cells = rows * (columns + 10) * max(problem.target.outputs - 1, 1)
        # Early stopping can deliver a model from the first few stages.
        return 0.1 + family.cost * cells / 1e6 * (0.15 if family.early_stopping else 1)

    def is_promising(self, candidate: Candidate) -> bool:
        """The random search is spent on the candidates that the ensemble leans on."""
        parent, _, label = candidate.name.partition("#")
        return not (label.isdigit() and self._weighted) or parent in self._weighted

    def reserve_for(self, out_of_fold: OutOfFoldPredictions) -> None:
        started = time.monotonic()
        blend = out_of_fold.choose()
        # The correction chooses again for each of about 100 resamples.
        correcting = 100 * (time.monotonic() - started) / (len(out_of_fold.results) + 3)
        fits, self._weighted = [0.0], set()
        for result, stage, weight in zip(
            out_of_fold.results, blend.stages, blend.weights, strict=True
        ):
            seconds = result.folds[0].seconds
            each = seconds[min(stage, len(seconds) - 1)] * self._growth(result.candidate)
            if weight:
                self._weighted.add(result.candidate.name.partition("#")[0])
                fits += [each] * seed_count(result.candidate, weight, self.rows)
        self.reserve = correcting + 1.15 * max(max(fits), sum(fits) / self.cores)

    def _growth(self, candidate: Candidate) -> float:
        """How much longer the final fit takes than the pilot."""
        family = FAMILIES[candidate.family]
        most = family.max_rows
        growth = min(self.rows, most) / min(len(self.context.splits[0][0]), most)
        # Scaling up adds rounds and leaves.
        return growth**1.25 if family.scale_up and growth > MIN_GROWTH else growth
