"""Robust Mahalanobis distances, by the minimum covariance determinant (Rousseeuw, 1984)."""

import numpy as np
from scipy.special import chdtri, fdtrc

from outfold.analysis.diagnostics.glm_fit import gram_of, squared_lengths, whitener_of
from outfold.analysis.diagnostics.outlier_cutoffs import forward_search, smallest
from outfold.core.arrays import Floats, Ints

_LEVEL = 0.025  # the chance of any false alarm in a table of normal features


def robust_distances(Z: Floats, seed: int) -> tuple[Floats, dict[int, Floats], Ints]:
    """Each row's distance from the inliers, each cell's share of an outlier's, and the unlisted.

    Z holds robust scores. A distance is given as a normal score.
    """
    width = Z.shape[1]
    squares = squared_lengths(Z, *_minimum_determinant(Z, seed))
    squares *= chdtri(width, 0.5) / max(np.median(squares), 1e-12)

    def test(clean: Ints) -> tuple[Floats, Floats]:
        count = np.count_nonzero(clean)
        squares = squared_lengths(Z, *_moments(Z, clean))
        # Wilks: a row's distance from the others has an F distribution.
        inside = np.minimum(squares * count / (count - 1) ** 2, 1 - 1e-12)
        ratio = np.where(clean, inside / (1 - inside), squares * count / (count**2 - 1))
        freedom = np.maximum(count - width - clean, 1)
        scores = np.sqrt(2 * ratio * freedom) - np.sqrt(2 * width - 1)
        p_values, large = np.ones(len(Z)), scores > 1.5
        p_values[large] = fdtrc(width, freedom[large], (ratio * freedom)[large] / width)
        return scores, p_values

    # In few rows the tightest half is tight by luck, so the core starts wider.
    core = squares <= chdtri(width, 0.01) * (1 + 15 / (len(Z) - width)) ** 2
    found = forward_search(test, core, _LEVEL)
    listed, unlisted = found.shortlist()
    apart = np.r_[listed, unlisted]
    whitener, centre = _moments(Z, ~found.beyond)
    far = Z[apart] - centre
    shares = dict(zip(apart, far * (far @ whitener @ whitener.T), strict=True))
    return found.scores, shares, unlisted


def _minimum_determinant(Z: Floats, seed: int) -> tuple[Floats, Floats]:
    """Concentration steps on a sample, from three robust starts and several random ones."""
    random = np.random.default_rng(seed)
    width = Z.shape[1]
    Z = Z[random.permutation(len(Z))[:1_000]]
    half = (len(Z) + width + 1) // 2
    lengths = np.linalg.norm(Z, axis=1)
    shapes = [Z[smallest(lengths, half)], np.tanh(Z), Z / np.maximum(lengths, 1e-12)[:, None]]
    shapes += [Z[random.permutation(len(Z))[: width + 2]] for _ in range(12 if width <= 10 else 2)]
    best, least = _moments(Z), np.inf
    for shape in shapes:
        moments = _moments(shape)
        for _ in range(5):
            moments = _moments(Z[smallest(squared_lengths(Z, *moments), half)])
        if (volume := -np.linalg.slogdet(moments[0])[1]) < least:
            best, least = moments, volume
    return best


def _moments(Z: Floats, among: Ints | None = None) -> tuple[Floats, Floats]:
    """The whitener and the mean of the masked rows."""
    among = np.ones(len(Z)) if among is None else among.astype(float)
    count = among.sum()
    centre = among @ Z / count
    scatter = (gram_of(Z, among) - count * np.outer(centre, centre)) / max(count - 1, 1)
    # Where most rows obey an exact relation, rounding must not look like a breach of it.
    return whitener_of(scatter + 1e-2 * np.eye(Z.shape[1])), centre
