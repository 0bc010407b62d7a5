"""What each related table adds: the permutation importance of all its features together."""

from collections.abc import Mapping

from outfold.analysis.explanation.permutation_importance import Importance, permutation_importance
from outfold.analysis.explanation.sampling import affordable
from outfold.learn.trained import TrainingResult

# The rows to predict: about so many seconds' worth, within limits.
_SECONDS, _MIN_EVALUATIONS, _MAX_EVALUATIONS = 1.0, 10_000, 60_000


def table_importance(
    trained: TrainingResult, table_of: Mapping[str, str], seed: int
) -> dict[str, Importance]:
    """The most important first. `table_of` gives each derived feature's table."""
    groups: dict[str, tuple[str, ...]] = {}
    for name in trained.problem.features.columns.intersection(list(table_of)):
        groups[table_of[name]] = (*groups.get(table_of[name], ()), name)
    if not groups or not trained.fold_models:
        return {}
    evaluations = affordable(trained.ensemble, _SECONDS, _MIN_EVALUATIONS, _MAX_EVALUATIONS)
    found = permutation_importance(trained, list(groups.values()), evaluations, seed)
    return {table_of[each.columns[0]]: each for each in found}
