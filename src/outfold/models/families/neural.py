"""A feed-forward network that sees each number through learnt waves.

The waves follow Gorishniy et al. 2022 (arXiv 2203.05556) and Holzmüller et al. 2024 (arXiv
2407.04491). Arrays hold a column for each row, so that no step needs a transposed copy.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from outfold.arrays import Floats, Ints
from outfold.models.affine import link
from outfold.models.family import Family, Rows
from outfold.storage import storable

_EPOCHS = (2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200)


@storable
@dataclass(frozen=True)
class Network:
    waved: Ints
    # Frequencies, phases, the mix of the waves and the input scales; then each layer's two.
    parameters: tuple[Floats, ...]
    classes: int

    def predict(self, x: Floats) -> Floats:
        exact = [parameter.astype(float) for parameter in self.parameters]
        blocks = (x[start : start + 256].T for start in range(0, len(x), 256))
        scores = np.hstack([_forward(exact, self.waved, block)[0] for block in blocks])
        return link(scores.T, self.classes)


def _forward(
    parameters: list[Floats], waved: Ints, x: Floats, masks: Any = None
) -> tuple[Floats, Any]:
    frequencies, phases, mix, scales, *layers = parameters
    angles = frequencies * x[waved][:, None, :] + phases
    waves = np.cos(angles.astype(np.float32, copy=False)).astype(x.dtype, copy=False)
    embedded = np.vstack([x, (mix @ waves).reshape(-1, x.shape[1])])
    inputs, slopes = [embedded * scales], []
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        # Half of the input, since SiLU is then half * (1 + tanh(half)).
        half = weights @ inputs[-1]
        half += biases
        tanh = np.tanh(half)
        gate = 1 + tanh
        if masks is not None:
            gate *= masks()
        output = half * gate
        inputs.append(output)
        if masks is not None:
            slopes.append(gate + output * (1 - tanh))
    return layers[-2] @ inputs[-1] + layers[-1], (angles, waves, embedded, inputs, slopes)


def _backward(
    parameters: list[Floats], gradients: list[Floats], numbers: Floats, error: Floats, kept: Any
) -> None:
    angles, waves, embedded, inputs, slopes = kept
    for layer in reversed(range(len(inputs))):
        np.matmul(error, inputs[layer].T, out=gradients[4 + 2 * layer])
        error.sum(axis=1, keepdims=True, out=gradients[5 + 2 * layer])
        error = np.dot(parameters[4 + 2 * layer].T, error)
        if layer:
            error *= slopes[layer - 1]
    mix, scales = parameters[2:4]
    gradients[3][:, 0] = np.vecdot(error, embedded)
    first = len(error) - mix.shape[0] * mix.shape[1]
    error = (error[first:] * scales[first:]).reshape(*mix.shape[:2], error.shape[1])
    np.matmul(error, waves.mT, out=gradients[2])
    error = (-mix.mT @ error) * np.sin(angles)
    np.matmul(error, numbers[:, :, None], out=gradients[0])
    error.sum(axis=2, keepdims=True, out=gradients[1])


def fit_neural(
    rows: Rows,
    width: int = 128,
    depth: int = 2,
    rate: float = 0.004,
    decay: float = 0.1,
    dropout: float = 0.1,
    frequency: float = 1.0,
    wave_rate: float = 4.0,
    scale_rate: float = 4.0,
    waves: int = 8,
    embed: int = 4,
    batches: int = 20,
    muon: float = 0.0,
    mix0: float = 0.5,
    sparse: float = 0.0,
    window: float = 4.0,
) -> Iterator[Network]:
    """AdamW at a steady rate. Each stage is a running average of the weights so far."""
    random = np.random.default_rng(rows.seed)
    count, columns = rows.x.shape
    x = rows.x.astype(np.float32)
    first = int(rows.classes == 2)
    truth = rows.y_matrix[:, first:].astype(np.float32)
    waved = np.flatnonzero([len(np.unique(column)) > 2 for column in x[:2000].T])
    sizes = [columns + embed * len(waved), *[width] * depth]
    base = np.log(rows.mean[first:]) - first * np.log(rows.mean[0]) if rows.classes else rows.mean
    # Each array with its multiple of the rate, and whether it decays.
    start = [
        (random.normal(0, frequency, (len(waved), waves, 1)), wave_rate, 0),
        (random.uniform(-np.pi, np.pi, (len(waved), waves, 1)), wave_rate, 0),
        (random.normal(0, mix0 * waves**-0.5, (len(waved), embed, waves)), 1, 1),
        (np.ones((sizes[0], 1)), scale_rate, sparse),
    ]
    for inputs, outputs in pairwise(sizes):
        start += [
            (
                random.normal(0, 0.5 * inputs**-0.5, (outputs, inputs)),
                (128 / max(inputs, 128)) ** 0.5,
                1,
            ),
            (np.zeros((outputs, 1)), 1, 0),
        ]
    start += [
        (random.normal(0, 0.1 * width**-0.5, (len(base), width)), 1, 1),
        (base[:, None], 1, 0),
    ]
    shapes = [array.shape for array, _, _ in start]
    ends = np.cumsum([array.size for array, _, _ in start])[:-1]

    def views(flat: Floats) -> list[Floats]:
        return [
            part.reshape(shape) for part, shape in zip(np.split(flat, ends), shapes, strict=True)
        ]

    flat = np.concatenate([array.ravel() for array, _, _ in start]).astype(np.float32)
    rates = np.concatenate([np.full(a.size, rate * r, np.float32) for a, r, _ in start])
    keep = 1 - np.concatenate([np.full(a.size, rate * decay * d, np.float32) for a, _, d in start])
    gradient, momentum, size, change = np.zeros((4, len(flat)), np.float32)
    average = flat.copy()
    parameters, gradients, momenta, changes = (
        views(flat),
        views(gradient),
        views(momentum),
        views(change),
    )
    batch = min(count, int(np.clip(16 * round(count / batches / 16), 32, 512)))
    pool = (random.random(2 * width * batch) >= dropout).astype(np.float32) / (1 - dropout)

    def masks() -> Floats:
        offset = random.integers(width * batch)
        return pool[offset : offset + width * batch].reshape(width, batch)

    weights = (rows.weights / batch).astype(np.float32)
    step = 0
    for epoch in range(1, _EPOCHS[-1] + 1):
        for chosen in random.permutation(count)[: count - count % batch].reshape(-1, batch):
            step += 1
            inputs = np.ascontiguousarray(x[chosen].T)
            scores, kept = _forward(parameters, waved, inputs, masks)
            error = link(scores.T, rows.classes)[:, first:] - truth[chosen]
            if rows.absolute:
                error = np.clip(10 * error, -1, 1)
            _backward(parameters, gradients, inputs[waved], error.T * weights[chosen], kept)
            momentum += 0.1 * (gradient - momentum)
            size += (gradient * gradient + 1e-16 - size) * max(0.02, 1 / step)
            np.divide(momentum, np.sqrt(size), out=change)
            if muon:
                for layer in range(4, len(shapes) - 2, 2):
                    changes[layer][:] = _orthogonal(momenta[layer] + 0.1 * gradients[layer]) * (
                        muon * max(shapes[layer]) ** 0.5
                    )
            flat *= keep
            flat -= rates * change
            average += (flat - average) * min(1, window / step)
        if epoch in _EPOCHS:
            yield Network(waved, tuple(views(average.copy())), rows.classes)


def _orthogonal(matrix: Floats) -> Floats:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * (gram @ gram)) @ matrix
    return matrix


NEURAL = Family(
    "neural", "evened", fit_neural, cost=15.0, stops_early=True, copies=3, most_rows=300_000
)
