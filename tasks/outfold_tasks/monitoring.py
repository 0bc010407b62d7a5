"""Tasks that read a batch in bounded memory, check it, and keep it in the model's history."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from outfold.adapters.run.current import current_run
from outfold.adapters.run.inputs import read_source, resolve
from outfold.adapters.run.summary import findings_in, findings_of
from outfold.adapters.tracking import history as past
from outfold.adapters.tracking.history import History
from outfold.adapters.tracking.store import TrackingError
from outfold.adapters.validation.contract import validate_table
from outfold.adapters.validation.related import CheckedJoiner
from outfold.analysis.monitoring.batch import Batch, sample_stream
from outfold.analysis.monitoring.concept_drift import LabelTests
from outfold.analysis.monitoring.delayed_labels import Relabelled, StoredBatch
from outfold.analysis.monitoring.labels import keys_of, known_labels
from outfold.analysis.monitoring.models import (
    holds_only_labels,
    monitor_model,
    reference_of,
    unreadable_columns,
    unscorable_finding,
)
from outfold.analysis.monitoring.row_digests import take_rows
from outfold.analysis.validation.profile import SAMPLE_ROWS
from outfold.analysis.validation.results import ValidationResult
from outfold.analysis.validation.suites import needs_every_row
from outfold.core import storage
from outfold.core.findings import Finding
from outfold.core.settings.analysis import BatchCheckSettings, VerdictSettings
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.runs import MonitorSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import Entry, history_chapter
from outfold.report.chapters.late_labels import revised_chapters
from outfold.report.chapters.monitoring import (
    label_metrics,
    monitoring_chapters,
    unscorable_chapter,
)
from outfold.serving.model import Model
from outfold_tasks.audit import audit_monitored
from outfold_tasks.stage import stage


@dataclass(frozen=True)
class Checks:
    """The findings and the drift verdict that a flow decides from, and the chapters about them."""

    findings: Sequence[Finding] = ()
    chapters: Sequence[Chapter] = ()
    verdict: str | None = None
    # The batch's line in the history, if the model could score it.
    entry: Entry | None = None

    def __add__(self, other: "Checks") -> "Checks":
        findings, chapters = [*self.findings, *other.findings], [*self.chapters, *other.chapters]
        return Checks(findings, chapters, self.verdict or other.verdict, self.entry or other.entry)


@stage("Reading the batch", retry=True)
def read_batch(model: Model, settings: MonitorSettings) -> Batch:
    return take_in(model, settings, lambda piece: None)


@stage("Reading the labels", retry=True)
def read_labels(model: Model, settings: MonitorSettings) -> Table | None:
    reading = settings.part(ReadSettings)
    return read_source(settings.labels, reading, model.schema) if settings.labels else None


@stage("Checking the contract")
def hold_to_contract(model: Model, batch: Batch, suite: Path | None) -> ValidationResult:
    contract, profile = model.contract or {"expectations": []}, batch.profile
    validation = validate_table(
        contract, profile.sample if profile else batch.table, model.inputs, suite
    )
    findings = profile.renumbered(validation.findings) if profile else validation.findings
    return replace(validation, findings=(*findings, *batch.related))


def take_in(model: Model, settings: MonitorSettings, visit: Callable[[Table], None]) -> Batch:
    """Every row is visited once. Labels and a user's own expectations need all rows at once."""
    model.require_metric(settings.metric)
    with CheckedJoiner(model, settings) as join:
        return replace(_joined_batch(model, settings, visit, join), related=join.validated())


def _joined_batch(
    model: Model, settings: MonitorSettings, visit: Callable[[Table], None], join: CheckedJoiner
) -> Batch:
    source, reading = resolve(settings.data), settings.part(ReadSettings)
    if not needs_every_row(model.contract, settings.suite):
        pieces = map(join, read_batches(source, reading, model.schema, SAMPLE_ROWS, aligned=True))
        first, second = next(pieces), next(pieces, None)
        if second is None:
            return Batch.whole(_visited(first, visit), model.columns)
        if not holds_only_labels(model.predictor, first, settings.id):
            visited = (_visited(each, visit) for each in chain([first, second], pieces))
            return sample_stream(visited, model.columns, settings.id)
    table = join(read_table(source, reading, model.schema, aligned=True))
    return Batch.whole(_visited(table, visit), model.columns)


def _visited(piece: Table, visit: Callable[[Table], None]) -> Table:
    """An empty row keeps its place among the predictions, but is no evidence of drift."""
    visit(piece)
    filled = piece.frame.notna().any(axis=1)
    return piece if filled.all() or not filled.any() else take_rows(piece, np.flatnonzero(filled))


