"""Each family beats `linear` on a problem built for it, or matches an independent library."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

from outfold.learn.models.family import TrainingData
from outfold.learn.models.registry import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TRAIN, CHOOSE, TEST = slice(0, 500), slice(500, 800), slice(800, 1600)


def ridge_functions(x, random):
    return np.sin(x[:, :3].sum(axis=1)) + (x[:, 1:4] @ [0.5, -0.5, 0.5]) ** 2


def regimes(x, random):
    return np.where(x[:, 0] + x[:, 1] > 0, x[:, 2] - x[:, 3], x[:, 3] - 2 * x[:, 2])


def spatial_field(x, random):
    waves = np.cos(x[:, :2] @ random.normal(0, 1.5, (2, 40)) + random.uniform(0, 7, 40))
    return waves.sum(axis=1) / 4


def hills(x, random):
    peaks = random.normal(0, 0.8, (6, x.shape[1]))
    return 4 * np.exp(-((x[:, None] - peaks) ** 2).sum(axis=2) / 3) @ np.resize([1, -1], 6)


def curves(x, random):
    return np.sin(2 * x[:, 0]) + np.abs(x[:, 1]) - np.cos(2 * x[:, 2])


def boxes(x, random):
    return 2.0 * (((x[:, 0] > 0.3) & (x[:, 1] < 0.5)) | (np.abs(x[:, 2]) > 1.3)) - 1


def shell(x, random):
    return np.linalg.norm(x, axis=1) - 1.85


def slope_and_box(x, random):
    return x.sum(axis=1) + 3 * ((x[:, 0] > 0) == (x[:, 1] > -0.5))


def linked_columns(x, random):
    """The class shows only in whether one column follows another or opposes it."""
    sign = random.choice([-1, 1], len(x))
    x[:, 1] = 0.95 * sign * x[:, 0] + 0.3 * x[:, 1]
    return sign


SUITED = {
    "adaboost": boxes,
    "additive": curves,
    "bayes_net": linked_columns,
    "boosting": boxes,
    "experts": regimes,
    "forest": boxes,
    "gaussian_process": spatial_field,
    "knn": shell,
    "linear_boosting": slope_and_box,
    "neural": ridge_functions,
    "projection_pursuit": ridge_functions,
    "qda": shell,
    "rbf_network": hills,
    "rules": boxes,
    "svm": shell,
    "tree": boxes,
}
LINEAR_FAMILIES = {"linear", "lasso", "robust", "lda", "pcr"}


def rows_of(x, y, classes=0):
    return TrainingData(x, y, classes, np.ones(len(y)))


def held_out_loss(name, x, y, classes, candidate=None):
    """The loss on test rows of the stage that does best on other rows."""

    def loss(model, part):
        predicted = model.predict(x[part])
        if classes:
            return -np.log(predicted[np.arange(len(predicted)), y[part]] + 1e-9).mean()
        return np.mean((predicted[:, 0] - y[part]) ** 2)

    family = FAMILIES[name]
    parameters = family.candidates[candidate or next(iter(family.candidates))]
    stages = family.fit(rows_of(x[TRAIN], y[TRAIN], classes), **parameters)
    return loss(min(stages, key=lambda model: loss(model, CHOOSE)), TEST)


def problem(signal, classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(TEST.stop, 4))
    y = signal(x, random)
    y = (y - y.mean()) / y.std() + random.normal(0, 0.2, len(y))
    if classes:
        return x, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return x, (y - y.mean()) / y.std()


def test_every_family_is_checked_here():
    assert set(FAMILIES) == set(SUITED) | LINEAR_FAMILIES


@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, 0 if "numbers" in FAMILIES[name].predicts else 2) for name in SUITED]
    + [
        (name, classes)
        for name in ("bayes_net", "experts", "projection_pursuit", "rbf_network", "rules")
        for classes in (2, 3)
    ],
)
def test_beats_linear_on_the_problem_that_suits_it(name, classes):
    x, y = problem(SUITED[name], classes)
    ratio = held_out_loss(name, x, y, classes) / held_out_loss("linear", x, y, classes)
    print(f"{name}, {classes} classes, {SUITED[name].__name__}: {ratio:.2f} of linear's loss")
    assert ratio < 0.85


def test_discriminant_scores_let_rules_follow_a_slanted_border():
    x, y = problem(lambda x, random: x.sum(axis=1), 2)
    assert held_out_loss("rules", x, y, 2, "discriminant") < 0.7 * held_out_loss("rules", x, y, 2)


@pytest.fixture
def data():
    random = np.random.default_rng(1)
    x = random.normal(size=(400, 5)) @ (np.eye(5) + 0.3)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    signal = x @ [1, -1, 0.5, 0, 0]
    y = signal + random.standard_t(3, 400)
    return x, (y - y.mean()) / y.std(), (random.random(400) < expit(signal)).astype(int)


def fit_one(name, rows, **parameters):
    return next(FAMILIES[name].fit(rows, **parameters))


def test_linear_matches_ridge_and_logistic_regression(data):
    x, y, labels = data
    ours = fit_one("linear", rows_of(x, y), penalties=[10.0])
    assert ours.predict(x)[:, 0] == pytest.approx(Ridge(10).fit(x, y).predict(x), abs=1e-8)
    for classes, target in ((2, labels), (3, np.digitize(y, [-0.4, 0.4]))):
        ours = fit_one("linear", rows_of(x, target, classes), penalties=[10.0])
        theirs = LogisticRegression(C=0.1, tol=1e-8).fit(x, target)
        assert ours.predict(x) == pytest.approx(theirs.predict_proba(x), abs=2e-3)


def test_lasso_matches_statsmodels(data):
    x, y, _ = data
    ours = fit_one("lasso", rows_of(x, y), strengths=[1.0])
    theirs = sm.OLS(y, x).fit_regularized(alpha=len(y) ** -0.5, L1_wt=1, cnvrg_tol=1e-10)
    assert ours.slopes[:, 0] == pytest.approx(theirs.params, abs=2e-3)
    assert (theirs.params == 0).any()


def test_robust_matches_statsmodels_where_least_squares_does_not(data):
    x, y, _ = data
    y = np.where(np.arange(len(y)) < 10, y + 15 * x[:, 3], y)
    ours = fit_one("robust", rows_of(x, y), penalties=[1e-6])
    theirs = sm.RLM(y, sm.add_constant(x), sm.robust.norms.HuberT()).fit().params[1:]
    # The two estimate the scale differently, so they agree closely but not exactly.
    assert ours.slopes[:, 0] == pytest.approx(theirs, abs=0.04)
    assert np.abs(sm.OLS(y, sm.add_constant(x)).fit().params[1:] - theirs).max() > 0.2


def test_lda_matches_scikit_learn(data):
    x, y, _ = data
    labels = np.digitize(y, [-0.6, 0.3])
    ours = fit_one("lda", rows_of(x, labels, 3), shrinkages=[1e-6])
    theirs = LinearDiscriminantAnalysis().fit(x, labels)
    assert ours.predict(x) == pytest.approx(theirs.predict_proba(x), abs=5e-3)


def test_pcr_matches_statsmodels(data):
    x, y, _ = data
    factors = sm.add_constant(sm.PCA(x, ncomp=3).factors)
    ours = fit_one("pcr", rows_of(x, y), counts=[3])
    assert ours.predict(x)[:, 0] == pytest.approx(sm.OLS(y, factors).fit().predict(), abs=5e-3)


def test_linear_svm_finds_the_direction_that_libsvm_does(data):
    x, _, labels = data
    *_, ours = FAMILIES["svm"].fit(rows_of(x, labels, 2), **FAMILIES["svm"].candidates["linear"])
    theirs = SVC(kernel="linear", C=1).fit(x, labels).decision_function(x)
    assert np.corrcoef(x @ ours.slopes[:, 0], theirs)[0, 1] > 0.999
