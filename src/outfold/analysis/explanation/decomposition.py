"""A model as main effects and pairwise interactions, in the sense of the analysis of variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from outfold.analysis.explanation.sampling import evenly, predict_mixed
from outfold.core.arrays import Floats
from outfold.core.problem import Predictor
from outfold.core.problem_types.base import Loss


@dataclass(frozen=True)
class Term:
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
    effort: int,
    rng: np.random.Generator,
) -> list[Term]:
    """The terms of these groups, largest first, with the groups varied independently.

    Swapping a group between two rows changes a prediction. The part of that change which recurs
    in an unrelated row is the main effect. The amount by which two swaps made together differ
    from their sum is the interaction, including any higher ones that the pair takes part in.
    """
    count = len(groups)
    pairs = list(combinations(range(count), 2))
    single = np.eye(count, count + 1, dtype=bool)
    patterns = np.vstack(
        [
            np.zeros(count + 1, bool),
            single,
            *(single[a] | single[b] for a, b in pairs),
            single,
            single,
        ]
    )
    draws = int(np.clip(effort // len(patterns), 20, 20 * len(frame)))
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


def _term(groups: tuple[tuple[str, ...], ...], variances: Floats) -> Term:
    draws = variances.mean(axis=1)
    reach = 1.96 * draws.std(ddof=1) / np.sqrt(len(draws))
    return Term(
        groups, *np.sqrt(np.maximum(draws.mean() + np.array([0, -reach, reach]), 0)).tolist()
    )
