"""The encoded table with its generated features added, as the boosters take it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.features.encoder import Encoded
from outfold.learn.features.generated.coordinates import generate_coordinates
from outfold.learn.features.generated.crosses import generate_crosses
from outfold.learn.features.generated.group_by import generate_group_means
from outfold.learn.features.generated.labels import generate_label_ngrams
from outfold.learn.features.generated.random_effects import generate_random_effects
from outfold.learn.features.generated.screening import Screen


class Generator(Protocol):
    def transform(self, frame: pd.DataFrame) -> Floats:
        """New columns for typed rows. A row's values depend on no other row."""


# Each yields the generators that pass the screen, with their values for the training rows.
KINDS: dict[str, Callable[[Screen], Iterator[tuple[Generator, Floats]]]] = {
    "labels": generate_label_ngrams,
    "coordinates": generate_coordinates,
    "group_means": generate_group_means,
    "random_effects": generate_random_effects,
    "crosses": generate_crosses,
}
# These keep single rows' targets, so only `store_rows` plans them.
ROW_KINDS = {"rare_crosses": partial(generate_crosses, min_rows=1)}


@storable("generated_features")
@dataclass(frozen=True)
class GeneratedFeatures:
    generators: tuple[Generator, ...]
    # The columns that hold category codes.
    categorical: tuple[int, ...]

    def transform(self, encoded: Encoded) -> Floats:
        added = (generator.transform(encoded.frame) for generator in self.generators)
        return np.hstack([encoded.values, *added])
