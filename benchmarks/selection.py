"""Ten real features among 1,000, in 500 rows: what each selector finds, and what that is worth.

python benchmarks/selection.py
"""

import time
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.metrics import accuracy_score, root_mean_squared_error

from outfold.core.problem import Target
from outfold.learn.selection.registry import SELECTORS

ROWS, COLUMNS, REAL, TABLES = 500, 1_000, 10, 10
TARGETS = [Target("y", "regression"), Target("y", "binary", (0, 1), 1)]


def draw(rng: np.random.Generator, rows: int, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Slopes of 1 and noise of 2: the real features explain 71% of the variance."""
    X = rng.normal(size=(rows, COLUMNS))
    y = X[:, :REAL].sum(axis=1) + 2 * rng.normal(size=rows)
    return X, (y > 0).astype(int) if target.classes else y


def main() -> None:
    for target in TARGETS:
        results = defaultdict(list)
        for seed in range(TABLES):
            rng = np.random.default_rng(seed)
            (X, y), (new_X, new_y) = draw(rng, ROWS, target), draw(rng, 2_000, target)
            for name, select in {"none": lambda *_: np.arange(COLUMNS), **SELECTORS}.items():
                start = time.process_time()
                chosen = select(X, y, target, seed)
                seconds = time.process_time() - start
                guess = (
                    RidgeCV(np.logspace(-1, 4, 11)).fit(X[:, chosen], y).predict(new_X[:, chosen])
                )
                score = (
                    accuracy_score(new_y, guess > 0.5)
                    if target.classes
                    else root_mean_squared_error(new_y, guess)
                )
                results[name].append(((chosen < REAL).sum(), len(chosen), score, seconds))
        names = ["real found", "kept", "accuracy" if target.classes else "RMSE", "CPU seconds"]
        table = pd.DataFrame({k: np.mean(v, axis=0) for k, v in results.items()}, names).T
        table.insert(1, "fewest", [min(row[0] for row in rows) for rows in results.values()])
        print(f"{target.task}, means of {TABLES} tables; a ridge fit scored on new rows")
        print(table.round(2).to_string())


if __name__ == "__main__":
    main()
