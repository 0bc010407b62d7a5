"""Tasks of the train flow that look ahead to the rows which the model will meet."""

from outfold.adapters.run.inputs import read_source
from outfold.analysis.drift.importance_weighting import importance_weights
from outfold.analysis.drift.reference import Reference, build_reference
from outfold.analysis.monitoring.labels import known_labels
from outfold.analysis.monitoring.models import monitor_model
from outfold.analysis.monitoring.worst_slices import worst_slices
from outfold.analysis.predictor import MAIN, ServedPredictor
from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.settings.analysis import VerdictSettings
from outfold.core.settings.data import ReadSettings
from outfold.data.table import Table
from outfold.data.uninformative_columns import is_row_counter
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.monitoring import monitoring_chapters
from outfold.report.chapters.slices import slices_chapter
from outfold_tasks.stage import stage


@stage("Reading the rows to come", retry=True)
def read_against(source: str, settings: ReadSettings, table: Table, problem: Problem) -> Table:
    batch = read_source(source, settings, table.schema)
    batch.require(problem.features)
    return batch


@stage("Weighting rows to match")
def match_rows(problem: Problem, batch: Table, seed: int) -> Floats | None:
    """None if the batch is like the training rows, so that reweighting is not worth a fit."""
    weights = importance_weights(problem.features, batch.frame, seed)
    return None if (weights == 1).all() else weights


@stage("Remembering the training rows")
def remember_rows(
    trained: TrainingResult,
    importance: dict[str, float],
    table: Table,
    seed: int,
    ids: tuple[str, ...] = (),
) -> Reference:
    identifiers = [
        name
        for name, column in trained.problem.features.items()
        if table.schema.columns[name].type == "identifier" or is_row_counter(name, column)
    ]
    # Monitoring computes no feature of a related table that the model does not use.
    identifiers += trained.problem.optional.difference(trained.ensemble.columns)
    return build_reference(trained, importance, seed, (*identifiers, *ids), table.frame)


@stage("Looking for the worst slice")
def find_worst_slice(trained: TrainingResult, reference: Reference, seed: int) -> Chapter:
    return slices_chapter(worst_slices(trained, seed, reference.importance))


@stage("Judging the rows to come")
def judge_ahead(predictor: ServedPredictor, batch: Table, seed: int) -> list[Chapter]:
    batch.require(predictor.columns)
    target = predictor.parts[MAIN].target
    found = monitor_model(
        predictor, batch.frame, known_labels(batch, target), VerdictSettings(seed=seed)
    )
    return monitoring_chapters(found, target, batch.name)
