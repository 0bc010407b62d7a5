"""Rows with odd feature values, whatever their target, and the values that make them odd."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outfold.analysis.diagnostics.design import Design
from outfold.analysis.diagnostics.distances import robust_distances
from outfold.analysis.diagnostics.flags import Flag, figure, ranked
from outfold.analysis.diagnostics.terms import numeric_values
from outfold.analysis.diagnostics.thresholds import Extremes, robust_scores, tail_limit
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem

_MAX_JOINT = 30
_FOREST_COLUMNS = 200
_FOREST_ROWS = 100


@dataclass(frozen=True)
class Oddities:
    flags: tuple[Flag, ...]
    # Each row's robust distance, if there were continuous columns to measure it in.
    distances: Floats | None


def find_oddities(problem: Problem, design: Design, seed: int) -> Oddities:
    """Robust distances where they are sound; single values and an isolation forest elsewhere."""
    joint = [at for at, term in enumerate(design.terms) if term.continuous]
    joint = joint[: min(_MAX_JOINT, len(problem) // 5)]
    names = [design.terms[at].column for at in joint]
    flags: list[Flag] = []
    distances = None
    if joint:
        Z = np.empty((len(problem), len(joint)), order="F")
        for place, at in enumerate(joint):
            values = design.X[:, at + 1] * design.terms[at].scale + design.terms[at].centre
            Z[:, place] = robust_scores(_within_class(_evened(values), problem))
        distances, far = robust_distances(Z, seed)
        for at, shares in far.items():
            blamed = [k for k in _largest(shares) if not design.gaps[at, joint[k]]]
            if blamed:
                reason = _describe(problem, at, [names[k] for k in blamed])
                flags.append(Flag(at, "robust distance", distances[at], *reason))
    if rest := [name for name in problem.features.columns if name not in names]:
        flags += _wild_values(problem, rest)
        if len(problem) >= _FOREST_ROWS:
            flags += _isolated(problem, seed)
    return Oddities(_sparing_classes(ranked(flags), problem), distances)


def _evened(values: Floats) -> Floats:
    """On a log scale, if the column is lopsided beyond doubt."""
    known = values[np.isfinite(values)]
    if len(known) < 100 or known.min() < 0 or known.max() == 0:
        return values
    low, middle, high = np.quantile(known[known > 0], [0.25, 0.5, 0.75])
    if high + low - 2 * middle <= (high - low) * max(0.1, 3 / np.sqrt(len(known))):
        return values
    # The shift keeps values near zero from becoming the outliers of the log scale.
    return np.log(values + middle / 4)


def _within_class(values: Floats, problem: Problem) -> Floats:
    if not problem.target.classes:
        return values
    sample = slice(None, None, 1 + len(values) // 50_000)
    by_class = pd.Series(values[sample]).groupby(problem.y[sample])
    medians = by_class.median()[by_class.size() >= 10].reindex(range(problem.target.outputs))
    return values - medians.fillna(np.median(values[sample])).to_numpy()[problem.y]


def _wild_values(problem: Problem, names: list[str]) -> list[Flag]:
    """Single cells far from their column, with a limit that allows for the number of cells."""
    worst, culprit = np.zeros(len(problem)), np.zeros(len(problem), int)
    beyond = np.zeros(len(problem), bool)
    for at, name in enumerate(names):
        values = numeric_values(problem.features[name])
        if values is None:
            continue
        values = _evened(values)
        known = values[np.isfinite(values)]
        sample = np.sort(known[:: 1 + len(known) // 5_000])
        if len(sample) < 20:
            continue
        # A spike, such as the zeros among amounts, says nothing of how the rest are spread.
        distinct, counts = np.unique(sample, return_counts=True)
        spike = distinct[counts.argmax()] if counts.max() > 0.3 * len(sample) else np.nan
        sample = sample[sample != spike]
        if len(sample) < 20:
            continue
        low, middle, high = sample[(np.array([0.1, 0.5, 0.9]) * len(sample)).astype(int)]
        spread = max((high - low) / 2.563, np.median(np.diff(distinct)))
        sides = np.where(values > middle, max(high - middle, spread), max(middle - low, spread))
        scores = np.nan_to_num(np.abs(values - middle) / np.maximum(sides / 1.282, spread))
        scores[values == spike] = 0
        limit = -stdtrit(len(sample) / 2, 0.005 / (len(values) * len(names)))
        beyond |= scores > limit
        culprit[scores > worst] = at
        worst = np.maximum(worst, scores)
    return [
        Flag(at, "extreme value", worst[at], *_describe(problem, at, [names[culprit[at]]]))
        for at in Extremes(worst, beyond).shortlist()
    ]


def _isolated(problem: Problem, seed: int) -> list[Flag]:
    """Rows that random cuts separate much sooner than the next most isolated."""
    from sklearn.ensemble import IsolationForest

    names = list(problem.features.columns)
    names = names[:: 1 + len(names) // _FOREST_COLUMNS]
    matrix = np.column_stack([_for_forest(problem.features[name]) for name in names])
    forest = IsolationForest(n_estimators=50, random_state=seed).fit(matrix)
    scores = -forest.score_samples(matrix)
    # The forest's score is bounded by 1. Its odds are not, so their tail can be extended.
    odds = scores / (1 - scores)
    beyond = np.flatnonzero((odds > tail_limit(np.sort(odds), 0.01)) & (scores > 0.6))
    centre, spread = matrix.mean(axis=0), np.maximum(matrix.std(axis=0), 1e-12)
    flags = []
    for at in beyond[np.argsort(-odds[beyond])][:25]:
        blamed = [names[k] for k in _largest(((matrix[at] - centre) / spread) ** 2)]
        score = (scores[at] - scores.mean()) / scores.std()
        flags.append(Flag(at, "isolation forest", score, *_describe(problem, at, blamed)))
    return flags


def _for_forest(column: pd.Series) -> Floats:
    """Numbers in standard units, levels by how rare they are, and text by its length."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy().astype(int) + 1
        return np.log(np.bincount(codes)[codes])
    values = numeric_values(column)
    if values is None:
        values = np.log1p(column.str.len().to_numpy(float, na_value=np.nan))
    known = values[np.isfinite(values)]
    if not len(known):
        return np.zeros(len(values))
    return np.nan_to_num((values - known.mean()) / (known.std() or 1), posinf=0, neginf=0)