@stage("Recalling earlier batches")
def recall_batches(model: Model) -> History | None:
    """None if MLflow cannot be reached. The batch is then judged as if it were the first."""
    try:
        return past.read_history(*history_keys(model))
    except TrackingError:
        return None


@stage("Monitoring the batch")
def judge_batch(
    model: Model,
    batch: Batch,
    history: History | None,
    settings: BatchCheckSettings,
    labels: Table | None = None,
) -> Checks:
    """Its chapters make the current run this batch's entry in the model's history."""
    table, target = batch.table, reference_of(model.predictor)[1]
    if absent := unreadable_columns(model.predictor, table):
        finding = unscorable_finding(absent)
        return Checks([finding], [unscorable_chapter(finding)], "unknown")
    seen, number = (history.find(batch.key), history.number_of(batch.key)) if history else (None, 1)
    earlier = seen.id_columns if seen and set(seen.id_columns) <= set(table.frame) else ()
    keys = keys_of(table, batch.identifiers - {*model.columns, target.name}, settings.id or earlier)
    same_key = keys and set(keys.columns) == set(earlier)
    before = past.read_stored(seen).labels if seen and same_key else None
    y = known_labels(table, target, keys, before, labels)
    frame = table.frame.drop(columns=list(table.faults))
    measured = list(history.measured_before(number).values()) if history else []
    verdicts, elapsed = settings.part(VerdictSettings), model.related.elapsed
    found = monitor_model(
        model.predictor, frame, y, verdicts, number, len(batch), measured, elapsed
    )
    has_own = len(code_labels(table, target)[0])
    source = f"the table {labels.name!r}" if labels else "the batch" if has_own else None
    found = replace(found, label_source=source or f"MLflow run {seen and seen.run_ids[-1]}")

    tags = {past.MODEL_TAG: history_keys(model)[0], past.BATCH_TAG: batch.key}
    tags |= {past.NAME_TAG: batch.name, past.NUMBER_TAG: str(number)} | _sketch(found.label_tests)
    if keys and keys.ids.any():
        storage.dump(StoredBatch.of(found, keys.ids), current_run().extras / past.STORED)
        tags[past.ID_TAG] = past.id_tag(keys.columns)
    if seen and source and found.label_tests and not current_run().repeats:
        # To the earlier run, this batch is another table.
        source = f"the table {(labels or table).name!r}"
        now = Relabelled(seen.name, found.label_tests, found.verdict, found.reference.score, source)
        past.revise_runs(seen, late_result(model, now))
    chapters = monitoring_chapters(found, target)
    first, age = chapters[0], {past.AGE_METRIC: found.age} if found.age else {}
    chapters[0] = replace(first, tags={**first.tags, **tags}, metrics={**first.metrics, **age})
    if of_keys := keys.findings if keys else []:
        chapters.append(Chapter("data", "Identifiers", findings=of_keys))
    metrics = {name: value for chapter in chapters for name, value in chapter.metrics.items()}
    entry = Entry(number, batch.name, seen.started if seen else time.time(), found.verdict, metrics)
    audited = audit_monitored(model, table, y, settings)
    findings = [*found.findings, *of_keys, *findings_of(audited)]
    return Checks(findings, chapters + audited, found.verdict, entry)


def model_name(model: Model) -> str:
    """As the user gave it, and by its training run, since a folder or an alias can be reused."""
    given = current_run().record.params.get("model", "the champion")
    return given + (f" (MLflow run {model.run_id})" if model.run_id else "")


def late_result(model: Model, batch: Relabelled) -> past.LateResult:
    tests, target = batch.label_tests, reference_of(model.predictor)[1]
    name = model_name(model)
    return past.LateResult(
        label_metrics(tests) if tests else {},
        {past.VERDICT_TAG: batch.verdict} | _sketch(tests),
        batch.source,
        lambda before: revised_chapters(batch, target, name, before, findings_in(before)),
    )


def _sketch(tests: LabelTests | None) -> dict[str, str]:
    return {past.SKETCH_TAG: " ".join(map(str, tests.loss.measurement.sketch))} if tests else {}


def show_history(model: Model, history: History | None, now: Entry | None = None) -> Chapter:
    if history is None:
        message = "MLflow could not be reached, so this batch was judged as if it were the first."
        return Chapter("drift", "History", findings=[Finding("history", "not_run", message)])
    return history_chapter(history.entries(now), reference_of(model.predictor)[0].score.metric)


def history_keys(model: Model) -> list[str]:
    """Its training run, and the digest that stands for it while that run waits for `sync`."""
    digest = hashlib.sha256(reference_of(model.predictor)[0].held_out.tobytes()).hexdigest()[:32]
    return [model.run_id, digest] if model.run_id else [digest]
