"""The selection methods by name, behind one signature."""

from collections.abc import Callable
from functools import partial

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Target
from outfold.learn.selection.filters import by_components, by_redundancy, by_significance
from outfold.learn.selection.impurity import by_impurity
from outfold.learn.selection.l1 import by_l1
from outfold.learn.selection.screening import response, strongest, unit_columns
from outfold.learn.selection.stepwise import by_aic, by_bic
from outfold.learn.selection.structural_risk import by_structural_risk
from outfold.learn.selection.wrapper import by_wrapper

# A complete matrix, its targets and a seed give column positions: best first, at least one.
Selector = Callable[[Floats, Floats, Target, int], Ints]
Method = Callable[[Floats, Floats, int], Ints]

MAX_CELLS = 20_000_000  # a larger matrix is sampled, to bound the memory


def _select(method: Method, X: Floats, y: Floats, target: Target, seed: int) -> Ints:
    max_rows = max(MAX_CELLS // max(X.shape[1], target.outputs, 100), 2_000)
    if len(X) > max_rows:
        rows = np.random.default_rng(seed).choice(len(X), max_rows, replace=False)
        X, y = X[rows], y[rows]
    columns, basis = unit_columns(X), response(y, target)
    chosen = method(columns, basis, seed) if basis.size and columns.any() else np.arange(0)
    return chosen if len(chosen) else strongest(columns, basis, 1)


SELECTORS: dict[str, Selector] = {
    "significance": partial(_select, by_significance),
    "impurity": partial(_select, by_impurity),
    "l1": partial(_select, by_l1),
    "redundancy": partial(_select, by_redundancy),
    "aic": partial(_select, by_aic),
    "bic": partial(_select, by_bic),
    "wrapper": partial(_select, by_wrapper),
    "components": partial(_select, by_components),
    "structural_risk": partial(_select, by_structural_risk),
}
