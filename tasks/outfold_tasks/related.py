"""The tasks that related tables add to the flows."""

from dataclasses import replace

from outfold.adapters.run.current import current_run
from outfold.adapters.run.inputs import resolve
from outfold.adapters.validation.related import CheckedJoiner
from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.leakage.detection import LeakageResult
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.probe import score_name
from outfold.analysis.related.contracts import Samples
from outfold.analysis.related.importance import table_importance
from outfold.analysis.related.leakage import with_leaking_tables
from outfold.core.findings import Finding
from outfold.core.settings.related import RelatedSettings
from outfold.core.settings.runs import LifecycleSettings, TrainSettings, UpdateSettings
from outfold.data.related.building import Candidates, build_candidates
from outfold.data.related.joiner import Joiner
from outfold.data.table import Table
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.related import related_chapter
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@stage("Building features from the related tables", retry=True)
def join_related(table: Table, settings: TrainSettings) -> tuple[Candidates, Samples]:
    samples, targets = Samples(), (settings.target, *settings.also)
    related = settings.part(RelatedSettings)
    candidates = build_candidates(table, related, targets, settings.drop, resolve, samples)
    current_run().related |= samples.tables
    return candidates, samples


@stage("Joining the rows to come", retry=True)
def join_against(batch: Table, candidates: Candidates, settings: TrainSettings) -> Table:
    with Joiner(candidates.related, settings.part(RelatedSettings), resolve) as join:
        (joined,) = join.strictly([batch])
    return joined


@stage("Looking for related tables that leak")
def check_related_leakage(
    leaks: LeakageResult, plan: FoldPlan, candidates: Candidates, keep: tuple[str, ...], seed: int
) -> LeakageResult:
    return with_leaking_tables(leaks, plan.problem, plan.folds, candidates, keep, seed)


@stage("Ranking the related tables")
def rank_related(
    trained: TrainingResult, candidates: Candidates, used: tuple[str, ...], seed: int
) -> Chapter:
    target, derived = trained.problem.target, candidates.table.schema.derived
    importance = (
        table_importance(trained, derived, seed) if target.type.supports("model_review") else {}
    )
    return related_chapter(candidates, used, importance, score_name(target))


def joined_batch(model: Model, table: Table, settings: LifecycleSettings) -> Batch:
    """A whole table to monitor, with the findings about its related tables."""
    with CheckedJoiner(model, settings) as join:
        return replace(Batch.whole(join(table), model.columns), related=join.validated())


def joined_table(
    model: Model, table: Table, settings: UpdateSettings | LifecycleSettings
) -> tuple[Table, tuple[Finding, ...]]:
    """For a step that cannot do without the features: a failed check is bad input."""
    with CheckedJoiner(model, settings) as join:
        (joined,) = join.strictly([table])
        return joined, join.validated()
