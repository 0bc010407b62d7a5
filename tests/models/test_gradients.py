"""Derivatives that are written out, against finite differences or an independent library."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from outfold.learn.models.families.gaussian_process import _gradient


def test_marginal_likelihood_gradient_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x, y, point = random.normal(size=(30, 3)), random.normal(size=(30, 1)), random.normal(size=5)
    kernel = Matern(np.ones(3), nu=1.5) * ConstantKernel() + WhiteKernel()
    theirs = GaussianProcessRegressor(kernel, optimizer=None, alpha=0).fit(x, y)
    signs = np.array([-1, -1, -1, 1, 1])
    _, gradient = theirs.log_marginal_likelihood(signs * point, eval_gradient=True)
    np.testing.assert_allclose(_gradient(x, y, point), -signs * gradient, rtol=1e-5)
