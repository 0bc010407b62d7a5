"""The few candidates that a route's model is chosen from, in place of a second whole search.

Among known times or entities, boosters win: they can single one out. The main search's winner is
tried beside them if it is a booster too, or if the table is small.
"""

from outfold.core.problem import Problem
from outfold.core.settings.learn import SearchSettings
from outfold.learn.candidate import Recipe
from outfold.learn.models.portfolio import REPRESENTATIVES, TableShape
from outfold.learn.search.planning import plan

# The second booster gains about 1%, and is fitted beside the first on a second core.
_ALWAYS = (*REPRESENTATIVES, "boosting:arithmetic")
# On a larger table, a network or a Gaussian process takes longer than all the others together.
_SMALL_CELLS = 60_000


def not_shortlisted(problem: Problem, settings: SearchSettings, main: Recipe) -> tuple[str, ...]:
    """The names of the candidates to leave out: none, if the user has named the models."""
    if settings.models or settings.fewest_features:
        return ()
    shape = TableShape.of(problem)
    winner = max(main.members, key=lambda member: member.weight).candidate
    affordable = winner.family == "boosting" or shape.cells <= _SMALL_CELLS
    also = winner.name.partition("#")[0] if affordable else None
    names = []
    for candidate in plan(shape, settings):
        # A budget's variants of a candidate go with it.
        name = candidate.name.partition("#")[0]
        if name != also and (candidate.generated or name.partition("+")[0] not in _ALWAYS):
            names.append(candidate.name)
    return tuple(names)