def _largest(shares: Floats) -> Ints:
    top = np.argsort(-shares)[:3]
    return top[shares[top] >= 0.25 * shares[top[0]]]


def _describe(problem: Problem, at: int, names: list[str]) -> tuple[str, tuple[str, ...]]:
    parts = []
    for name in names:
        column = problem.features[name]
        value, sample = column.iloc[at], column.iloc[:: 1 + len(column) // 5_000]
        if pd.isna(value):
            parts.append(f"{name} is missing")
        elif column.dtype.kind == "M":
            parts.append(f"{name} is {value:%Y-%m-%d}")
        elif column.dtype.kind in "fiub":
            parts.append(f"{name} is {figure(value)} (median {figure(sample.median())})")
        else:
            parts.append(f"{name} is {str(value)[:40]!r} ({(sample == value).mean():.1%} of rows)")
    return "; ".join(parts), tuple(names)


def _sparing_classes(flags: tuple[Flag, ...], problem: Problem) -> tuple[Flag, ...]:
    """A class that lies apart is not a set of outliers, and removing it would unlearn it."""
    if not problem.target.classes or not flags:
        return flags
    sizes = np.bincount(problem.y)
    hit = np.bincount(problem.y[[flag.position for flag in flags]], minlength=len(sizes))
    return tuple(flag for flag in flags if (3 * hit < sizes)[problem.y[flag.position]])
