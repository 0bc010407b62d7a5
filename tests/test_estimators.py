import numpy as np
from simulated import mixed_problem
from sklearn.utils.estimator_checks import parametrize_with_checks

from outfold.estimators import Classifier, Regressor

QUICK = {"folds": 2, "cores": 1}
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "a repeated row and a weighted one fall into folds differently"
    ),
}


@parametrize_with_checks(
    [Classifier(models=("lda",), **QUICK), Regressor(models=("pcr",), **QUICK)],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_frame_of_words_and_gaps_needs_no_preparation():
    train, test = mixed_problem("binary"), mixed_problem("binary", seed=1)
    labels = np.array(train.target.classes)
    model = Classifier(models=("linear",), **QUICK)
    model.fit(train.features.astype({"colour": str}), labels[train.y])
    assert model.score(test.features, labels[test.y]) > 0.85
    assert model.score_.high < model.score_.baseline
