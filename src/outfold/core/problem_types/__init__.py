"""Every problem type, by the name that `--task` takes."""

from outfold.core.problem_types.base import ProblemType
from outfold.core.problem_types.classification import BINARY, MULTICLASS
from outfold.core.problem_types.counts import GAMMA, POISSON, TWEEDIE
from outfold.core.problem_types.quantile import QUANTILE
from outfold.core.problem_types.ranking import RANKING
from outfold.core.problem_types.regression import REGRESSION

PROBLEM_TYPES: dict[str, ProblemType] = {
    each.name: each
    for each in (BINARY, MULTICLASS, REGRESSION, POISSON, GAMMA, TWEEDIE, QUANTILE, RANKING)
}
