"""What every model family must do."""

from itertools import islice

import numpy as np
import pytest
from simulated import mixed_problem

from outfold.core import storage
from outfold.learn.candidate import Candidate
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.preparation import Preparation

KINDS = {"regression": "numbers", "binary": "classes", "multiclass": "classes"}
CASES = [
    pytest.param(Candidate("it", name, dict(parameters)), task, id=f"{name}:{suffix}-{task}")
    for name, family in FAMILIES.items()
    for suffix, parameters in family.candidates.items()
    for task, kind in KINDS.items()
    if kind in family.predicts
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("candidate", "task"), CASES)
def test_family_keeps_the_contract(candidate, task, tmp_path):
    train, test = mixed_problem(task, 120), mixed_problem(task, 200, seed=1)
    preparation = Preparation(train, 0, train.target.type.loss)
    before = preparation.encoded.values.copy()
    x = preparation.matrix(
        preparation.view_of(candidate), preparation.encoder.encode(test.features)
    )

    stages = list(islice(preparation.stages(candidate, 7), 8))
    losses = [test.target.row_losses(test.y, stage.predict(x)).mean() for stage in stages]
    best = stages[np.argmin(losses)]
    predictions = best.predict(x)

    assert predictions.shape == (200, test.target.outputs)
    if test.target.classes:
        assert predictions.min() >= 0
        np.testing.assert_allclose(predictions.sum(axis=1), 1)
        shares = np.bincount(test.y) / len(test)
        assert min(losses) < -shares @ np.log(shares)
    else:
        assert min(losses) < test.y.var() / 2
    np.testing.assert_array_equal(preparation.encoded.values, before)
    np.testing.assert_allclose(best.predict(x[5:6]), predictions[5:6], rtol=1e-9, atol=1e-12)
    again = next(preparation.stages(candidate, 7))
    np.testing.assert_array_equal(again.predict(x), stages[0].predict(x))
    storage.dump(again, tmp_path / "member")
    np.testing.assert_array_equal(storage.load(tmp_path / "member").predict(x), again.predict(x))
