"""Auditing a model by groups of rows, in training and on a batch."""

from dataclasses import replace

from outfold.analysis.audit.plan import AuditPlan
from outfold.analysis.audit.run import audit_batch, audit_training, audited_columns
from outfold.core.arrays import Floats
from outfold.core.settings.analysis import BatchCheckSettings
from outfold.core.settings.runs import TrainSettings
from outfold.data.table import Table
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.audit import audit_chapter
from outfold.serving.model import Model
from outfold_tasks.stage import stage


def audit_trained(
    trained: TrainingResult, table: Table, settings: TrainSettings, earlier: Model | None
) -> tuple[AuditPlan | None, list[Chapter]]:
    """What the model is to remember, and the chapter. A refit keeps the earlier audit."""
    kept = earlier.audit.columns if earlier and earlier.audit else ()
    names = (*(name for name in kept if name in table.frame), *settings.audit)
    if not (columns := audited_columns(table, names, trained.problem.target)):
        return None, []
    weight = table.find(settings.weight, "--weight") if settings.weight else None
    plan = AuditPlan(columns, weight, trained.folds.group_column, trained.folds.time_column)
    return plan, [audit_held_out(trained, table, plan)]


def audit_monitored(
    model: Model, table: Table, y: Floats, settings: BatchCheckSettings
) -> list[Chapter]:
    """By the model's own audit columns, and any that are named now."""
    main = model.main
    assert main.reference
    plan = model.audit or AuditPlan((), None, main.reference.group, main.reference.records.time)
    named = audited_columns(table, settings.audit, main.target)
    plan = replace(plan, columns=tuple(dict.fromkeys((*plan.columns, *named))))
    return [audit_rows(model, plan, table, y, settings.seed)] if plan.columns else []


@stage("Auditing the groups")
def audit_held_out(trained: TrainingResult, table: Table, plan: AuditPlan) -> Chapter:
    return audit_chapter(audit_training(trained, table, plan.columns), "held-out rows")


@stage("Auditing the batch's groups")
def audit_rows(model: Model, plan: AuditPlan, table: Table, y: Floats, seed: int) -> Chapter:
    frame = table.frame.drop(columns=list(table.faults))
    return audit_chapter(audit_batch(model.predictor, plan, frame, y, seed), "this batch")
