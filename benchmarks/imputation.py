"""How often 95% intervals cover the truth when 30% of two features are missing at random.

python benchmarks/imputation.py
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from outfold.analysis.diagnostics.coefficients import estimate_coefficients
from outfold.analysis.diagnostics.design_matrix import build_design
from outfold.core.problem import Problem, Target

SIMULATIONS, ROWS = 300, 400
TRUTH = {"size": 1.0, "age": -0.5, "kind = b": 0.8}


def simulate(logistic: bool, seed: int) -> Problem:
    """Missingness depends on `age` and on the target, which are both observed."""
    random = np.random.default_rng(seed)
    age = random.normal(size=ROWS)
    size = 0.6 * age + 0.8 * random.normal(size=ROWS)
    kind = random.random(ROWS) < expit(-0.7 + 0.5 * size)
    linear = np.column_stack([size, age, kind]) @ list(TRUTH.values())
    y = random.random(ROWS) < expit(linear) if logistic else linear + random.normal(size=ROWS)
    lost = random.random((2, ROWS)) < expit(-1.0 + 0.7 * (y - y.mean()) / y.std() + 0.5 * age)
    frame = pd.DataFrame(
        {
            "size": np.where(lost[0], np.nan, size),
            "age": age,
            "kind": pd.Categorical.from_codes(np.where(lost[1], -1, kind), ["a", "b"]),
        }
    )
    if logistic:
        return Problem.of(frame, y.astype(int), Target("y", "binary", (0, 1), 1))
    return Problem.of(frame, y, Target("y", "regression"))


def covered(problem: Problem, seed: int) -> list[np.ndarray]:
    """By 20 imputations, by the 5 of `train`, and by one of the same kind taken as the truth."""
    design = build_design(problem, np.arange(ROWS), 80, seed)
    y, logistic = problem.y.astype(float), bool(problem.target.classes)
    single = replace(
        design, X=next(design.completions(y, seed)), missing=np.zeros_like(design.missing)
    )
    truth = np.array([TRUTH[term.name] * term.scale for term in design.terms])
    results = [
        estimate_coefficients(one, y, problem.weights, logistic, None, imputations=count, seed=seed)
        for one, count in [(design, 20), (design, 5), (single, 0)]
    ]
    return [(found.low <= truth) & (truth <= found.high) for found in results]


if __name__ == "__main__":
    for logistic in (False, True):
        problems = [simulate(logistic, seed) for seed in range(SIMULATIONS)]
        share = np.mean([problem.features["size"].isna().mean() for problem in problems])
        rates = np.mean([covered(problem, seed) for seed, problem in enumerate(problems)], axis=0)
        print(f"{'logistic' if logistic else 'linear'}, {share:.1%} missing")
        print(pd.DataFrame(rates, ["pooled, 20", "pooled, 5", "single"], list(TRUTH)).round(3))
