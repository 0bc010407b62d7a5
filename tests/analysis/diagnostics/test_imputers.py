import numpy as np
import pytest

from outfold.core import storage
from outfold.learn.imputation.registry import IMPUTERS


def holed(rows=400, columns=5, share=0.3, seed=0):
    random = np.random.default_rng(seed)
    truth = 0.9 * random.normal(size=(rows, 1)) + 0.44 * random.normal(size=(rows, columns))
    return truth, np.where(random.random(truth.shape) < share, np.nan, truth)


@pytest.fixture(params=list(IMPUTERS))
def fit(request):
    return IMPUTERS[request.param]


@pytest.mark.parametrize("shape", [(400, 5), (10, 1), (2, 3), (8, 40)])
def test_only_the_gaps_change(fit, shape):
    _, X = holed(*shape)
    X[:, -1] = np.nan
    before = X.copy()
    filled = fit(X, 0).fill(X)
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(X, before)
    np.testing.assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])


def test_a_row_is_filled_alike_in_any_batch_even_among_ties(fit):
    X = holed()[1].round()
    imputer = fit(X, 0)
    alone = np.vstack([imputer.fill(X[[row]]) for row in range(30)])
    np.testing.assert_allclose(alone, imputer.fill(X)[:30], atol=1e-9)


def test_a_stored_imputer_fills_a_column_that_was_complete(fit, tmp_path):
    truth, X = holed()
    storage.dump(fit(truth, 0), tmp_path / "imputer.zip")
    filled = storage.load(tmp_path / "imputer.zip").fill(X)
    np.testing.assert_array_equal(filled, fit(truth, 0).fill(X))
    assert np.isfinite(filled).all()


@pytest.mark.parametrize("name", ["neighbours", "chained"])
def test_related_columns_fill_better_than_the_median_with_no_complete_row(name):
    truth, X = holed(share=0.1)
    X[np.arange(len(X)), np.arange(len(X)) % 5] = np.nan

    def error(name):
        return np.mean((IMPUTERS[name](X, 0).fill(X) - truth) ** 2)

    assert error(name) < 0.4 * error("simple")
