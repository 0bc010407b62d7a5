"""How much worse held-out predictions get when a group of columns is shuffled between rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outfold.analysis.explanation.sampling import evenly, predict_mixed
from outfold.core.arrays import Floats, Ints
from outfold.core.problem_types.ranking import centre_by_query
from outfold.core.stats import sample_positions
from outfold.learn.trained import TrainingResult

# Every group gets a first look, and the rest of the effort goes to those that then lead.
_LEADERS = 12
_MAX_SHUFFLES = 20
_MAX_DONORS = 2000


@dataclass(frozen=True)
class Importance:
    """The rise in log loss or RMSE, with its 95% interval."""

    columns: tuple[str, ...]
    value: float
    low: float
    high: float
    rows: int


def permutation_importance(
    trained: TrainingResult, groups: Sequence[tuple[str, ...]], effort: int, seed: int
) -> list[Importance]:
    """The groups from most to least important, from about `effort` predictions."""
    rng = np.random.default_rng(seed)
    available = sum(len(held) for _, held in trained.fold_models)
    everyone = np.arange(len(groups))
    crowded = len(groups) > _LEADERS + 4
    count = max(effort // (2 if crowded else 1) // (len(groups) + 1), 30)
    draws = [_shuffle(trained, groups, everyone, min(count, _MAX_SHUFFLES * available), rng)]
    if crowded:
        sizes = draws[0].assign(size=draws[0]["rise"].abs()).groupby("group")["size"].mean()
        count = min(effort // 2 // (_LEADERS + 1), _MAX_SHUFFLES * available)
        draws.append(
            _shuffle(trained, groups, sizes.nlargest(_LEADERS).index.to_numpy(), count, rng)
        )
    found = [
        _summary(trained, groups[group], draws_of_group)
        for group, draws_of_group in pd.concat(draws).groupby("group")
    ]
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
    # The first pattern lends nothing, and so gives the loss to compare with.
    patterns = np.r_[-1, chosen][:, None] == np.arange(len(groups) + 1)
    # Donors come from every fold, since a column can be constant within one.
    pool = trained.scored[sample_positions(len(trained.scored), _MAX_DONORS, rng)]
    available = sum(len(held) for _, held in trained.fold_models)
    draws = []
    for model, held in trained.fold_models:
        rows = _rows(held, -(-count * len(held) // available), problem.queries, rng)
        donors = np.tile(evenly(pool, len(rows), rng), len(patterns))
        mixed, lent = np.tile(rows, len(patterns)), np.repeat(patterns, len(rows), axis=0)
        predictions = predict_mixed(model, problem.features, parts, mixed, donors, lent)
        queries = None if problem.queries is None else problem.queries[rows]
        y = centre_by_query(problem.y[rows], queries)
        blocks = np.split(predictions, len(patterns))
        losses = np.array(
            [problem.target.row_losses(y, centre_by_query(b, queries)) for b in blocks]
        )
        columns = {
            "group": np.repeat(chosen, len(rows)),
            "row": mixed[len(rows) :],
            "loss": np.tile(losses[0], len(chosen)),
            "rise": (losses[1:] - losses[0]).ravel(),
        }
        draws.append(pd.DataFrame(columns))
    return pd.concat(draws)


def _rows(held: Ints, count: int, queries: Ints | None, rng: np.random.Generator) -> Ints:
    """For a ranking, whole queries: a row's error means something only beside its rivals'."""
    if queries is None:
        return evenly(held, count, rng)
    codes = pd.factorize(queries[held])[0]
    return np.resize(
        held[np.argsort(rng.permutation(codes.max() + 1)[codes], kind="stable")], count
    )


def _summary(trained: TrainingResult, columns: tuple[str, ...], draws: pd.DataFrame) -> Importance:
    rows = draws["row"].to_numpy()
    weights = trained.problem.weights[rows]
    shares = weights / (weights.sum() or 1)
    rises = _mean_interval(draws["rise"].to_numpy(), shares, trained.folds.units[rows])
    if not trained.problem.target.classes:
        loss = shares @ draws["loss"].to_numpy()
        rises = np.sqrt(np.maximum(loss + rises, 0)) - np.sqrt(loss)
    value, low, high = rises.tolist()
    return Importance(columns, value, low, high, len(np.unique(rows)))


def _mean_interval(values: Floats, shares: Floats, units: Ints) -> Floats:
    """A mean and its interval, where the values of one unit may depend on each other."""
    mean = shares @ values
    pulls = np.bincount(pd.factorize(units)[0], shares * (values - mean))
    count = len(pulls)
    if count < 2:
        return np.array([mean, np.nan, np.nan])
    reach = stdtrit(count - 1, 0.975) * np.sqrt(pulls @ pulls * count / (count - 1))
    return mean + np.array([0, -reach, reach])
