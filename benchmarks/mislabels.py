"""Average precision in finding 5% of flipped labels, beside cleanlab (pip install cleanlab).

python benchmarks/mislabels.py [TABLE]...
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from cleanlab.count import estimate_cv_predicted_probabilities
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from tables import BY_NAME

from outfold.analysis.diagnostics.cross_fit import cross_fit
from outfold.analysis.diagnostics.label_errors import find_label_errors
from outfold.core.problem import Problem
from outfold.core.settings.data import TargetSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem
from outfold.learn.resampling.plan import make_folds

TABLES = ["credit_data", "mlc_churn", "cells", "hpc_data", "attrition", "spam7", "BEPS"]
SEEDS = 3


def compare(clean: Problem, seed: int) -> dict[str, float]:
    random, classes = np.random.default_rng(seed), clean.target.outputs
    flipped = random.permutation(len(clean)) < 0.05 * len(clean)
    y = (clean.y + flipped * random.integers(1, classes, len(clean))) % classes
    problem = replace(clean, y=y)
    positions, probabilities = cross_fit(problem, make_folds(problem), seed)
    doubt = {
        "outfold": find_label_errors(problem, positions, probabilities).odds,
        "cleanlab, our probabilities": -get_label_quality_scores(y, probabilities),
    }
    dummies = pd.get_dummies(problem.features, dtype=float)
    X = ((dummies - dummies.mean()) / dummies.std()).fillna(0).to_numpy()
    models = {
        "cleanlab, logistic": LogisticRegression(max_iter=1_000),
        "cleanlab, boosting": HistGradientBoostingClassifier(random_state=seed),
    }
    for name, model in models.items():
        theirs = estimate_cv_predicted_probabilities(X, y, model, seed=seed)
        doubt[name] = -get_label_quality_scores(y, theirs)
    return {name: average_precision_score(flipped, scores) for name, scores in doubt.items()}


if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        table = BY_NAME[name]
        clean = build_problem(read_table(table.files()[0]), TargetSettings(target=table.target))
        means = pd.DataFrame([compare(clean, seed) for seed in range(SEEDS)]).mean()
        print(name, means.round(3).to_dict(), flush=True)
