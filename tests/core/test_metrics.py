import numpy as np
import pytest
from simulated import TARGETS
from sklearn import metrics as sk

from outfold.core.errors import InputError


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("task", TARGETS)
def test_metrics_agree_with_scikit_learn(task, seed):
    random, target = np.random.default_rng(seed), TARGETS[task]
    weights = random.uniform(0.1, 2, 80)
    if task == "regression":
        y, predictions = random.normal(size=80), random.normal(size=(80, 1))
        expected = {
            "rmse": (sk.root_mean_squared_error, y, predictions, {}),
            "mae": (sk.mean_absolute_error, y, predictions, {}),
            "r2": (sk.r2_score, y, predictions, {}),
        }
    else:
        y = random.integers(target.outputs, size=80)
        # Few distinct rows, so that there are ties.
        predictions = random.dirichlet(np.ones(target.outputs), 12)[random.integers(12, size=80)]
        decided, binary = predictions.argmax(axis=1), task == "binary"
        ranked = (y, predictions[:, 1]) if binary else (np.eye(3)[y], predictions)
        expected = {
            "log_loss": (sk.log_loss, y, predictions, {}),
            "brier": (sk.brier_score_loss, y, predictions, {}),
            "roc_auc": (sk.roc_auc_score, *ranked, {}),
            "average_precision": (sk.average_precision_score, *ranked, {}),
            "accuracy": (sk.accuracy_score, y, decided, {}),
            "balanced_accuracy": (sk.balanced_accuracy_score, y, decided, {}),
            "f1": (sk.f1_score, y, decided, {"average": "binary" if binary else "macro"}),
        }
    for name, (function, truth, guess, options) in expected.items():
        theirs = function(truth, guess, sample_weight=weights, **options)
        assert target.metric(name).score(y, predictions, weights) == pytest.approx(theirs)


def test_an_auc_over_one_class_is_undefined():
    auc = TARGETS["binary"].metric("roc_auc")
    assert np.isnan(auc.score(np.zeros(3, int), np.full((3, 2), 0.5)))


@pytest.mark.parametrize(
    ("name", "message"),
    [("rsme", "Did you mean 'rmse'"), ("f1", "Choose"), ("no:such", "PYTHONPATH")],
)
def test_a_wrong_metric_is_refused_with_a_remedy(name, message):
    with pytest.raises(InputError, match=message):
        TARGETS["regression"].metric(name)
