"""What the default model of Friedman's first function is found to rely on, with a twin of x4.

python benchmarks/explanations.py [SEEDS]
"""

import sys
import time

import numpy as np
import pandas as pd

from outfold.analysis.explanation.run import explain
from outfold.core.problem import Problem, Target
from outfold.learn.resampling.plan import make_folds
from outfold.learn.training import train_model

REAL = {("x1",), ("x2",), ("x3",), ("x4", "twin"), ("x5",)}


def friedman_problem(rows: int = 1000) -> Problem:
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((rows, 10)), columns=[f"x{n}" for n in range(1, 11)])
    y = 10 * np.sin(np.pi * x.x1 * x.x2) + 20 * (x.x3 - 0.5) ** 2 + 10 * x.x4 + 5 * x.x5
    noisy = y.to_numpy() + rng.normal(size=rows)
    return Problem.of(x.assign(twin=x.x4), noisy, Target("y", "regression"))


if __name__ == "__main__":
    problem = friedman_problem()
    trained = train_model(problem, make_folds(problem))
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 5):
        start = time.process_time()
        explanation = explain(trained, seed)
        seconds = time.process_time() - start
        ranked = ", ".join(f"{'&'.join(g.columns)} {g.value:.2f}" for g in explanation.groups[:6])
        pairs = [term for term in explanation.terms if len(term.groups) == 2][:2]
        strongest = ", ".join(f"{t.groups[0][0]}*{t.groups[1][0]} {t.size:.2f}" for t in pairs)
        first = {group.columns for group in explanation.groups[:5]} == REAL
        print(f"real ones first: {first}; {ranked}; {strongest}; {seconds:.1f} s of CPU")
