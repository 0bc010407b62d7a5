"""Learn a model's intervals or sets from its held-out rows, and see how they did there."""

from dataclasses import replace

import numpy as np

from outfold.arrays import Floats, Ints
from outfold.engine.trained import Trained
from outfold.explanation.conformal import Conformal, Coverage
from outfold.explanation.sampling import among, at_most, is_text, scored_splits
from outfold.explanation.shortlist import shortlist
from outfold.explanation.spread import fit_spread

REPORTED_LEVEL = 0.9
_MOST_ROWS = 20_000
_MOST_COLUMNS = 80
_BLOCKS = 4


def calibrate(trained: Trained, seed: int = 0) -> Conformal:
    target = trained.problem.target
    if target.task == "ranking":
        return Conformal(target, np.empty(0))
    kept = at_most(len(trained.scored), _MOST_ROWS, np.random.default_rng(seed))
    rows, predictions = trained.scored[kept], trained.held_out[kept]
    if target.classes:
        return _for_classes(trained, rows, predictions)
    return _for_numbers(trained, rows, predictions[:, 0], seed)


def _for_classes(trained: Trained, rows: Ints, probabilities: Floats) -> Conformal:
    target, y = trained.problem.target, trained.problem.y[rows]
    own = (np.arange(len(y)), y)
    conformal = Conformal(target, np.sort(1 - probabilities[own]))
    if not conformal.supports(REPORTED_LEVEL):
        return conformal
    members = conformal.members(probabilities, REPORTED_LEVEL)
    parts = {f"class {target.classes[label]}": y == label for label in np.unique(y)}
    return replace(conformal, coverage=_coverage(members[own], members.sum(axis=1), parts))


def _for_numbers(trained: Trained, rows: Ints, predictions: Floats, seed: int) -> Conformal:
    problem = trained.problem
    y, dtypes = problem.y[rows], problem.features.dtypes
    errors = np.abs(y - predictions)
    columns = [n for n in shortlist(trained, _MOST_COLUMNS, seed) if not is_text(dtypes[n])]
    features = problem.features.take(rows)[columns]
    spread, unseen = fit_spread(features, predictions, errors, _blocks(trained, rows), seed)
    floor = 0.0 if problem.y.min() >= 0 else -np.inf
    conformal = Conformal(problem.target, np.sort(errors / unseen), spread, floor)
    if not conformal.supports(REPORTED_LEVEL):
        return conformal
    low, high = conformal.bounds(predictions, unseen, REPORTED_LEVEL)
    constant = replace(conformal, scores=np.sort(errors))
    plain_low, plain_high = constant.bounds(predictions, np.ones(len(y)), REPORTED_LEVEL)
    thirds = np.array_split(np.argsort(predictions, kind="stable"), 3)
    names = (f"{third} third of predictions" for third in ("lowest", "middle", "highest"))
    parts = dict(zip(names, thirds, strict=True))
    return replace(
        conformal,
        coverage=_coverage((low <= y) & (y <= high), high - low, parts),
        constant_width=float(np.mean(plain_high - plain_low)),
    )


def _blocks(trained: Trained, rows: Ints) -> Ints:
    """A few blocks of rows in which groups and periods stay whole: folds, if there are enough."""
    splits = scored_splits(trained)
    if len(splits) < _BLOCKS:
        return np.unique(trained.folds.units[rows], return_inverse=True)[1] % _BLOCKS
    blocks = np.zeros(len(rows), int)
    for fold, (_, test) in enumerate(splits):
        blocks[among(rows, test)] = fold * _BLOCKS // len(splits)
    return blocks


def _coverage(covered: Floats, sizes: Floats, parts: dict[str, Ints]) -> tuple[Coverage, ...]:
    return tuple(
        Coverage(name, len(covered[rows]), float(covered[rows].mean()), float(sizes[rows].mean()))
        for name, rows in {"all": np.arange(len(covered)), **parts}.items()
    )
