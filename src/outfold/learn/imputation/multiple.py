"""Multiple imputation for numbers and categories, and Rubin's rules for pooling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Variable:
    """A number in one matrix column, or a category as 0/1 columns for all levels but one."""

    columns: Ints
    categorical: bool = False


@dataclass(frozen=True)
class Pooled:
    estimates: Floats
    errors: Floats
    freedom: Floats
    # The share of each estimate's variance that is due to the missing values.
    lost: Floats


def imputations(
    X: Floats,
    variables: Sequence[Variable],
    seed: int,
    burn_in: int = 8,
    spacing: int = 3,
    max_rows: int | None = None,
) -> Iterator[Floats]:
    """Completed copies of X, without end, from one run of chained equations.

    Each equation's parameters are drawn afresh before its values are, so the copies vary as much
    as they should. For inference about a target, X must include that target.
    """
    random = np.random.default_rng(seed)
    filled = X.copy()
    equations = []
    for variable in variables:
        missing = np.isnan(X[:, variable.columns[0]])
        holes, known = np.flatnonzero(missing), np.flatnonzero(~missing)
        if len(holes):
            start = random.choice(known, len(holes))
            filled[np.ix_(holes, variable.columns)] = X[np.ix_(start, variable.columns)]
            equations.append((variable, holes, random.permutation(known)[:max_rows]))
    predictors = [_predictors(filled, variable, known) for variable, _, known in equations]
    sweeps = burn_in
    while True:
        # With a single incomplete variable nothing has to settle.
        for _ in range(sweeps if len(equations) > 1 else 1):
            for (variable, holes, known), others in zip(equations, predictors, strict=True):
                draw = _draw_levels if variable.categorical else _draw_numbers
                seen = filled[known]
                filled[np.ix_(holes, variable.columns)] = draw(
                    seen[:, others], seen[:, variable.columns], filled[holes][:, others], random
                )
        yield filled.copy()
        sweeps = spacing


def _predictors(filled: Floats, variable: Variable, known: Ints) -> Ints:
    """Every other column or, with too few rows for that, those most like the variable."""
    others = np.setdiff1d(np.arange(filled.shape[1]), variable.columns)
    if len(others) <= len(known) // 3:
        return others
    centred = filled[known] - filled[known].mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    likeness = np.abs(unit[:, others].T @ unit[:, variable.columns]).max(axis=1)
    return others[np.argsort(-likeness)[: len(known) // 3]]


def _draw_numbers(seen: Floats, values: Floats, new: Floats, random: np.random.Generator) -> Floats:
    """From the posterior predictive distribution of a linear regression."""
    rows, width = seen.shape
    centre, mean = seen.mean(axis=0), values.mean()
    seen, values = seen - centre, values[:, 0] - mean
    gram = seen.T @ seen
    gram[np.diag_indices(width)] += 1e-6 * np.diag(gram) + 1e-3
    slopes = np.linalg.solve(gram, seen.T @ values)
    squares = np.sum((values - seen @ slopes) ** 2)
    sigma = np.sqrt(squares / random.chisquare(max(rows - width - 1, 1)))
    # A column that never varies among the known rows says nothing, and keeps a slope of zero.
    wobble = np.linalg.solve(np.linalg.cholesky(gram).T, random.normal(size=width))
    slopes += sigma * wobble * (np.diag(gram) > 2e-3)
    mean += sigma * random.normal() / np.sqrt(rows)
    return (mean + (new - centre) @ slopes + random.normal(0, sigma, len(new)))[:, None]


def _draw_levels(seen: Floats, values: Floats, new: Floats, random: np.random.Generator) -> Floats:
    """From a linear discriminant's posterior, fitted to a Bayesian bootstrap of the rows."""
    members = np.column_stack([1 - values.sum(axis=1), values])
    weights = random.exponential(size=len(seen))
    weights /= weights.sum()
    priors = np.maximum(weights @ members, 1e-300)
    means = (members.T * weights) @ seen / priors[:, None]
    within = seen - members @ means
    scatter = (within.T * weights) @ within + np.diag(1e-3 * seen.var(axis=0) + 1e-9)
    slopes = np.linalg.solve(scatter, means.T)
    logits = new @ slopes - 0.5 * np.sum(means.T * slopes, axis=0) + np.log(priors)
    levels = np.argmax(logits + random.gumbel(size=logits.shape), axis=1)
    return np.eye(len(priors))[levels, 1:]


def pool(estimates: Floats, variances: Floats, complete_freedom: float) -> Pooled:
    """Rubin's rules, with Barnard and Rubin's degrees of freedom. One row for each imputation."""
    count = len(estimates)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    lost = np.clip(between / np.maximum(total, 1e-300), 0, 1 - 1e-9)
    observed = (complete_freedom + 1) / (complete_freedom + 3) * complete_freedom * (1 - lost)
    freedom = 1 / (lost**2 / (count - 1) + 1 / observed)
    return Pooled(estimates.mean(axis=0), np.sqrt(total), freedom, lost)
