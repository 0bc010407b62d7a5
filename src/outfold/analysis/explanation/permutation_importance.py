"""Permutation importance (Breiman 2001) of groups of columns, measured on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import evenly, predict_mixed
from outfold.core.arrays import Ints
from outfold.core.stats import clustered_margin, sample_positions
from outfold.learn.trained import TrainingResult

_LEADERS = 12  # of many groups, those that get a second round of permutations
_MAX_SHUFFLES, _MAX_DONORS = 20, 2000  # bound the work for each row, and the rows drawn from


@dataclass(frozen=True)
class Importance:
    """The rise in log loss or RMSE, with its 95% interval."""

    columns: tuple[str, ...]
    value: float
    low: float
    high: float

    @property
    def significant(self) -> bool:
        """By a wider margin than the interval, which the best of many useless columns can clear."""
        return self.value > 1.5 * (self.value - self.low) and self.value > 0


def permutation_importance(
    trained: TrainingResult, groups: Sequence[tuple[str, ...]], evaluations: int, seed: int
) -> list[Importance]:
    """The groups from most to least important, from about `evaluations` predictions."""
    rng = np.random.default_rng(seed)
    available = sum(len(held) for _, held in trained.fold_models)
    everyone = np.arange(len(groups))
    crowded = len(groups) > _LEADERS + 4
    count = max(evaluations // (2 if crowded else 1) // (len(groups) + 1), 30)
    draws = [_shuffle(trained, groups, everyone, min(count, _MAX_SHUFFLES * available), rng)]
    if crowded:
        sizes = draws[0].assign(size=draws[0]["rise"].abs()).groupby("group")["size"].mean()
        count = min(evaluations // 2 // (_LEADERS + 1), _MAX_SHUFFLES * available)
        leaders = sizes.nlargest(_LEADERS).index.to_numpy()
        draws.append(_shuffle(trained, groups, leaders, count, rng))
    found = [_summary(trained, groups[at], own) for at, own in pd.concat(draws).groupby("group")]
    return sorted(found, key=lambda importance: -importance.value)


def _shuffle(
    trained: TrainingResult,
    groups: Sequence[tuple[str, ...]],
    chosen: Ints,
    count: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """For `count` held-out rows and each chosen group: the row, its loss and the loss's rise."""
    problem = trained.problem
    group_of = {name: group for group, names in enumerate(groups) for name in names}
    parts = np.array([group_of.get(name, len(groups)) for name in problem.features.columns])
    # A pattern marks the group that takes a donor row's values. The first shuffles nothing.
    patterns = np.r_[-1, chosen][:, None] == np.arange(len(groups) + 1)
    # Donors come from every fold, since a column can be constant within one.
    pool = trained.scored[sample_positions(len(trained.scored), _MAX_DONORS, rng)]
    available = sum(len(held) for _, held in trained.fold_models)
    draws = []
    for model, held in trained.fold_models:
        rows = evenly(held, -(-count * len(held) // available), rng)
        donors = np.tile(evenly(pool, len(rows), rng), len(patterns))
        mixed, lent = np.tile(rows, len(patterns)), np.repeat(patterns, len(rows), axis=0)
        predictions = predict_mixed(model, problem.features, parts, mixed, donors, lent)
        blocks = np.split(predictions, len(patterns))
        losses = np.array([problem.target.row_losses(problem.y[rows], b) for b in blocks])
        columns = {
            "group": np.repeat(chosen, len(rows)),
            "row": mixed[len(rows) :],
            "loss": np.tile(losses[0], len(chosen)),
            "rise": (losses[1:] - losses[0]).ravel(),
        }
        draws.append(pd.DataFrame(columns))
    return pd.concat(draws)


def _summary(trained: TrainingResult, columns: tuple[str, ...], draws: pd.DataFrame) -> Importance:
    rows = draws["row"].to_numpy()
    weights = trained.problem.weights[rows]
    shares = weights / (weights.sum() or 1)
    mean = shares @ (rises := draws["rise"].to_numpy())
    times = trained.folds.times
    # Rows of one moment, such as a monthly snapshot, are a cross-section and not a series.
    units = rows if times is not None and not np.ptp(times[rows]) else trained.folds.units[rows]
    margin = clustered_margin(shares * (rises - mean), units, 0.975)
    rises = mean + np.array([0, -1, 1]) * margin if margin < np.inf else np.r_[mean, np.nan, np.nan]
    if not trained.problem.target.classes:
        loss = shares @ draws["loss"].to_numpy()
        rises = np.sqrt(np.maximum(loss + rises, 0)) - np.sqrt(loss)
    return Importance(columns, *rises.tolist())
