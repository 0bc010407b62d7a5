"""Derivatives that are written out, against finite differences or an independent library."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from outfold.models.families.gaussian_process import _gradient, fit_gaussian_process
from outfold.models.family import Rows


def test_marginal_likelihood_gradient_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x, y, point = random.normal(size=(30, 3)), random.normal(size=(30, 1)), random.normal(size=5)
    kernel = Matern(np.ones(3), nu=1.5) * ConstantKernel() + WhiteKernel()
    theirs = GaussianProcessRegressor(kernel, optimizer=None, alpha=0).fit(x, y)
    signs = np.array([-1, -1, -1, 1, 1])
    _, gradient = theirs.log_marginal_likelihood(signs * point, eval_gradient=True)
    np.testing.assert_allclose(_gradient(x, y, point), -signs * gradient, rtol=1e-5)


def test_kriging_variance_covers_new_points_and_grows_away_from_the_data():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, size=(1150, 1))
    y = np.sin(2 * x[:, 0]) + random.normal(0, 0.3, 1150)
    y /= y.std()
    model = list(fit_gaussian_process(Rows(x[:150], y[:150], 0, np.ones(150))))[2]
    errors = (y[150:] - model.predict(x[150:])[:, 0]) / np.sqrt(model.variance(x[150:]))
    assert 0.9 < np.mean(np.abs(errors) < 1.96) < 0.99
    assert model.variance(np.array([[9.0]])) > 3 * model.variance(np.array([[0.0]]))
