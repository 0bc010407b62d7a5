"""Tasks that read and write what the registry knows of a life cycle."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from outfold.adapters import workspace
from outfold.adapters.run.current import current_run
from outfold.adapters.tracking import registry
from outfold.adapters.tracking.history import read_history
from outfold.adapters.tracking.registry import DECISION_TAG, REPLACED_TAG, RegistryState
from outfold.analysis.monitoring.row_digests import RowSet
from outfold.analysis.promotion.decision import Decision, decision_text
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.core import storage
from outfold.core.stores import Place
from outfold.data.table import Table
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import Entry, history_chapter
from outfold.report.chapters.lifecycle import versions_chapter
from outfold.serving.model import Model
from outfold_tasks.stage import stage

_EVIDENCE_TAG = "outfold.evidence"
_MAX_CHAMPIONS = 12  # each costs a search of MLflow's runs
# Several times a life cycle's report and summary.
_REPORT_BYTES = 2**21

read_registry = stage("Asking the registry for the champion")(registry.read_registry)
mark_handled = stage("Marking the batch as handled")(registry.mark_handled)


def one_at_a_time(name: str) -> FileLock:
    """A second run of the same life cycle waits, and then finds its batch handled."""
    return FileLock(workspace.folder("locks") / hashlib.sha256(name.encode()).hexdigest()[:16])


def require_room(out: Place | None) -> None:
    """Fail now on a full disk. The report names the new version, so it can only follow it."""
    if isinstance(out, Path):
        nearest = next(place for place in (out, *out.absolute().parents) if place.exists())
        try:
            with tempfile.TemporaryFile(dir=nearest) as file:
                file.write(os.urandom(_REPORT_BYTES))
                file.flush()
                os.fsync(file)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(out)) from None


@stage("Recording the decision in the registry")
def record_decision(
    decision: Decision,
    registered: RegistryState,
    inputs: LifecycleInputs,
    challenger: Model,
    digest: str,
) -> Decision:
    """The evidence is written first, so that no crash leaves a champion without it."""
    assert decision.challenger and decision.challenger_run and inputs.merged
    name, number, run_id = decision.name, decision.challenger, decision.challenger_run
    tags = {_EVIDENCE_TAG: decision_text(decision)}
    tags["outfold.decided_in_run"] = str(current_run().record.run_id)
    if inputs.is_labelled:
        tags[registry.LEARNT_TAG] = inputs.batch_key
    registry.tag_version(name, number, tags)
    if decision.outcome == "promoted" and not registry.promote(name, number, registered.champion):
        decision = replace(decision, outcome="overtaken")
    if decision.outcome != "promoted":
        tags = {DECISION_TAG: decision.outcome, _EVIDENCE_TAG: decision_text(decision)}
        registry.tag_version(name, number, tags)
    tried = inputs.merged.row_set(challenger.columns)
    registry.note_attempt(name, registry.Attempt(run_id, time.time(), digest), tried)
    return decision


@stage("Recalling earlier champions", retry=True)
def recall_champions(
    registered: RegistryState, champion: Model, now: Entry | None
) -> list[Chapter]:
    """Every version's fate, and the batches of the latest champions as one series."""
    versions, entries = registry.read_versions(registered.name), []
    current = registered.champion and registered.champion.number
    served = [each for each in versions if REPLACED_TAG in each.tags or each.number == current]
    for version in served[-_MAX_CHAMPIONS:]:
        own = read_history(str(version.run_id)).entries(now if version.number == current else None)
        entries += [replace(entry, version=version.number) for entry in own]
    fates = [
        (v.number, v.created, v.tags.get(DECISION_TAG), v.tags.get(_EVIDENCE_TAG)) for v in versions
    ]
    metric = champion.main.recipe.metric
    entries.sort(key=lambda entry: entry.started)
    return [versions_chapter(fates), *([history_chapter(entries, metric)] if entries else [])]


@stage("Noting the training rows")
def note_training_rows(table: Table, target: str, columns: Iterable[str]) -> None:
    """So that a registered model is never compared on rows that it learnt from."""
    storage.dump(RowSet.of(table, target, columns), current_run().extras / registry.TRAINING_ROWS)
