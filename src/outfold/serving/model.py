"""The model that a user gets: raw rows in, predictions out."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from outfold.analysis.audit.plan import AuditPlan
from outfold.analysis.predictor import MAIN, Part, ServedPredictor
from outfold.core import cores
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.metrics import Score
from outfold.core.problem import Target
from outfold.core.process import preserved
from outfold.core.settings.data import FormatSettings, ReadSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.related import RelatedSettings
from outfold.core.settings.serving import OutputSettings, PredictSettings
from outfold.core.storage import storable
from outfold.data.reading import read_batches
from outfold.data.related.definitions import RelatedFeatures
from outfold.data.related.joiner import Joiner, check_same_links
from outfold.data.related.loading import Watcher, unwatched
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.sources.in_memory import Data, as_pandas, hold_frames
from outfold.data.sources.opening import Source
from outfold.data.table import Table
from outfold.learn.threads import one_thread
from outfold.serving.scoring import Scorer

# Rows are read and scored in batches of about this many cells, which bounds the memory used.
_BATCH_CELLS = 2_000_000


class DataWarning(UserWarning):
    """The rows were scored, but something in them deserves a look."""


def warn_of(findings: Iterable[Finding], stacklevel: int) -> None:
    for finding in findings:
        warnings.warn(finding.message, DataWarning, stacklevel=stacklevel + 1)


def require_metric(part: Part, named: str | None) -> None:
    """A user's metric is code, and a folder may come from anyone, so it must be named again."""
    stored = [part.recipe.metric, *([part.reference.score.metric] if part.reference else [])]
    if function := next((name for name in stored if ":" in name and name != named), None):
        raise InputError(
            f"This model is judged by the function {function!r}, and Outfold imports only what "
            "you name. If you trust that function, give it as --metric."
        )
    if named not in (None, part.recipe.metric):
        raise InputError(f"This model is judged by {part.recipe.metric}. Leave out --metric.")


def stored_schema(schema: Schema, used: Collection[str], dropped: Collection[str]) -> Schema:
    """A column's format holds some of its values, so it is stored only for a column in use.

    That of an identifier holds none, and lets a short batch be matched with its labels.
    """
    return schema.select(
        name
        for name, kind in schema.types.items()
        if name in used or (kind == "identifier" and name not in dropped)
    )


@storable("model")
@dataclass(frozen=True, repr=False)
class Model:
    # How the training table's columns were read, and so how later ones are.
    schema: Schema
    predictor: ServedPredictor
    # These three have files of their own in the model's folder. The contract may be edited there.
    contract: dict[str, Any] | None = None
    run_id: str | None = None
    experiment: str | None = None
    audit: AuditPlan | None = None
    related: RelatedFeatures = field(default_factory=RelatedFeatures)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it predicts from, including any computed from related tables."""
        return self.predictor.columns

    @property
    def usable_columns(self) -> tuple[str, ...]:
        """With those that a table may lack, as it may an entity's ID."""
        optional = (name for part in self.predictor.parts.values() for name in part.columns)
        return tuple(dict.fromkeys((*self.columns, *optional)))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a table must have."""
        own = (name for name in self.columns if name not in self.schema.derived)
        return tuple(dict.fromkeys([*own, *self.related.inputs]))

    @property
    def input_schema(self) -> Schema:
        """A key that is no feature has no stored format, and is read as it is written."""
        known, key = self.schema.columns, ColumnFormat("identifier")
        names = (n for n in (*self.inputs, *self.usable_columns) if n not in self.schema.derived)
        return replace(self.schema, columns={name: known.get(name, key) for name in names})

    @property
    def target(self) -> Target | None:
        return self.main.target if self.predictor.parts else None

    @property
    def score(self) -> Score | None:
        return self.main.score if self.predictor.parts else None

    @property
    def main(self) -> Part:
        """The model of the main target. A cluster model has none."""
        return self.predictor.parts[MAIN]

    def require_metric(self, named: str | None) -> None:
        for part in self.predictor.parts.values():
            if part.target == self.target:
                require_metric(part, named)

    def predict(self, data: Data, **settings: Any) -> pd.DataFrame:
        """One row for each row, in order. The settings are those of `outfold predict`."""
        settings, held = hold_frames(settings)
        chosen = parse_settings(PredictSettings, settings)
        scorer, rows = self.scorer(chosen), as_pandas(data)
        with (
            preserved(),
            cores.limited_to(chosen.cores),
            one_thread() if chosen.cores else nullcontext(),
            self.joiner(chosen, lambda source: held.get(source, source)) as join,
        ):
            frames = [scorer.score(table) for table in join.strictly(self.batches(rows, chosen))]
        warn_of([*join.warnings, *scorer.findings], stacklevel=2)
        predictions = pd.concat(frames, ignore_index=True)
        if isinstance(data, pd.DataFrame) and len(data) == len(predictions):
            predictions.index = data.index
        return predictions

    def scorer(self, settings: OutputSettings) -> Scorer:
        return Scorer(self.predictor, settings)

    def joiner(
        self,
        settings: RelatedSettings,
        resolve: Callable[[str], Source] = str,
        watch: Watcher = unwatched,
    ) -> Joiner:
        """What adds the features of related tables to a batch."""
        check_same_links(self.related, settings)
        return Joiner(self.related, settings, resolve, watch, self.inputs)

    def batches(self, data: str | Path | pd.DataFrame, settings: FormatSettings) -> Iterator[Table]:
        """The table in pieces of bounded size, read as the training table was."""
        rows = max(1000, _BATCH_CELLS // max(len(self.schema.types), 20))
        schema, reading = self.input_schema, settings.part(ReadSettings)
        return read_batches(data, reading, schema, rows, aligned=True, others=False)

    def __repr__(self) -> str:
        aim = f"{self.target.task} model of {self.target.name!r}" if self.target else "clusters"
        return f"<Outfold {aim}, from {len(self.columns)} columns>"
