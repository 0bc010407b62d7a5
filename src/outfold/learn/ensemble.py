"""The fitted ensemble: members that share their preprocessing, added up on the link's scale."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core import cores
from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import decide
from outfold.core.problem import Target
from outfold.core.storage import storable
from outfold.learn.candidate import Recipe
from outfold.learn.features.dense import DenseTransform
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.features.generated.view import GeneratedFeatures
from outfold.learn.models import registry  # noqa: F401  (loading needs every family's stored classes)
from outfold.learn.models.family import FittedModel
from outfold.learn.models.own.fitted import FrameView
from outfold.learn.models.quantile_model import QuantileModel
from outfold.learn.models.target_transform import Coding
from outfold.learn.threads import one_thread

# Rows are predicted in blocks that fit the processor's cache, one block to a thread.
_BLOCK_CELLS, _BLOCK_ROWS = 1_000_000, 4096

View = DenseTransform | GeneratedFeatures | FrameView


def only_columns(frame: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """Selecting takes as long as a model takes for one row, so it is skipped where it can be."""
    return frame if tuple(frame.columns.tolist()) == names else frame[list(names)]


@storable("fitted_member")
@dataclass(frozen=True)
class FittedMember:
    # A key of the ensemble's views, or None for the encoded matrix itself.
    view: str | None
    # The matrix columns that selection kept, or None for all.
    selected: Ints | None
    # The user's columns that it reads.
    columns: tuple[str, ...]
    coding: Coding
    fitted: FittedModel

    def predict(self, matrix: Floats) -> Floats:
        chosen = matrix if self.selected is None else matrix[:, self.selected]
        return self.coding.decode(self.fitted.predict(chosen))


@storable("ensemble")
@dataclass(frozen=True)
class Ensemble:
    target: Target
    recipe: Recipe
    # The user's columns that any member reads, in the table's order.
    columns: tuple[str, ...]
    encoder: TableEncoder
    views: dict[str, View]
    members: tuple[FittedMember, ...]
    weights: Floats
    # The margins of ignoring every feature. Weights scale each member's departure from it.
    base: Floats
    # How many rows it has learnt from.
    rows: int
    # For a quantile target, what turns the members' sum into quantiles.
    quantiles: QuantileModel | None = None

    def predict(self, features: pd.DataFrame) -> Floats:
        features = only_columns(features, self.columns)
        size = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // max(len(self.encoder.sources), 1)))
        blocks = [features[start : start + size] for start in range(0, len(features), size)]
        if len(blocks) <= 1:
            return self._block(features) if blocks else np.empty((0, self.target.outputs))
        with one_thread(), ThreadPoolExecutor(min(len(blocks), cores.usable())) as threads:
            return np.concatenate(list(threads.map(self._block, blocks)))

    def decide(self, predictions: Floats) -> Ints:
        return decide(predictions, self.recipe.payoff)

    def _block(self, features: pd.DataFrame) -> Floats:
        loss, encoded = self.target.type.loss, self.encoder.encode(features)
        matrices = {None: encoded.values} | {k: v.transform(encoded) for k, v in self.views.items()}
        total = np.tile(self.base + self.recipe.offset, (len(features), 1))
        for member, weight in zip(self.members, self.weights, strict=True):
            total += weight * (loss.link(member.predict(matrices[member.view])) - self.base)
        predictions = loss.inverse_link(total)
        if self.quantiles is None:
            return predictions
        return self.quantiles.predict(features, predictions[:, 0])[:, : self.target.outputs]
