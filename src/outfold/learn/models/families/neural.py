"""Training the neural network by AdamW or Muon. Each stage is a running average of the weights."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.problem_types.counts import Deviance
from outfold.learn.models.family import ModelFamily, TrainingData
from outfold.learn.models.linear_model import inverse_link
from outfold.learn.models.network import FIRST_LAYER, Network, backward, forward

# The stages at which early stopping may end the fit.
_EPOCHS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200)
_FREQUENCIES, _EMBEDDING = 8, 4  # of each periodic embedding: its cosines, and its outputs
_MAX_LOG = 12.0  # keeps the square of a gradient within single precision
# Beyond this many rows, dropout and the input scales' decay weaken in proportion, as a prior does.
_FULL_PRIOR_ROWS = 20_000
# After this many steps of AdamW or of Muon the rate falls, or its noise would bound the accuracy.
_FULL_RATE_STEPS = (1500, 150)
# An epoch ends after this many rows. On a longer table, the next goes on to fresh ones.
_EPOCH_ROWS = 4_000_000
# A long table is read this many batches at a time.
_BLOCK_BATCHES = 100

# A parameter's first value, its multiple of the rate, and its decay.
Start = tuple[Floats, float, float]


class _Optimiser:
    """AdamW on one flat array. With `orthogonal`, hidden layers take Muon's step instead."""

    def __init__(self, starts: list[Start], rate: float, orthogonal: float) -> None:
        self._shapes = [array.shape for array, _, _ in starts]
        self._sizes = [array.size for array, _, _ in starts]
        self._orthogonal = orthogonal
        self._flat = np.concatenate([array.ravel() for array, _, _ in starts]).astype(np.float32)
        self._rates = np.repeat([rate * each for _, each, _ in starts], self._sizes).astype("f")
        self._decays = np.repeat([rate * each for _, _, each in starts], self._sizes).astype("f")
        self._gradient, self._mean, self._square, self._step = np.zeros((4, len(self._flat)), "f")
        self._average, self._count = self._flat.copy(), 0
        self.parameters, self.gradients = self._views(self._flat), self._views(self._gradient)
        hidden = slice(FIRST_LAYER, -2, 2) if orthogonal else slice(0)
        views = (self._views(each)[hidden] for each in (self._step, self._mean, self._gradient))
        self._matrices = list(zip(*views, strict=True))

    def step(self) -> None:
        self._count += 1
        self._mean += 0.1 * (self._gradient - self._mean)
        self._square += (self._gradient**2 + 1e-16 - self._square) * max(0.02, 1 / self._count)
        np.divide(self._mean, np.sqrt(self._square), out=self._step)
        for step, mean, gradient in self._matrices:
            step[:] = _orthogonalised(mean + 0.1 * gradient) * (
                self._orthogonal * max(step.shape) ** 0.5
            )
        self._step *= self._rates
        self._step += self._decays * self._flat
        self._step *= min(1, (_FULL_RATE_STEPS[bool(self._orthogonal)] / self._count) ** 0.5)
        self._flat -= self._step
        self._average += (self._flat - self._average) * min(1, 6 / self._count)

    def averaged(self) -> tuple[Floats, ...]:
        return tuple(self._views(self._average.copy()))

    def _views(self, flat: Floats) -> list[Floats]:
        parts = np.split(flat, np.cumsum(self._sizes)[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


def _orthogonalised(matrix: Floats) -> Floats:
    """Newton-Schulz steps that bring every singular value near one (Jordan et al. 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * (gram @ gram)) @ matrix
    return matrix


def fit_neural(
    rows: TrainingData,
    width: int = 64,
    depth: int = 3,
    rate: float = 0.015,
    orthogonal: float = 0.12,
    decay: float = 0.08,
    dropout: float = 0.07,
    frequency: float = 0.6,
) -> Iterator[Network]:
    random = np.random.default_rng(rows.seed)
    count, columns = rows.x.shape
    first, prior = int(rows.classes == 2), min(1, _FULL_PRIOR_ROWS / count)
    dropout *= prior
    some = rows.x[:: 1 + count // 2000].astype(np.float32)
    periodic = np.flatnonzero([len(np.unique(column)) > 2 for column in some.T])
    sizes = [columns + _EMBEDDING * len(periodic), *[width] * depth]
    base = (
        np.log(rows.mean[first:]) - first * np.log(rows.mean[0]) if rows.classes else rows.constant
    )
    # Embeddings and input scales learn fast at any rate. The scales' decay mutes useless inputs.
    fast = 0.06 / rate
    starts: list[Start] = [
        (random.normal(0, frequency, (len(periodic), _FREQUENCIES, 1)), fast, 0),
        (random.uniform(-np.pi, np.pi, (len(periodic), _FREQUENCIES, 1)), fast, 0),
        (
            random.normal(0, 0.4 * _FREQUENCIES**-0.5, (len(periodic), _EMBEDDING, _FREQUENCIES)),
            1,
            decay,
        ),
        (
            np.ones((sizes[0], 1)),
            fast,
            (5 if orthogonal else 10) * prior,
        ),
    ]
    for inputs, outputs in pairwise(sizes):
        weights = random.normal(0, 0.5 * inputs**-0.5, (outputs, inputs))
        starts += [(weights, min(1, (128 / inputs) ** 0.5), decay), (np.zeros((outputs, 1)), 1, 0)]
    last = random.normal(0, 0.1 * width**-0.5, (len(base), width))
    optimiser = _Optimiser([*starts, (last, 1, decay), (base[:, None], 1, 0)], rate, orthogonal)

    batch = min(count, int(np.clip(16 * round(count / 320), 32, 512)))
    batches = _batches(rows, batch, random)
    # Slices of one long mask cost far less than fresh random numbers.
    masks = (random.random(2 * width * batch) >= dropout).astype(np.float32) / (1 - dropout)

    def mask() -> Floats:
        return masks[random.integers(width * batch) :][: width * batch].reshape(width, batch)

    for done, epochs in pairwise((0, *_EPOCHS)):
        steps = (epochs - done) * (min(count, _EPOCH_ROWS) // batch)
        for inputs, truth, shares in islice(batches, steps):
            scores, kept = forward(optimiser.parameters, periodic, inputs, mask)
            error = _loss_gradient(scores.T, truth, rows)
            backward(optimiser.parameters, kept, error.T * shares, optimiser.gradients)
            optimiser.step()
        yield Network(periodic, optimiser.averaged(), rows.classes)


def _batches(
    rows: TrainingData, size: int, random: np.random.Generator
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Inputs, targets and weights without end, with the rows shuffled for each pass."""
    count, first = len(rows.y), int(rows.classes == 2)
    while True:
        order = random.permutation(count)[: count - count % size]
        for start in range(0, len(order), _BLOCK_BATCHES * size):
            at = order[start : start + _BLOCK_BATCHES * size]
            block = replace(rows, x=rows.x[at], y=rows.y[at], weights=rows.weights[at])
            parts = block.x, block.y_matrix[:, first:], block.weights / size
            split = (np.split(part.astype(np.float32), len(at) // size) for part in parts)
            for x, truth, shares in zip(*split, strict=True):
                yield np.ascontiguousarray(x.T), truth, shares


def _loss_gradient(scores: Floats, truth: Floats, rows: TrainingData) -> Floats:
    if isinstance(rows.loss, Deviance):
        return rows.loss.slopes(truth, np.exp(np.clip(scores, -_MAX_LOG, _MAX_LOG)))[0]
    error = inverse_link(scores, rows.classes)[:, int(rows.classes == 2) :] - truth
    return np.clip(10 * error, -1, 1) if rows.loss.name == "absolute_error" else error


def _max_stages(rows: int, columns: int, classes: int) -> int:
    """Bounds the time to fit, which grows with the square root of the rows."""
    epochs = min(60, 250_000 / rows**0.5 / (columns + classes + 20))
    return int(np.searchsorted(_EPOCHS, max(epochs, 3), side="right"))


NEURAL = ModelFamily(
    "neural",
    "unskewed",
    fit_neural,
    cost=15.0,
    candidates={
        "": {},
        "gentle": {"width": 128, "depth": 2, "rate": 0.002, "orthogonal": 0.0, "dropout": 0.1},
    },
    search_space={
        "width": (64, 96, 160),
        "depth": (2, 3),
        "decay": (0.02, 0.08, 0.25),
        "dropout": (0.0, 0.07, 0.2),
        "frequency": (0.2, 0.6, 2.0),
    },
    early_stopping=True,
    max_stages=_max_stages,
    seeds=2,
    log_link=True,
    biased=True,
    max_rows=50_000_000,
    reads_blocks=True,
)
