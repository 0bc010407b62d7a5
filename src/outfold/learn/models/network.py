"""A multilayer perceptron with periodic embeddings of numbers, and its backpropagation.

The embeddings follow Gorishniy et al. 2022 (arXiv 2203.05556), and the learnt scale of each input
Holzmüller et al. 2024 (arXiv 2407.04491). Arrays hold a column for each row of the table, so
that no step needs a transposed copy.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.models.linear_model import inverse_link

# The parameters are frequencies, phases, the embeddings' weights and the input scales, and from
# this position on each layer's weights and biases.
FIRST_LAYER = 4


@dataclass
class ForwardPass:
    """One batch on its way through the network, with what the gradient needs."""

    numbers: Floats
    angles: Floats
    cosines: Floats
    embedded: Floats
    inputs: list[Floats]
    slopes: list[Floats] = field(default_factory=list)


def forward(
    parameters: list[Floats], periodic: Ints, x: Floats, dropout: Callable[[], Floats] | None = None
) -> tuple[Floats, ForwardPass]:
    """The scores. Training passes `dropout`, which gives a layer's mask."""
    frequencies, phases, mix, scales, *layers = parameters
    numbers = x[periodic]
    angles = frequencies * numbers[:, None, :] + phases
    # Single precision makes the cosine ten times faster, and gives a row the same in any batch.
    cosines = np.cos(angles.astype(np.float32, copy=False)).astype(x.dtype, copy=False)
    embedded = np.vstack([x, (mix @ cosines).reshape(-1, x.shape[1])])
    kept = ForwardPass(numbers, angles, cosines, embedded, [embedded * scales])
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        total = weights @ kept.inputs[-1]
        total += biases
        # This is 1 + tanh, at half its cost, so the output is SiLU of twice the total.
        opening = 2 / (1 + np.exp(np.minimum(-2 * total, 60)))
        gate = opening * dropout() if dropout else opening
        kept.inputs.append(total * gate)
        if dropout:
            kept.slopes.append(gate + kept.inputs[-1] * (2 - opening))
    return layers[-2] @ kept.inputs[-1] + layers[-1], kept


def backward(
    parameters: list[Floats], kept: ForwardPass, error: Floats, gradients: list[Floats]
) -> None:
    """Fill `gradients`, given the gradient of the loss in the scores."""
    for layer in reversed(range(len(kept.inputs))):
        position = FIRST_LAYER + 2 * layer
        np.dot(error, kept.inputs[layer].T, out=gradients[position])
        error.sum(axis=1, keepdims=True, out=gradients[position + 1])
        error = np.dot(parameters[position].T, error)
        if layer:
            error *= kept.slopes[layer - 1]
    mix, scales = parameters[2:FIRST_LAYER]
    gradients[3][:, 0] = np.vecdot(error, kept.embedded)
    first = len(error) - mix.shape[0] * mix.shape[1]
    error = (error[first:] * scales[first:]).reshape(*mix.shape[:2], error.shape[1])
    np.matmul(error, kept.cosines.mT, out=gradients[2])
    error = (-mix.mT @ error) * np.sin(kept.angles)
    np.matmul(error, kept.numbers[:, :, None], out=gradients[0])
    error.sum(axis=2, keepdims=True, out=gradients[1])


@storable("neural_network")
@dataclass(frozen=True)
class Network:
    # The columns that get a periodic embedding.
    waved: Ints
    parameters: tuple[Floats, ...]
    classes: int

    def predict(self, x: Floats) -> Floats:
        # In single precision a row's rounding would depend on the size of its batch.
        exact = [parameter.astype(float) for parameter in self.parameters]
        blocks = (np.ascontiguousarray(x[start : start + 256].T) for start in range(0, len(x), 256))
        scores = np.hstack([forward(exact, self.waved, block)[0] for block in blocks])
        return inverse_link(scores.T, self.classes)
