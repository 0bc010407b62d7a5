"""The GLM's design matrix, with missing values imputed by chained equations.

With too many columns, some are selected on half of the rows, and the other half is kept for
inference (sample splitting).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from outfold.analysis.diagnostics.glm_fit import null_residuals
from outfold.analysis.diagnostics.terms import DesignTerm, expand
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.learn.imputation.multiple import Variable, imputations

_SCREENING_ROWS = 3_000  # enough to rank columns by their correlation with the target


@dataclass(frozen=True)
class DesignMatrix:
    # A column of ones, then one for each term. Missing cells hold one imputation.
    X: Floats
    terms: tuple[DesignTerm, ...]
    # Which cells of the terms' columns were missing.
    missing: Ints
    left_out: dict[str, str]
    # Names of terms that were dropped because earlier ones determine them.
    aliased: tuple[str, ...]
    # If columns were chosen by their relation to the target: the rows not used for that.
    fresh: Ints | None

    def take(self, positions: Ints | slice) -> "DesignMatrix":
        return replace(self, X=self.X[positions], missing=self.missing[positions], fresh=None)

    def unscaled(self, term: int) -> Floats:
        """The values of a term, in its column's own units."""
        return self.X[:, term + 1] * self.terms[term].scale + self.terms[term].centre

    def completions(self, y: Floats, seed: int) -> Iterator[Floats]:
        """Versions of X with the missing cells drawn afresh, for multiple imputation."""
        # Among a few rows a column may have no known value, and then keeps its first draw.
        missing = self.missing & ~self.missing.all(axis=0)
        incomplete = np.column_stack([np.where(missing, np.nan, self.X[:, 1:]), _standard(y)])
        for filled in imputations(incomplete, _variables(self.terms), seed):
            yield np.column_stack([self.X[:, 0], filled[:, :-1]])


def build_design(problem: Problem, units: Ints, most_terms: int, seed: int) -> DesignMatrix:
    random = np.random.default_rng(seed)
    outcome = outcome_columns(problem)
    columns, left_out, fresh = _choose(problem, outcome, units, most_terms, random)
    terms: list[DesignTerm] = []
    blocks = [np.ones((len(problem), 1))]
    for name in columns:
        expanded = expand(problem.features[name])
        if isinstance(expanded, str):
            left_out[name] = expanded
        else:
            terms += expanded[0]
            blocks.append(expanded[1])
    X = np.vstack([block.T for block in blocks]).T
    del blocks
    missing = np.isnan(X)
    X[missing] = 0
    kept = independent_columns(X)
    aliased = tuple(term.name for term, keep in zip(terms, kept[1:], strict=True) if not keep)
    if aliased:
        terms = [term for term, keep in zip(terms, kept[1:], strict=True) if keep]
        X, missing = X[:, kept], missing[:, kept]
    missing = missing[:, 1:]
    if missing.any():
        X[:, 1:][missing] = _one_draw(X[:, 1:], missing, outcome, tuple(terms), seed)[missing]
    return DesignMatrix(X, tuple(terms), missing, left_out, aliased, fresh)


def independent_columns(X: Floats) -> Ints:
    """A mask without each column that the earlier ones determine."""
    gram = X.T @ X
    size = np.diag(gram).copy()
    kept = np.zeros(len(gram), bool)
    for column in range(len(gram)):
        if gram[column, column] > 1e-9 * size[column]:
            kept[column] = True
            rest = gram[column, column:].copy()
            gram[column:, column:] -= np.outer(rest, rest / rest[0])
    return kept


def _choose(
    problem: Problem, outcome: Floats, units: Ints, most_terms: int, random: np.random.Generator
) -> tuple[list[str], dict[str, str], Ints | None]:
    """All columns, given three rows for each term; or else the strongest on half of the units."""
    names = list(problem.features.columns)
    evidence = len(problem)
    if problem.target.classes:
        evidence -= np.bincount(problem.y).max()
    elif problem.target.deviance:
        evidence = int(np.count_nonzero(problem.y))
    affordable = max(evidence // 3, 2)
    sample = random.permutation(len(problem))[:_SCREENING_ROWS]
    expanded = {name: expand(column) for name, column in problem.features.take(sample).items()}
    blocks = {name: item[1] for name, item in expanded.items() if not isinstance(item, str)}
    if sum(block.shape[1] for block in blocks.values()) <= min(most_terms, affordable):
        return names, {}, None
    choosing = assign_folds(units, 2, random) == 0
    fresh = np.flatnonzero(~choosing)
    strength = {
        name: _strength(block[choosing[sample]], outcome[sample][choosing[sample]])
        for name, block in blocks.items()
    }
    room, chosen = min(most_terms, max(affordable // 2, 1)), set()
    for name in sorted(strength, key=lambda name: -strength[name]):
        if blocks[name].shape[1] <= room:
            chosen.add(name)
            room -= blocks[name].shape[1]
    left_out = {
        name: item if isinstance(item, str) else "too many terms; weaker than those kept"
        for name, item in expanded.items()
        if name not in chosen
    }
    return [name for name in names if name in chosen], left_out, fresh


def assign_folds(units: Ints, parts: int, random: np.random.Generator) -> Ints:
    """A part for each row, at random, with a unit's rows together if there are units enough."""
    distinct, inverse = np.unique(units, return_inverse=True)
    if len(distinct) < parts:
        return random.permutation(len(units)) % parts
    return (random.permutation(len(distinct)) % parts)[inverse]


def _strength(block: Floats, outcome: Floats) -> float:
    """Squared correlations with the target, less what chance would give."""
    block = np.nan_to_num(block)
    block, outcome = block - block.mean(axis=0), outcome - outcome.mean(axis=0)
    sizes = np.outer((block**2).sum(axis=0), (outcome**2).sum(axis=0))
    return float(np.sum((block.T @ outcome) ** 2 / np.maximum(sizes, 1e-12) - 1 / len(block)))


def outcome_columns(problem: Problem) -> Floats:
    """The target as columns: itself, or indicators of its commoner classes."""
    if loss := problem.target.deviance:
        return _standard(null_residuals(problem.y, problem.weights, loss))[:, None]
    if not problem.target.classes:
        return _standard(problem.y)[:, None]
    common = np.argsort(-np.bincount(problem.y), kind="stable")[1:10]
    return (problem.y[:, None] == common).astype(float)


def _standard(y: Floats) -> Floats:
    return (y - np.median(y)) / (y.std() or 1.0)


def _variables(terms: tuple[DesignTerm, ...]) -> list[Variable]:
    runs = [list(run) for _, run in groupby(range(len(terms)), key=lambda at: terms[at].column)]
    return [Variable(np.array(run), terms[run[0]].base is not None) for run in runs]


def _one_draw(
    values: Floats, missing: Ints, outcome: Floats, terms: tuple[DesignTerm, ...], seed: int
) -> Floats:
    """A draw keeps each column's spread, so an incomplete row does not look like an outlier."""
    incomplete = np.column_stack([np.where(missing, np.nan, values), outcome])
    # One wild value must not scatter the draws of its whole column.
    low = np.nanquantile(incomplete, 0.005, axis=0, method="higher")
    high = np.nanquantile(incomplete, 0.995, axis=0, method="lower")
    numeric = np.array([term.base is None for term in terms] + [True] * outcome.shape[1])
    low, high = np.where(numeric, low, 0), np.where(numeric, high, 1)
    draws = imputations(
        incomplete.clip(low, high), _variables(terms), seed, burn_in=4, max_rows=2_000
    )
    return next(draws).clip(low, high)[:, : len(terms)]
