"""Character n-grams of a category's labels, which relate a rare or new level to similar ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.features.categories import MANY_LEVELS
from outfold.learn.features.generated.screening import SIGNIFICANT, Screen
from outfold.learn.features.text import TextEncoder, fit_text, text_regression

# Each adds about 14 features.
_MAX_COLUMNS = 6


@storable("label_ngrams")
@dataclass(frozen=True)
class LabelNgrams:
    column: str
    encoder: TextEncoder

    def transform(self, frame: pd.DataFrame) -> Floats:
        return self.encoder.encode(frame[self.column])


def generate_label_ngrams(screen: Screen) -> Iterator[tuple[LabelNgrams, Floats]]:
    evidence = {
        name: screen.evidence(text_regression(column, screen.sample_targets, screen.seed))
        for name, column in screen.sample.select_dtypes("category").items()
        if column.nunique() > MANY_LEVELS
    }
    for name in sorted(evidence, key=lambda name: -evidence[name])[:_MAX_COLUMNS]:
        if evidence[name] >= SIGNIFICANT:
            encoder, values = fit_text(screen.frame[name], screen.targets, screen.seed)
            yield LabelNgrams(name, encoder), values
