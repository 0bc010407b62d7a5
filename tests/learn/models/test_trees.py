import pickle
from itertools import islice

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from outfold.learn.models.bit_sliced import BitSlicedTrees
from outfold.learn.models.families.boosting import fit_boosting, fit_linear_boosting
from outfold.learn.models.family import TrainingData
from outfold.learn.models.interactions import with_interactions
from outfold.learn.models.trees import Trees, forest_of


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


@pytest.mark.parametrize(
    "settings",
    [
        {"num_leaves": 2},
        {"num_leaves": 300, "min_data_in_leaf": 1},
        {"objective": "multiclass", "num_class": 3, "num_leaves": 130, "min_data_in_leaf": 2},
        {"extra_trees": True, "max_cat_to_onehot": 200},
        # Trees of one leaf: all of them, and those of a class that never occurs.
        {"min_data_in_leaf": 5000},
        {"objective": "multiclass", "num_class": 11},
    ],
)
def test_bit_slicing_gives_the_very_scores_of_lightgbm(settings):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(5001, 4)).round(1), random.integers(70, size=5001)])
    x = np.column_stack([x, random.integers(4, size=len(x))])
    x[random.random(x.shape) < [0.2, 0, 0.1, 0, 0.1, 0]] = np.nan
    signal = np.nan_to_num(x[:, 0], nan=3) + x[:, 1] * x[:, 5] + np.sin(np.nan_to_num(x[:, 4]))
    y = np.digitize(signal + np.isnan(x[:, 2]) + random.normal(size=len(x)), [0, 2])
    settings = settings | {"min_data_per_group": 5, "num_threads": 1, "verbosity": -1}
    rows = lightgbm.Dataset(x[:2000], y[:2000], categorical_feature=[4, 5], params=settings)
    booster = lightgbm.train(settings, rows, 17)
    text = booster.model_to_string()

    # Values that training never saw, and those that lie exactly on a threshold.
    cuts = text.partition("\nthreshold=")[2].partition("\n")[0].split()
    odd = [np.nan, np.inf, -np.inf, 1e-36, -1e-36, -1e-35, -0.0, -0.5, -1, 2.9, 96, 1e12, *cuts]
    changed = random.random(x.shape) < 0.2
    x[changed] = random.choice(np.array(odd, float), changed.sum())
    expected = booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1)
    np.testing.assert_array_equal(Trees(text.encode()).scores(x), expected)
    np.testing.assert_array_equal(BitSlicedTrees([text.encode()]).scores(x[:1]), expected[:1])


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("fit", [fit_boosting, fit_linear_boosting])
def test_a_boosters_blocks_add_up_alike_in_a_long_batch(fit, classes, monkeypatch):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(4500, 3)), random.integers(40, size=4500)])
    y = x[:, 0] * x[:, 1] + np.sin(x[:, 3])
    y = np.digitize(y, [0, 1][: classes - 1]) if classes else y
    rows = TrainingData(x[:600], y[:600], classes, np.ones(600), categorical=(3,))
    *_, model = islice(fit(rows), 4)
    size, scores = len(pickle.dumps(model)), model.scores(x)
    assert len(model.blocks) == 4 and len(pickle.dumps(model)) == size
    for module in ("trees", "families.boosting"):
        monkeypatch.setattr(f"outfold.learn.models.{module}.MIN_ROWS", len(x) + 1)
    np.testing.assert_array_equal(scores, model.scores(x))
