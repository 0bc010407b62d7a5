"""Tasks that predict a batch, and let the predictions out only if every gate holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from outfold.adapters.runtime.gates import failed_gates
from outfold.adapters.runtime.output import check_predictions_file
from outfold.adapters.runtime.run import current_run
from outfold.adapters.runtime.summary import summarise
from outfold.analysis.production.watching import unreadable_columns
from outfold.core.settings.production import ScoreSettings
from outfold.data.table import Table
from outfold.data.writing import write_table
from outfold.report.blocks import Chapter
from outfold.report.chapters.predictions import predictions_chapter
from outfold.serving.model import Model
from outfold.serving.scoring import Scorer
from outfold_tasks.batches import Intake, take_in
from outfold_tasks.stage import stage

_FILE = "predictions.csv"


@dataclass
class Withheld:
    """Predictions wait in the run's own folder, since only the last row settles the gates."""

    model: Model
    scorer: Scorer
    files: list[Path] = field(default_factory=list)
    unreadable: Table | None = None

    def add(self, piece: Table) -> None:
        if unreadable_columns(self.model, piece):
            self.unreadable = piece
        elif self.unreadable is None:
            self.files.append(current_run().folder / f"predictions-{len(self.files)}")
            self.scorer.score(piece).to_pickle(self.files[-1])


@stage("Reading and predicting the batch", retry=True)
def predict_batch(model: Model, settings: ScoreSettings) -> tuple[Intake, Withheld]:
    """In one pass, so that the rows checked are the rows predicted even if the source changes."""
    withheld = Withheld(model, model.scorer(settings))
    return take_in(model, settings, withheld.add), withheld


@stage("Releasing the predictions", retry=True)
def release(withheld: Withheld, checks: Sequence[Chapter], settings: ScoreSettings) -> Chapter:
    """In the output folder they arrive with the summary. Elsewhere, by a single rename."""
    model, noticed = withheld.model, withheld.scorer.findings
    everything = [*checks, Chapter("data", "", findings=noticed)]
    if not (failed := failed_gates(summarise("score", everything, None), settings.fail_on)):
        if withheld.unreadable is not None:
            withheld.unreadable.require(model.columns)
        if settings.predictions:  # once more, as the run took a while
            check_predictions_file(settings.predictions, (), clusters=False)
        frames = map(pd.read_pickle, withheld.files)
        write_table(frames, settings.predictions or current_run().outputs / _FILE)
    place = settings.predictions or (settings.out / _FILE if settings.out else _FILE)
    return predictions_chapter(str(place), withheld.scorer.rows, noticed, failed, model.run_id)
