"""From hyperparameters that were chosen on a sample to a final fit on all of a long table."""

from dataclasses import replace

from outfold.learn.candidate import Candidate
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.context import SearchContext

# Any final fit has up to twice a fold's rows, which moves the best hyperparameters little.
MIN_GROWTH = 2.0


def scaled_up(context: SearchContext, candidate: Candidate, stage: int) -> Candidate:
    problem, family = context.problem, FAMILIES[candidate.family]
    growth = len(problem) / len(context.splits[0][0])
    if family.scale_up is None or growth <= MIN_GROWTH:
        return candidate
    columns = min(problem.features.shape[1], *candidate.counts[-1:], 10**9)
    shape = len(problem), columns, len(problem.target.classes)
    changed = family.scale_up(stage, growth, shape, **candidate.parameters)
    return replace(candidate, parameters={**candidate.parameters, **changed})
