"""The distribution of a row's count or amount, given its predicted rate and its exposure.

Counts are negative binomial. Amounts are zero or else log-normal (a hurdle model). For intervals,
either is corrected by its held-out probability integral transforms: distributional conformal
prediction (Chernozhukov, Wüthrich and Zhu, 2021).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from outfold.core.arrays import Floats
from outfold.core.storage import storable

# Whole numbers whose typical positive value is larger are as well described as amounts.
_MAX_TYPICAL_COUNT = 20
# With this many rows expected to have two events and none seen, a row can have only one.
_EXPECTED_REPEATS = 5
# Keeps a quantile finite, and a probability's logarithm too.
_EDGE = 1e-12
# The logarithm of a dispersion or spread stays within this, even far from the fitted rows.
_MAX_LOG = 12.0


@storable("count_distribution")
@dataclass(frozen=True)
class CountDistribution:
    """Negative binomial, with the logarithm of its overdispersion linear in that of the mean."""

    # The mean logarithm of the expected totals.
    centre: float
    overdispersion: Floats
    # 1 for an event that happens once.
    most: float = np.inf

    def cdf(self, totals: Floats, rates: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        """The probabilities of a smaller total, and of one no larger."""
        size, chance = self._shape(rates * exposure)
        below, upto = (
            np.where(k < 0, 0.0, scipy.special.betainc(size, np.maximum(k, 0) + 1, chance))
            for k in (totals - 1, totals)
        )
        return below, np.where(totals >= self.most, 1.0, upto)

    def quantile(self, levels: Floats, rates: Floats, exposure: Floats) -> Floats:
        levels = np.clip(levels, _EDGE, 1 - _EDGE)
        return np.minimum(scipy.stats.nbinom.ppf(levels, *self._shape(rates * exposure)), self.most)

    def log_likelihoods(self, totals: Floats, means: Floats) -> Floats:
        size, chance = self._shape(means)
        ways = -scipy.special.betaln(size, totals + 1) - np.log(size + totals)
        return ways + size * np.log(chance) + totals * np.log(means / (size + means))

    def _shape(self, means: Floats) -> tuple[Floats, Floats]:
        level, slope = self.overdispersion
        size = np.exp(-np.clip(level + slope * (np.log(means) - self.centre), -_MAX_LOG, _MAX_LOG))
        return size, size / (size + means)


@storable("amount_distribution")
@dataclass(frozen=True)
class AmountDistribution:
    """Each part is linear in the logarithms of the rate and the exposure, less their `centre`."""

    centre: Floats
    # The logarithm of the number of claims, of which none means 0. None if no total was 0.
    frequency: Floats | None
    # The mean logarithm of a positive total, less that of its expected value.
    location: Floats
    # The logarithm of the standard deviation of that logarithm.
    spread: Floats

    def cdf(self, totals: Floats, rates: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        """The probabilities of a smaller total, and of one no larger."""
        some, location, spread = self.parts(rates, exposure)
        logs = np.log(np.where(totals > 0, totals, 1))
        upto = 1 - some * np.where(totals > 0, scipy.special.ndtr((location - logs) / spread), 1)
        return np.where(totals > 0, upto, 0.0), upto

    def quantile(self, levels: Floats, rates: Floats, exposure: Floats) -> Floats:
        some, location, spread = self.parts(rates, exposure)
        beyond = (1 - levels) / some
        normal = -scipy.special.ndtri(np.clip(beyond, _EDGE, 1 - _EDGE))
        return np.where(beyond < 1, np.exp(location + spread * normal), 0.0)

    def parts(self, rates: Floats, exposure: Floats) -> tuple[Floats, Floats, Floats]:
        """The chance of a positive total, and the mean and spread of its logarithm."""
        x = np.column_stack([np.ones(len(rates)), np.log([rates, exposure]).T - self.centre])
        some = np.ones(len(x))
        if self.frequency is not None:
            some = -np.expm1(-np.exp(np.clip(x @ self.frequency, -2 * _MAX_LOG, 3)))
        location = np.log(rates * exposure / some) + x @ self.location
        return some, location, np.exp(np.clip(x @ self.spread, -_MAX_LOG, 1.5))


Distribution = CountDistribution | AmountDistribution


def fit_distribution(totals: Floats, rates: Floats, exposure: Floats, power: float) -> Distribution:
    """By maximum likelihood, with a weak prior that settles what these rows cannot tell."""
    positive, means = totals > 0, rates * exposure
    small = not positive.any() or np.median(totals[positive]) <= _MAX_TYPICAL_COUNT
    if (totals == totals.round()).all() and (small or power == 1):
        counts = CountDistribution(float(np.log(means).mean()), np.array([-_MAX_LOG, 0.0]))
        if totals.max() == 1 and means @ means / 2 > _EXPECTED_REPEATS:
            return replace(counts, most=1.0)
        found = _most_likely(
            lambda at: replace(counts, overdispersion=at).log_likelihoods(totals, means), [-1, 0]
        )
        return replace(counts, overdispersion=found)

    fitted = AmountDistribution(np.log([rates, exposure]).mean(axis=1), None, *np.zeros((2, 3)))

    def of_zeros(at: Floats) -> Floats:
        some = replace(fitted, frequency=at).parts(rates, exposure)[0]
        return np.log(np.where(positive, some, 1 - some))

    def of_amounts(at: Floats) -> Floats:
        trial = replace(fitted, location=at[:3], spread=at[3:])
        _, location, spread = trial.parts(rates[positive], exposure[positive])
        return -np.log(spread) - ((np.log(totals[positive]) - location) / spread) ** 2 / 2

    if not positive.all():
        # A Tweedie variable is a sum of claims, whose number has these powers.
        start = [np.log(-np.log1p(-positive.mean())), 2 - power, 1]
        fitted = replace(fitted, frequency=_most_likely(of_zeros, start))
    errors = np.log(totals[positive]) - fitted.parts(rates, exposure)[1][positive]
    found = _most_likely(of_amounts, [errors.mean(), 0, 0, np.log(errors.std() or 1.0), 0, 0])
    return replace(fitted, location=found[:3], spread=found[3:])


def _most_likely(log_likelihoods: Callable[[Floats], Floats], start: list[float]) -> Floats:
    """Under a standard normal prior around the start."""

    def cost(at: Floats) -> float:
        each = log_likelihoods(at)
        return float(np.sum((at - start) ** 2) / 2 - each.sum()) / len(each)

    return scipy.optimize.minimize(cost, np.array(start, float), method="L-BFGS-B").x


def integral_transforms(
    distribution: Distribution, totals: Floats, rates: Floats, exposure: Floats, seed: int
) -> Floats:
    """Uniform if the distribution is right. A point mass is spread over its range at random."""
    below, upto = distribution.cdf(totals, rates, exposure)
    return below + (upto - below) * np.random.default_rng(seed).random(len(totals))


def with_longer_tails(transforms: Floats, level: float, wanted: float) -> Floats:
    """Ascending transforms whose central `level` holds the share `wanted` of the given ones."""
    places = np.linspace(-1, 1, len(transforms))
    tails = (1 - np.abs(places)) ** (np.log1p(-wanted) / np.log1p(-level))
    return np.interp(np.sign(places) * (1 - tails), places, transforms)


def calibrated_bounds(
    distribution: Distribution, transforms: Floats, rank: int, rates: Floats, exposure: Floats
) -> tuple[Floats, Floats]:
    """Bounds that hold `rank` of the ascending held-out `transforms`, and the expected total.

    The tails are equal, except that the upper one gets what a bound at 0, or at a whole number,
    leaves unused of the lower. Without exposure the bounds are 0, or NaN if it is unknown.
    """
    usable, means = exposure > 0, rates * exposure
    rows = rates, np.where(usable, exposure, 1.0)
    low = distribution.quantile(transforms[(len(transforms) - rank) // 2], *rows)
    below = np.searchsorted(transforms, distribution.cdf(low, *rows)[0] - _EDGE)
    high = distribution.quantile(transforms[np.minimum(below + rank, len(transforms) - 1)], *rows)
    return np.minimum(low, means), np.maximum(high * usable, means)
