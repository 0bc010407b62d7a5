import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from outfold.learn.models.families.boosting import fit_boosting
from outfold.learn.models.family import TrainingData
from outfold.learn.models.interactions import with_interactions
from outfold.learn.models.trees import forest_of


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, RandomForestClassifier])
@pytest.mark.parametrize("leaf", [1, 400])
def test_a_stored_forest_predicts_as_scikit_learn_does(kind, leaf):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 4)).round(1) * [1, 1e-6, 1e9, 1]
    y = np.digitize(x[:, 0] + random.normal(size=600), [-1, 1])
    x[random.random(x.shape) < [0.2, 0, 0.1, 0]] = np.nan
    theirs = kind(10, min_samples_leaf=leaf, random_state=0).fit(x[:300], y[:300])
    x[::7, 1] = np.nan
    np.testing.assert_allclose(forest_of(theirs.estimators_, 4).predict(x), theirs.predict_proba(x))


def test_a_ratio_that_drives_the_target_is_found():
    x = np.random.default_rng(0).lognormal(size=(1000, 6))
    rows = TrainingData(x, (x[:, 1] / x[:, 4] > 1.5) * 1, 2, np.ones(1000))
    terms = next(fit_boosting(rows, arithmetic=True)).terms
    assert terms[0] in [("/", 1, 4), ("/", 4, 1)]
    assert np.isfinite(with_interactions(np.zeros((1, 6)), terms)).all()
