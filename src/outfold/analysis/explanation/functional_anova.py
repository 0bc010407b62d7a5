"""Functional ANOVA of a model (Sobol' 1993): its main effects and pairwise interactions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import evenly, predict_mixed
from outfold.core.arrays import Floats
from outfold.core.problem import Predictor
from outfold.core.problem_types.base import Loss
from outfold.core.stats import Z_95

_NEGLIGIBLE = 1e-3  # an interaction below this share of the largest term is numerical noise


@dataclass(frozen=True)
class AnovaTerm:
    """The standard deviation that it gives the prediction or log odds, with a 95% interval."""

    # One group of columns for a main effect, and two for an interaction.
    groups: tuple[tuple[str, ...], ...]
    size: float
    low: float
    high: float


def decompose(
    predictor: Predictor,
    loss: Loss,
    frame: pd.DataFrame,
    groups: Sequence[tuple[str, ...]],
    evaluations: int,
    rng: np.random.Generator,
) -> list[AnovaTerm]:
    """The terms of these groups, largest first, with the groups varied independently.

    Swapping a group between two rows changes a prediction. The part of that change which recurs
    in an unrelated row is the main effect. The amount by which two swaps made together differ
    from their sum is the interaction, including any higher ones that the pair takes part in.
    """
    count = len(groups)
    pairs = list(combinations(range(count), 2))
    single = np.eye(count, count + 1, dtype=bool)
    double = [single[a] | single[b] for a, b in pairs]
    patterns = np.vstack([np.zeros(count + 1, bool), single, *double, single, single])
    draws = int(np.clip(evaluations // len(patterns), 20, 20 * len(frame)))
    first, second, third = (evenly(np.arange(len(frame)), draws, rng) for _ in range(3))
    swaps = 1 + count + len(pairs)
    rows = np.r_[np.tile(first, swaps), np.tile(third, 2 * count)]
    donors = np.r_[np.tile(second, swaps), np.tile(first, count), np.tile(second, count)]
    group_of = {name: group for group, names in enumerate(groups) for name in names}
    parts = np.array([group_of.get(name, count) for name in frame.columns])
    mixed = predict_mixed(predictor, frame, parts, rows, donors, np.repeat(patterns, draws, axis=0))
    values = loss.link(mixed).reshape(len(patterns), draws, -1)

    changes = values[0] - values[1 : 1 + count]
    elsewhere = values[swaps : swaps + count] - values[swaps + count :]
    terms = [_term((groups[a],), changes[a] * elsewhere[a] / 2) for a in range(count)]
    for (a, b), together in zip(pairs, values[1 + count : swaps], strict=True):
        excess = values[0] - together - changes[a] - changes[b]
        terms.append(_term((groups[a], groups[b]), excess**2 / 4))
    return sorted(terms, key=lambda term: -term.size)


def interactions(terms: Sequence[AnovaTerm]) -> list[AnovaTerm]:
    return [t for t in terms if len(t.groups) == 2 and t.size > _NEGLIGIBLE * terms[0].size]


def _term(groups: tuple[tuple[str, ...], ...], variances: Floats) -> AnovaTerm:
    draws = variances.mean(axis=1)
    margin = Z_95 * draws.std(ddof=1) / np.sqrt(len(draws))
    interval = draws.mean() + np.array([0, -margin, margin])
    return AnovaTerm(groups, *np.sqrt(np.maximum(interval, 0)).tolist())
