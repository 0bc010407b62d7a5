"""Feature outliers: rows with unusual feature values, whatever their target.

Three searches: robust Mahalanobis distances, robust scores of single cells, and an isolation
forest (Liu, Ting and Zhou, 2008).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outfold.analysis.diagnostics.design_matrix import DesignMatrix
from outfold.analysis.diagnostics.flagged_rows import FlaggedRow, positions_of, ranked
from outfold.analysis.diagnostics.outlier_cutoffs import OutlierScores, robust_scores, tail_limit
from outfold.analysis.diagnostics.robust_distances import robust_distances
from outfold.analysis.diagnostics.terms import SPIKE_SHARE, numeric_values
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.rounding import figure

# These bound the time: columns in the robust covariance, and columns in the forest.
_MAX_JOINT, _FOREST_COLUMNS = 30, 200
# Fewer rows do not show a column's skewness or the tail of the forest's scores.
_MIN_ROWS_FOR_SHAPE = 100
# The chance of any false alarm: among single cells (in each tail), and from the forest.
_CELL_LEVEL, _FOREST_LEVEL = 0.005, 0.01
_MIN_FOREST_SCORE = 0.6  # ordinary rows score about 0.5 or less
_MAX_FROM_FOREST = 25  # its reasons are the vaguest, so it lists the fewest rows


@dataclass(frozen=True)
class FeatureOutliers:
    flags: tuple[FlaggedRow, ...]
    # Each row's robust distance, if there were continuous columns to measure it in.
    distances: Floats | None
    # The positions of further outliers, which a search's list had no room for.
    unlisted: Ints


def find_feature_outliers(problem: Problem, design: DesignMatrix, seed: int) -> FeatureOutliers:
    """Robust distances where they are sound; single values and an isolation forest elsewhere."""
    # Aggregates of related rows fall into clumps by their count, and are no cells to correct.
    own = [name for name in problem.features if name not in problem.optional]
    joint = [at for at, t in enumerate(design.terms) if t.continuous and t.column in own]
    joint = joint[: min(_MAX_JOINT, len(problem) // 5)]
    names = [design.terms[at].column for at in joint]
    flags: list[FlaggedRow] = []
    distances, unlisted = None, list[int]()
    if joint:
        Z = np.empty((len(problem), len(joint)), order="F")
        for place, at in enumerate(joint):
            Z[:, place] = robust_scores(_within_class(_log_if_skewed(design.unscaled(at)), problem))
        distances, far, beyond_list = robust_distances(Z, seed)
        cut = set(beyond_list)
        for at, shares in far.items():
            blamed = [k for k in _largest(shares) if not design.missing[at, joint[k]]]
            if blamed and at in cut:
                unlisted.append(at)
            elif blamed:
                columns = [names[k] for k in blamed]
                flags.append(_flag(problem, at, "robust distance", distances[at], columns))
    if rest := [name for name in own if name not in names]:
        searches = [_extreme_cells(problem, rest)]
        if len(problem) >= _MIN_ROWS_FOR_SHAPE:
            searches.append(_isolation_forest(problem, own, seed))
        for listed, others in searches:
            flags += listed
            unlisted += others.tolist()
    found = ranked(flags)
    eligible = _outside_whole_classes(positions_of(found), problem)
    further = np.setdiff1d(np.array(unlisted, int), positions_of(found))
    return FeatureOutliers(
        tuple(flag for flag in found if eligible[flag.position]),
        distances,
        further[eligible[further]],
    )


def _log_if_skewed(values: Floats) -> Floats:
    """The logarithm, if the quartiles show clear right skewness; otherwise the values."""
    known = values[np.isfinite(values)]
    if len(known) < _MIN_ROWS_FOR_SHAPE or known.min() < 0 or known.max() == 0:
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


def _extreme_cells(problem: Problem, names: list[str]) -> tuple[list[FlaggedRow], Ints]:
    """Single cells far from their column, with a limit that allows for the number of cells."""
    worst, culprit = np.zeros(len(problem)), np.zeros(len(problem), int)
    beyond = np.zeros(len(problem), bool)
    for at, name in enumerate(names):
        values = numeric_values(problem.features[name])
        if values is None:
            continue
        values = _log_if_skewed(values)
        known = values[np.isfinite(values)]
        sample = np.sort(known[:: 1 + len(known) // 5_000])
        if len(sample) < 20:
            continue
        # A spike, such as the zeros among amounts, says nothing of how the rest are spread.
        distinct, counts = np.unique(sample, return_counts=True)
        spike = distinct[counts.argmax()] if counts.max() > SPIKE_SHARE * len(sample) else np.nan
        sample = sample[sample != spike]
        if len(sample) < 20:
            continue
        low, middle, high = sample[(np.array([0.1, 0.5, 0.9]) * len(sample)).astype(int)]
        # For normal values, the first and last deciles are 1.282 standard deviations out.
        spread = max((high - low) / 2.563, np.median(np.diff(distinct)))
        sides = np.where(values > middle, max(high - middle, spread), max(middle - low, spread))
        scores = np.nan_to_num(np.abs(values - middle) / np.maximum(sides / 1.282, spread))
        scores[values == spike] = 0
        limit = -stdtrit(len(sample) / 2, _CELL_LEVEL / (len(values) * len(names)))
        beyond |= scores > limit
        culprit[scores > worst] = at
        worst = np.maximum(worst, scores)
    listed, unlisted = OutlierScores(worst, beyond).shortlist()
    flags = [_flag(problem, at, "extreme value", worst[at], [names[culprit[at]]]) for at in listed]
    return flags, unlisted


def _isolation_forest(
    problem: Problem, names: list[str], seed: int
) -> tuple[list[FlaggedRow], Ints]:
    """Rows whose isolation forest score is beyond the tail of the other rows' scores."""
    from sklearn.ensemble import IsolationForest

    names = names[:: 1 + len(names) // _FOREST_COLUMNS]
    matrix = np.column_stack([_for_forest(problem.features[name]) for name in names])
    forest = IsolationForest(n_estimators=50, random_state=seed).fit(matrix)
    scores = -forest.score_samples(matrix)
    # The forest's score is bounded by 1. Its odds are not, so their tail can be extended.
    odds = scores / (1 - scores)
    limit = tail_limit(np.sort(odds), _FOREST_LEVEL)
    beyond = np.flatnonzero((odds > limit) & (scores > _MIN_FOREST_SCORE))
    centre, spread = matrix.mean(axis=0), np.maximum(matrix.std(axis=0), 1e-12)
    flags, beyond = [], beyond[np.argsort(-odds[beyond])]
    for at in beyond[:_MAX_FROM_FOREST]:
        blamed = [names[k] for k in _largest(((matrix[at] - centre) / spread) ** 2)]
        score = (scores[at] - scores.mean()) / scores.std()
        flags.append(_flag(problem, at, "isolation forest", score, blamed))
    return flags, beyond[_MAX_FROM_FOREST:]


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


def _flag(problem: Problem, at: int, method: str, score: float, names: list[str]) -> FlaggedRow:
    parts = []
    for name in names:
        column = problem.features[name]
        value, sample = column.iloc[at], column.iloc[:: 1 + len(column) // 5_000]
        if pd.isna(value):
            parts.append(f"{name} is missing")
        elif column.dtype.kind == "M":
            parts.append(f"{name} is {value:%Y-%m-%d}")
        elif column.dtype.kind in "fiub":
            parts.append(f"{name} is {figure(value, 4)} (median {figure(sample.median(), 4)})")
        else:
            parts.append(f"{name} is {str(value)[:40]!r} ({(sample == value).mean():.1%} of rows)")
    return FlaggedRow(at, problem.rows[at], method, score, "; ".join(parts), tuple(names))


def _outside_whole_classes(flagged: Ints, problem: Problem) -> Ints:
    """A mask. A class that lies apart is no set of outliers, and removing it would unlearn it."""
    if not problem.target.classes:
        return np.ones(len(problem), bool)
    sizes = np.bincount(problem.y)
    return (3 * np.bincount(problem.y[flagged], minlength=len(sizes)) < sizes)[problem.y]
