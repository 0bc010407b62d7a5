"""The few candidates that a route's model is chosen from, in place of a second whole search.

Among known times or entities, boosters win: they can single one out. Whatever won the main search
is tried beside them, for a target that is smooth.
"""

from outfold.core.problem import Problem
from outfold.core.settings.learn import SearchSettings
from outfold.learn.candidate import Recipe
from outfold.learn.models.portfolio import REPRESENTATIVES, TableShape
from outfold.learn.search.planning import plan

# Up to this size a second booster costs a second or two, and gains about 1%.
_SMALL_CELLS, _SECOND_BOOSTER = 60_000, "boosting:arithmetic"


def not_shortlisted(problem: Problem, settings: SearchSettings, main: Recipe) -> tuple[str, ...]:
    """The names of the candidates to leave out: none, if the user has named the models."""
    if settings.models or settings.fewest_features:
        return ()
    shape = TableShape.of(problem)
    kinds = {*REPRESENTATIVES, *([_SECOND_BOOSTER] if shape.cells <= _SMALL_CELLS else [])}
    winner = max(main.members, key=lambda member: member.weight).candidate.name.partition("#")[0]
    names = []
    for candidate in plan(shape, settings):
        # A budget's variants of a candidate go with it.
        name = candidate.name.partition("#")[0]
        if name != winner and (candidate.generated or name.partition("+")[0] not in kinds):
            names.append(candidate.name)
    return tuple(names)
