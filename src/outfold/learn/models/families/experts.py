"""A mixture of experts (Jacobs et al., 1991): linear models, and a gate that picks among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.lbfgs import minimize_lbfgs

_COUNTS = (1, 2, 3, 5)  # experts at each stage
_STARTS = 4  # the likelihood has local maxima


@storable("mixture_of_experts")
@dataclass(frozen=True)
class MixtureOfExperts:
    # (expert, column), where the last column is the intercept.
    gate: Floats
    # (expert, output, column)
    slopes: Floats
    classes: int

    def predict(self, x: Floats) -> Floats:
        design = _design(x)
        answers = self.slopes @ design
        if self.classes:
            answers = np.exp(_log_softmax(answers))
        return np.einsum("en,eon->no", np.exp(_log_softmax(self.gate @ design)), answers)


def _design(x: Floats) -> Floats:
    return np.vstack([x.T, np.ones(len(x))])


def _log_softmax(scores: Floats) -> Floats:
    """Along the last axis but one, as the last holds the rows."""
    scores = scores - scores.max(axis=-2, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-2, keepdims=True))


def fit_experts(rows: TrainingData, penalty: float = 1.0) -> Iterator[MixtureOfExperts]:
    """Maximum penalised likelihood. Each stage splits experts of the one before in two."""
    random, design = np.random.default_rng(rows.seed), _design(rows.x)
    objective = partial(_objective, rows, design, rows.y_matrix.T, penalty)
    outputs = max(rows.classes, 1)
    fitted = [np.zeros((1, len(design))), np.zeros((1, outputs, len(design))), np.zeros(1)]
    for count in _COUNTS:
        starts = [_split(fitted, count, random) for _ in range(_STARTS if count > 1 else 1)]
        _, best = min(
            (minimize_lbfgs(objective, start, 20) for start in starts), key=lambda fit: fit[0]
        )
        _, fitted = minimize_lbfgs(objective, best, 100)
        yield MixtureOfExperts(fitted[0], fitted[1], rows.classes)


def _split(fitted: list[Floats], count: int, random: np.random.Generator) -> list[Floats]:
    parents = np.resize(random.permutation(len(fitted[0])), count)
    gate, slopes, log_noise = (array[parents] for array in fitted)
    size = gate.shape[1] ** -0.5
    return [
        gate + random.normal(0, size, gate.shape),
        slopes + random.normal(0, size / 2, slopes.shape),
        log_noise,
    ]


def _objective(
    rows: TrainingData,
    design: Floats,
    truth: Floats,
    penalty: float,
    gate: Floats,
    slopes: Floats,
    log_noise: Floats,
) -> tuple[float, list[Floats]]:
    log_gate, scores = _log_softmax(gate @ design), slopes @ design
    if rows.classes:
        log_answers = _log_softmax(scores)
        log_fit, errors = (log_answers * truth).sum(axis=1), np.exp(log_answers) - truth
        by_noise = np.zeros(1)
    else:
        # The floor keeps an expert from collapsing onto a few rows that it fits exactly.
        variance = np.exp(log_noise.clip(max=20))[:, None] + 1e-3
        errors = (scores - truth) / variance[:, None]
        squares = errors[:, 0] ** 2 * variance
        log_fit = -(squares + np.log(variance)) / 2
        by_noise = (1 - squares) * (1 - 1e-3 / variance) / 2
    joint = log_gate + log_fit
    log_posterior = _log_softmax(joint)
    posterior = np.exp(log_posterior) * rows.weights
    strength = np.append(np.full(len(design) - 1, penalty), 1e-3)
    loss = rows.weights @ (log_posterior[0] - joint[0]) + (log_noise**2).sum() / 8
    loss += ((strength * gate**2).sum() / 4 + (strength * slopes**2).sum()) / 2
    return loss, [
        (np.exp(log_gate) * rows.weights - posterior) @ design.T + strength * gate / 4,
        (errors * posterior[:, None]) @ design.T + strength * slopes,
        (posterior * by_noise).sum(axis=1) + log_noise / 4,
    ]


EXPERTS = ModelFamily(
    "experts",
    "unskewed",
    fit_experts,
    cost=8.0,
    search_space={"penalty": (0.2, 5.0, 25.0)},
    max_rows=30_000,
    early_stopping=True,
)
