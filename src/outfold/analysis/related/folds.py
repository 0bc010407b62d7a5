"""The folds of a table whose rows are predicted as of a time."""

from dataclasses import replace

import numpy as np

from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.settings.learn import FoldSettings
from outfold.data.names import fold
from outfold.data.related.building import Candidates
from outfold.data.structure.times import as_times
from outfold.learn.resampling.forward_chaining import forward_splits
from outfold.learn.resampling.plan import DEFAULT_FOLDS


def following_as_of(
    problem: Problem, settings: FoldSettings, candidates: Candidates
) -> tuple[Problem, FoldSettings]:
    """Forward in time, unless the settings say otherwise: the model will meet later rows.

    Where earlier rows' targets are features, any other folds would train on held-out targets.
    """
    as_of, links = candidates.related.as_of, candidates.related.links
    if as_of is None:
        return problem, settings
    column = candidates.table.frame[as_of].take(problem.rows - 1).reset_index(drop=True)
    histories = [name for name, facts in candidates.facts.items() if facts.history]
    if column.nunique() < 2:
        return problem, settings
    if histories:
        other_time = settings.time and fold(settings.time) != fold(as_of)
        if settings.independent or settings.coordinates or other_time:
            raise InputError(
                f"The related table {histories[0]!r} holds earlier rows' targets, so the folds "
                f"must follow {as_of!r}. Leave out independent, coordinates and time, or drop the "
                "target in that table's block."
            )
        # Nor may a fold train on targets that would not have arrived yet.
        delay = max(links[name].delay for name in histories)
        gap = max(settings.gap or 0, delay) if delay else settings.gap
    elif settings.structure or settings.independent:
        return problem, settings
    elif forward_splits(np.asarray(as_times(column)), settings.folds or DEFAULT_FOLDS, None):
        gap = None
    else:
        return problem, settings
    if as_of not in problem.features:
        problem = replace(problem, context=problem.context.assign(**{as_of: column}))
    return problem, settings.model_copy(update={"time": as_of, "gap": gap})
