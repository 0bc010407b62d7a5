"""The model that a user gets: raw rows in, predictions out."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.problem import Target
from outfold.core.process import preserved
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.predict import PredictSettings
from outfold.core.storage import storable
from outfold.data.reading import read_batches
from outfold.data.schema import Schema
from outfold.data.table import Table
from outfold.serving.ranges import TrainingRange
from outfold.serving.scoring import Scorer

if TYPE_CHECKING:
    from outfold.analysis.drift.reference import Reference
    from outfold.analysis.explanation.background import Background
    from outfold.analysis.explanation.conformal import Conformal
    from outfold.core.metrics import Score
    from outfold.learn.candidate import Recipe
    from outfold.learn.resampling.period import Period

_BATCH_CELLS = 2_000_000


class DataWarning(UserWarning):
    """The rows were scored, but something in them deserves a look."""


def warn_of(findings: Iterable[Finding], stacklevel: int) -> None:
    for finding in findings:
        warnings.warn(finding.message, DataWarning, stacklevel=stacklevel + 1)


@storable("model")
@dataclass(frozen=True, repr=False)
class Model:
    # How the training table's columns were read, and so how later ones are.
    schema: Schema
    # An ensemble. Without a target, something that assigns rows to clusters.
    predictor: Any
    target: Target | None = None
    score: "Score | None" = None
    conformal: "Conformal | None" = None
    background: "Background | None" = None
    reference: "Reference | None" = None
    # The models of further targets.
    others: tuple["Model", ...] = ()
    # Where this model is made for later rows: the training period, and the model for rows in it.
    same_period: tuple["Period", "Model"] | None = None
    # Of the number and date columns. A model without them scores every value as it is.
    ranges: dict[str, TrainingRange] = field(default_factory=dict)
    # These three have files of their own in the model's folder. The contract may be edited there.
    contract: dict[str, Any] | None = None
    run_id: str | None = None
    experiment: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a table must have."""
        parts = self.by_prefix.values()
        names = [name for part in parts for name in part.predictor.columns]
        if self.same_period:
            period, model = self.same_period
            names += [*period.columns, *model.columns]
        return tuple(dict.fromkeys(names))

    @property
    def by_prefix(self) -> dict[str, "Model"]:
        """The model of each target, by what its output columns start with."""
        return {"": self} | {f"{each.target.name}_": each for each in self.others if each.target}

    @property
    def recipe(self) -> "Recipe":
        return self.predictor.recipe

    @property
    def all_ranges(self) -> dict[str, TrainingRange]:
        """Those of every part. The main target's come first."""
        parts = [*self.by_prefix.values(), *(self.same_period[1:] if self.same_period else ())]
        return {name: each for part in reversed(parts) for name, each in part.ranges.items()}

    def with_schema(self, schema: Schema) -> "Model":
        """This model and each of its parts, which all hold a schema."""
        others = tuple(each.with_schema(schema) for each in self.others)
        period = self.same_period and (self.same_period[0], self.same_period[1].with_schema(schema))
        return replace(self, schema=schema, others=others, same_period=period)

    def require_metric(self, named: str | None) -> None:
        """A user's metric is code, and a folder may come from anyone, so it must be named again."""
        own = [self.recipe.metric, *([self.reference.score.metric] if self.reference else [])]
        if stranger := next((name for name in own if ":" in name and name != named), None):
            raise InputError(
                f"This model is judged by the function {stranger!r}, and Outfold imports only what "
                "you name. If you trust that function, give it as --metric."
            )
        if named not in (None, self.recipe.metric):
            raise InputError(f"This model is judged by {self.recipe.metric}. Leave out --metric.")
        if self.same_period:
            self.same_period[1].require_metric(named)

    def predict(self, data: str | Path | pd.DataFrame, **settings: Any) -> pd.DataFrame:
        """One row for each row, in order. The settings are those of `outfold predict`."""
        chosen = parse_settings(PredictSettings, settings)
        scorer = self.scorer(chosen)
        with preserved():
            frames = [scorer.score(table) for table in self.batches(data, chosen)]
        warn_of(scorer.findings, stacklevel=2)
        predictions = pd.concat(frames, ignore_index=True)
        if isinstance(data, pd.DataFrame) and len(data) == len(predictions):
            predictions.index = data.index
        return predictions

    def scorer(self, settings: PredictSettings) -> Scorer:
        return Scorer(self, settings)

    def batches(
        self, data: str | Path | pd.DataFrame, settings: PredictSettings
    ) -> Iterator[Table]:
        """The table in pieces of bounded size, read as the training table was."""
        rows = max(1000, _BATCH_CELLS // max(len(self.schema.types), 20))
        return read_batches(
            data, settings, self.schema.select(self.columns), rows, aligned=True, others=False
        )

    def __repr__(self) -> str:
        aim = f"{self.target.task} model of {self.target.name!r}" if self.target else "clusters"
        return f"<Outfold {aim}, from {len(self.columns)} columns>"
