import numpy as np
import pytest
from scipy import stats

from outfold.core.stats import (
    clustered_margin,
    correlation,
    group_sums,
    jackknife_error,
    sample_positions,
    skewness,
    wilson_interval,
)

VALUES = np.random.default_rng(0).lognormal(size=60)


def test_a_sample_is_ascending_and_the_same_from_a_seed_or_its_generator():
    positions = sample_positions(1_000, 50, 3)
    assert len(positions) == 50 and (np.diff(positions) > 0).all()
    assert (positions == sample_positions(1_000, 50, np.random.default_rng(3))).all()
    assert sample_positions(3, 50, 3).tolist() == [0, 1, 2]


def test_group_sums_skip_numbers_without_rows():
    sizes, sums = group_sums(np.array([[1.0], [2.0], [4.0]]), np.array([7, 2, 7]))
    assert sizes.tolist() == [1, 2] and sums.tolist() == [[2], [5]]


def test_skewness_is_scipys_and_zero_where_that_has_none():
    columns = np.column_stack([np.append(VALUES, np.nan), np.ones(61), np.full(61, np.nan)])
    assert skewness(columns) == pytest.approx([stats.skew(VALUES), 0, 0])


def test_correlation_uses_the_complete_pairs():
    other = np.append(np.sin(VALUES[:-1]), np.nan)
    for ranks, reference in ((False, stats.pearsonr), (True, stats.spearmanr)):
        expected = reference(VALUES[:-1], other[:-1]).statistic
        assert correlation(VALUES, other, ranks) == pytest.approx(expected)
    assert correlation(VALUES, np.ones(60)) == 0


def test_the_jackknife_of_a_mean_is_its_standard_error():
    assert jackknife_error((VALUES.sum() - VALUES) / 59) == pytest.approx(stats.sem(VALUES))


def test_a_clustered_margin_of_equal_groups_is_the_t_interval_of_their_means():
    deviations = (VALUES - VALUES.mean()) / 60
    expected = stats.t.ppf(0.975, 11) * stats.sem(VALUES.reshape(12, 5).mean(axis=1))
    assert clustered_margin(deviations, np.arange(60) // 5, 0.975) == pytest.approx(expected)
    assert clustered_margin(deviations, np.zeros(60, dtype=int), 0.975) == np.inf


@pytest.mark.parametrize("successes", [0, 7, 40])
def test_wilsons_interval_is_scipys(successes):
    expected = stats.binomtest(successes, 40).proportion_ci(method="wilson")
    assert wilson_interval(successes / 40, 40) == pytest.approx(tuple(expected), abs=1e-4)
