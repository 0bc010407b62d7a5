"""Derivatives that are written out, against finite differences or an independent library."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from outfold.learn.models.families.gaussian_process import _gradient
from outfold.learn.models.network import backward, forward


def test_marginal_likelihood_gradient_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x, y, point = random.normal(size=(30, 3)), random.normal(size=(30, 1)), random.normal(size=5)
    kernel = Matern(np.ones(3), nu=1.5) * ConstantKernel() + WhiteKernel()
    theirs = GaussianProcessRegressor(kernel, optimizer=None, alpha=0).fit(x, y)
    signs = np.array([-1, -1, -1, 1, 1])
    _, gradient = theirs.log_marginal_likelihood(signs * point, eval_gradient=True)
    np.testing.assert_allclose(_gradient(x, y, point), -signs * gradient, rtol=1e-5)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_networks_gradient_agrees_with_central_differences(outputs):
    random, periodic = np.random.default_rng(0), np.array([0, 2])
    x, y = random.normal(size=(3, 7)), random.normal(size=(outputs, 7))
    embedding = [(2, 4, 1), (2, 4, 1), (2, 3, 4), (9, 1)]
    layers = [(5, 9), (5, 1), (5, 5), (5, 1), (outputs, 5), (outputs, 1)]
    parameters = [random.normal(0, 0.5, shape) for shape in embedding + layers]
    mask = (random.random((5, 7)) > 0.2) / 0.8

    def loss():
        return ((forward(parameters, periodic, x, lambda: mask)[0] - y) ** 2).sum() / 2

    scores, kept = forward(parameters, periodic, x, lambda: mask)
    gradients = [np.full_like(each, np.nan) for each in parameters]
    backward(parameters, kept, scores - y, gradients)

    step = 1e-3  # the cosines are in single precision
    for parameter, gradient in zip(parameters, gradients, strict=True):
        slopes = np.empty_like(parameter)
        for at in np.ndindex(parameter.shape):
            parameter[at] += step
            above = loss()
            parameter[at] -= 2 * step
            slopes[at] = (above - loss()) / (2 * step)
            parameter[at] += step
        np.testing.assert_allclose(gradient, slopes, atol=2e-3 * np.abs(slopes).max())
