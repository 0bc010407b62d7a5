"""Tasks that predict a batch, and let the predictions out only if every gate holds."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from outfold.adapters.run.current import current_run
from outfold.adapters.run.output import write_predictions
from outfold.adapters.run.workers import cluster
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.monitoring.models import unreadable_columns
from outfold.core import cores
from outfold.core.gates import failed_gates
from outfold.core.settings.runs import ScoreSettings
from outfold.core.settings.serving import OutputSettings
from outfold.data.table import Table
from outfold.data.writing import write_table
from outfold.serving.model import Model
from outfold.serving.parallel import ParallelScorer
from outfold.serving.scoring import Scorer
from outfold_tasks.monitoring import Checks, take_in
from outfold_tasks.stage import stage

PREDICTIONS_FILE = "predictions.csv"


@dataclass
class Withheld:
    """Predictions wait in the run's own folder, since only the last row settles the gates."""

    model: Model
    workers: ParallelScorer
    files: list[Path] = field(default_factory=list)
    unreadable: Table | None = None

    @property
    def scorer(self) -> Scorer:
        return self.workers.scorer

    def add(self, piece: Table) -> None:
        if unreadable_columns(self.model.predictor, piece):
            self.unreadable = piece
        elif self.unreadable is None:
            self.keep(self.workers.add(piece))

    def keep(self, frames: Iterable[pd.DataFrame]) -> None:
        for frame in frames:
            self.files.append(current_run().folder / f"predictions-{len(self.files)}")
            frame.to_pickle(self.files[-1])


@stage("Reading and predicting the batch", retry=True)
def predict_batch(model: Model, settings: ScoreSettings) -> tuple[Batch, Withheld]:
    """In one pass, so that the rows checked are the rows predicted even if the source changes."""
    with (
        cluster(settings.dask) if settings.dask else nullcontext() as pool,
        cores.limited_to(settings.cores),
        ParallelScorer(model, settings.part(OutputSettings), pool) as workers,
    ):
        withheld = Withheld(model, workers)
        batch = take_in(model, settings, withheld.add)
        withheld.keep(workers.finish())
    return batch, withheld


@stage("Releasing the predictions", retry=True)
def release(withheld: Withheld, checks: Checks, settings: ScoreSettings) -> list[str]:
    """Write them, by a single rename, unless a gate fails. Returns the gates that failed."""
    findings = [*checks.findings, *withheld.scorer.findings]
    if failed := failed_gates(findings, checks.verdict, settings.fail_on):
        return failed
    if withheld.unreadable is not None:
        withheld.unreadable.require(withheld.model.columns)
    frames = map(pd.read_pickle, withheld.files)
    if settings.predictions:
        write_predictions(frames, settings.predictions)
    else:
        write_table(frames, current_run().outputs / PREDICTIONS_FILE)
    return []
