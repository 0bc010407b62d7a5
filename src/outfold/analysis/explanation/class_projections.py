"""Two-dimensional projections of the classes: Fisher's discriminants and forest proximities.

Both are fitted on some rows and show only others, so they cannot invent a separation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.extmath import randomized_svd

from outfold.analysis.diagnostics.flagged_rows import positions_of
from outfold.analysis.diagnostics.label_errors import find_label_errors
from outfold.analysis.explanation.sampling import scored_splits
from outfold.core.arrays import Floats, Ints
from outfold.core.stats import sample_positions
from outfold.learn.features.dense import fit_dense
from outfold.learn.features.encoder import fit_encoder
from outfold.learn.trained import TrainingResult

# These bound the work: proximities are quadratic in the rows shown.
_MAX_SHOWN, _MAX_LEARNT, _MAX_COMPONENTS, _TREES = 400, 1000, 100, 40
_SHRINKAGE = 0.05  # keeps the within-class covariance invertible


@dataclass(frozen=True)
class ClassProjections:
    # Row numbers in the user's table, and the class of each.
    rows: Ints
    y: Ints
    discriminant: Floats
    proximity: Floats
    # Positions among these rows of the likely label errors, the likeliest first.
    doubtful: Ints


def project_classes(trained: TrainingResult, seed: int) -> ClassProjections | None:
    """None for a numeric target, or where too little is left to learn from or to show."""
    problem = trained.problem
    if not problem.target.classes:
        return None
    learnt, shown = _divide(trained, np.random.default_rng(seed))
    if len(shown) < 4 or len(np.unique(problem.y[learnt])) < 2:
        return None
    encoder, encoded = fit_encoder(problem.features.take(learnt), seed)
    dense = fit_dense(encoder, encoded, unskewed=True)
    x, y = dense.transform(encoded), problem.y[learnt]
    if not x.shape[1]:
        return None
    unseen = dense.transform(encoder.encode(problem.features.take(shown)))
    probabilities = trained.held_out[np.searchsorted(trained.scored, shown)]
    doubted = positions_of(find_label_errors(problem, shown, probabilities).flags)
    return ClassProjections(
        problem.rows[shown],
        problem.y[shown],
        discriminant_projection(x, y, unseen, seed),
        proximity_projection(x, y, unseen, seed),
        np.searchsorted(shown, doubted),
    )


def discriminant_projection(x: Floats, y: Ints, unseen: Floats, seed: int) -> Floats:
    """Fisher's first two directions. Two classes have one, so the other is the widest left over."""
    x, unseen = x - x.mean(axis=0), unseen - x.mean(axis=0)
    if x.shape[1] > _MAX_COMPONENTS:
        _, _, axes = randomized_svd(x, min(_MAX_COMPONENTS, len(x)), n_iter=1, random_state=seed)
        x, unseen = x @ axes.T, unseen @ axes.T
    labels, y = np.unique(y, return_inverse=True)
    means = np.array([x[y == label].mean(axis=0) for label in range(len(labels))])[y]
    within = (x - means).T @ (x - means) / len(x)
    within += _SHRINKAGE * (x.var(axis=0).mean() or 1) * np.eye(x.shape[1])
    directions = eigh(means.T @ means / len(x), within)[1][:, ::-1]
    if x.shape[1] == 1:
        return np.column_stack([unseen @ directions, np.zeros(len(unseen))])
    if len(labels) == 2:
        scores = x @ directions[:, :1]
        rest = x - scores @ np.linalg.pinv(scores) @ x
        widest = eigh(rest.T @ rest)[1][:, -1]
        directions[:, 1] = widest - directions[:, 0] * (np.linalg.pinv(scores) @ x @ widest)
        directions[:, 1] /= (rest @ widest).std() or 1
    return unseen @ directions[:, :2]


def proximity_projection(x: Floats, y: Ints, unseen: Floats, seed: int) -> Floats:
    """Classical scaling of how often two rows share a leaf, in a forest that saw neither."""
    forest = RandomForestClassifier(
        _TREES, min_samples_leaf=max(2, len(x) // 100), max_depth=10, random_state=seed
    )
    leaves = forest.fit(x, y).apply(unseen)
    shared = np.mean([leaf[:, None] == leaf for leaf in leaves.T], axis=0)
    shared = shared - shared.mean(axis=0)
    shared -= shared.mean(axis=1, keepdims=True)
    sizes, axes = np.linalg.eigh(shared)
    return axes[:, :-3:-1] * np.sqrt(np.maximum(sizes[:-3:-1], 0))


def _divide(trained: TrainingResult, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The last folds' rows to show, and rows that all those folds may train on to learn from."""
    splits = scored_splits(trained)
    learnt, shown = splits[-1]
    wanted = min(_MAX_SHOWN, 0.35 * len(trained.problem))
    for train, test in splits[-2:0:-1]:
        if len(shown) >= wanted:
            break
        learnt, shown = np.intersect1d(learnt, train), np.union1d(shown, test)
    learnt = learnt[sample_positions(len(learnt), _MAX_LEARNT, rng)]
    return learnt, shown[sample_positions(len(shown), _MAX_SHOWN, rng)]
