"""The time and memory of every influence measure on 1M x 30, and statsmodels' on 2,000 rows.

python benchmarks/influence.py
"""

import resource
import time

import numpy as np

from outfold.analysis.diagnostics.glm_fit import fit_glm
from outfold.analysis.diagnostics.influence import dfbetas, influence_of


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 31))
    X[:, 0] = 1
    return X, X @ random.normal(size=31) / 5 + random.logistic(size=rows)


def ours(X: np.ndarray, y: np.ndarray, logistic: bool) -> list[np.ndarray]:
    start = time.perf_counter()
    fit = fit_glm(X, y, np.ones(len(y)), logistic)
    found = influence_of(X, fit)
    shifts = dfbetas(X, fit, found)
    kind = "logistic" if logistic else "linear"
    print(f"{kind}, {len(y):,} rows: {time.perf_counter() - start:.3f} s")
    return [found.leverage, found.studentised, found.cooks, found.dffits, shifts]


def theirs(X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    from statsmodels.regression.linear_model import OLS

    start = time.perf_counter()
    found = OLS(y, X).fit().get_influence()
    measures = [found.hat_matrix_diag, found.resid_studentized_external, found.cooks_distance[0]]
    measures += [found.dffits[0], found.dfbetas]
    print(f"statsmodels, {len(y):,} rows: {time.perf_counter() - start:.3f} s")
    return measures


if __name__ == "__main__":
    X, y = table(1_000_000)
    ours(X, y, False)
    ours(X, (y > 0).astype(float), True)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    X, y = table(2_000)
    pairs = zip(ours(X, y, False), theirs(X, y), strict=True)
    print(f"largest difference: {max(np.abs(a - b).max() for a, b in pairs):.1e}")
