from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

from outfold.core.problem import Problem, Target
from outfold.core.problem_types.ranking import CUT_OFF, ndcg
from outfold.core.settings.learn import FoldSettings, SearchSettings
from outfold.learn.models.families.boosting import fit_boosting
from outfold.learn.models.family import TrainingData
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model

ROWS = 12


def searches(queries, seed):
    """Across queries relevance rises with `price`, but within one the cheaper row is better."""
    random = np.random.default_rng(seed)
    query = np.repeat(np.arange(queries), ROWS)
    level, within, match = random.normal(size=queries)[query], *random.normal(size=(2, len(query)))
    relevance = 3 * level - 0.8 * within + 0.8 * np.abs(match) + random.normal(0, 0.5, len(query))
    frame = pd.DataFrame({"price": 2 * level + within, "match": match})
    problem = Problem.of(frame, np.maximum(relevance + 6, 0).round(), Target("y", "ranking"))
    return replace(problem, context=pd.DataFrame({"query": query * 1.0}), queries=query)


@pytest.mark.parametrize("seed", range(3))
def test_ndcg_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    relevance, scores = random.integers(4, size=(20, 15)), random.integers(6, size=(20, 15))
    order = random.permutation(300)
    shuffled = [each.ravel()[order] for each in (relevance, scores, np.arange(300) // 15)]
    assert ndcg(*shuffled, np.ones(300)) == pytest.approx(ndcg_score(relevance, scores, k=CUT_OFF))


@pytest.mark.parametrize("model", ["linear", "boosting:shallow"])
def test_ranking_beats_pointwise_regression_where_queries_differ_in_level(model):
    train, test = searches(120, 0), searches(400, 1)
    folds, settings = (
        make_folds(train, FoldSettings(group="query")),
        SearchSettings(models=(model,)),
    )
    pointwise = replace(train, target=Target("y", "regression"), queries=None)
    ranker, regressor = (train_model(each, folds, settings) for each in (train, pointwise))
    ranked, regressed = (
        ndcg(test.y, each.ensemble.predict(test.features)[:, 0], test.queries, test.weights)
        for each in (ranker, regressor)
    )
    assert ranked > regressed + 0.03
    assert ranker.score.baseline < ranker.score.value == pytest.approx(ranked, abs=0.015)


def test_a_booster_ranks_a_query_longer_than_lightgbm_takes():
    random = np.random.default_rng(0)
    queries = random.permutation(np.repeat([0, 1, 2], [20_001, 10_000, 50]))
    x = random.normal(size=(len(queries), 2))
    grades = np.digitize(x[:, 0], [0, 1, 2]).astype(float)
    rows = TrainingData(x, grades, 0, np.ones(len(x)), queries=queries, relevance=grades)
    scores = next(fit_boosting(rows, rounds=(5,))).predict(x)[:, 0]
    assert ndcg(grades, scores, queries, rows.weights) > 0.95
