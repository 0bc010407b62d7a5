"""Which of the workspace's MLflow runs have expired, and what of each is still needed."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from outfold.adapters import workspace
from outfold.adapters.retention import Retention, references_in
from outfold.adapters.run.output import SUMMARY
from outfold.adapters.tracking import forecasts, history, run_rows
from outfold.adapters.tracking.run_rows import FREED_TAG, RunRow
from outfold.analysis.monitoring.delayed_labels import StoredBatch
from outfold.core import storage
from outfold.core.errors import InputError
from outfold.core.ownership.artifacts import is_unlinked, own_files
from outfold.core.settings.flows import FLOWS, MODEL_KEYS
from outfold.core.settings.retention import RetentionSettings

# A user sets this on a run, to any value, to keep it whole.
KEEP_TAG = "outfold.keep"
_FLOW, _PARENT, _CANDIDATE = "outfold.flow", "mlflow.parentRunId", "outfold.candidate"
_TAGS = (
    *(_FLOW, _PARENT, _CANDIDATE, KEEP_TAG, FREED_TAG, forecasts.QUESTION_TAG),
    *(history.MODEL_TAG, history.BATCH_TAG, history.ID_TAG),
)
_PARAMS = (*MODEL_KEYS, *RetentionSettings.model_fields, "target")
# These read stored predictions, and revise earlier runs. A run that has just begun has no name.
_READ_HISTORY = {"monitor", "score", "lifecycle", ""}

# Its model's key and its own. None for a run that is in no history.
_Batch = tuple[str | None, str | None] | None


@dataclass
class Expired:
    """What goes of one run."""

    run: RunRow
    files: list[Path] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    # Why some or all of it stays, as a key of `outfold.adapters.cleaning.outcome.KEPT`.
    kept: str | None = None
    # Whether its batch stops taking labels, so that no run looks for its predictions again.
    closes: bool = False
    # The run and its candidates, if its record goes too.
    records: list[str] = field(default_factory=list)


class Expiry:
    """As of one transaction. `elsewhere` is what a registry on another server refers to."""

    def __init__(
        self, link: sqlite3.Connection, retention: Retention, elsewhere: frozenset[str]
    ) -> None:
        self._link, self._retention, self._activity = link, retention, retention.activity()
        self._root = workspace.home() / "artifacts"
        self._runs = run_rows.read_runs(link, _TAGS, _PARAMS)
        self._registered = elsewhere | references_in(run_rows.registry_texts(link))
        self._children: dict[str | None, list[RunRow]] = defaultdict(list)
        self._batches: dict[_Batch, list[RunRow]] = defaultdict(list)
        for run in self._runs.values():
            self._children[run.tags.get(_PARENT)].append(run)
            if batch := _batch_of(run):
                self._batches[batch].append(run)
        latest = (runs[-1] for runs in self._batches.values())
        self._waiting = {_batch_of(run) for run in latest if self._awaits_labels(run)}
        self._last_labelled = self._last_labelled_batches()
        self._forecasts, self._latest = self._forecasts_to_score(), self._latest_models()
        # The runs, logged models and results folders whose model may still be loaded.
        self.in_use = self._activity.references | references_in(
            text
            for run in self._runs.values()
            if not self._is_old(run) or _batch_of(run) in self._waiting
            for text in (run.tags.get(history.MODEL_TAG), *map(run.params.get, MODEL_KEYS))
            if text
        )
        self.in_use |= references_in(run_rows.models_of_others(link))
        self.in_use |= {name for name in self._registered if "-" in name}

    def expired(self) -> list[Expired]:
        """A run that is marked as freed counts without a period: its cleaning was interrupted."""
        return [
            self._judge(run)
            for run in self._runs.values()
            if run.tags.get(_FLOW) in FLOWS or history.BATCH_TAG in run.tags
            if FREED_TAG in run.tags or self._is_old(run)
        ]

    def _judge(self, run: RunRow) -> Expired:
        is_old, folder = self._is_old(run), self._root / run.run_id / "artifacts"
        batch = _batch_of(run)
        takes_labels = batch in self._waiting or batch in self._last_labelled
        takes_labels = takes_labels and run is self._batches[batch][-1]
        closes = history.ID_TAG in run.tags and not takes_labels
        if whole := self._reason_to_keep(run, folder):
            # Else each run that decided on a version would add to every later night's reading.
            return Expired(run, kept=whole, closes=closes and whole == "registered")
        own, others = own_files(folder, run.started, run.ended)
        found = Expired(run, kept="foreign" if others else None, closes=closes)
        if takes_labels:
            found.kept = "labels" if batch in self._waiting else "corrections"
            own = [file for file in own if file.name != history.STORED]
        if run.run_id in self._forecasts:
            found.kept = "forecast"
            own = [file for file in own if file.name != forecasts.STORED]
        found.files = own
        is_used = not is_old or not self.in_use.isdisjoint(_ids(run))
        for model in run.models:
            place = self._root / "models" / model.model_id / "artifacts"
            if model.created > run.ended or not _is_at(model.location, place):
                found.kept = found.kept or "foreign"
            elif is_used and not model.is_freed:
                found.kept = "used"
            else:
                own, others = own_files(place, run.started, run.ended, is_model=True)
                found.files += own
                found.models.append(model.model_id)
                found.kept = found.kept or ("foreign" if others else None)
        if not found.kept and self._is_old(run, "keep_record_days"):
            candidates = (each for each in self._children[run.run_id] if _CANDIDATE in each.tags)
            bare = (each for each in candidates if not (self._root / each.run_id).exists())
            found.records = [run.run_id, *(each.run_id for each in bare)]
        return found

    def _reason_to_keep(self, run: RunRow, folder: Path) -> str | None:
        family = (run, *self._children[run.run_id])
        if not self._registered.isdisjoint(_ids(run)) or self._is_registered_elsewhere(run, folder):
            return "registered"
        if any(KEEP_TAG in each.tags for each in family):
            return "tagged"
        if history.BATCH_TAG in run.tags and _READ_HISTORY.intersection(self._activity.flows):
            return "running"
        if run.run_id in self._latest:
            return "latest"
        return None if _is_at(run.location, folder) else "outside"

    def _is_old(self, run: RunRow, setting: str = "keep_days") -> bool:
        """The runs of one batch expire together, since each stands on those before it."""
        for each in self._batches.get(_batch_of(run)) or [run]:
            # The run that logs late labels for another has no settings of its own.
            own = each.params or self._runs.get(each.tags.get(_PARENT, ""), each).params
            if not own and history.BATCH_TAG in each.tags:
                own = self._retention.settings.model_dump()
            cutoff = min(self._retention.cutoff(setting, own), self._activity.since)
            has_ended = each.status in ("FINISHED", "FAILED", "KILLED")
            if not has_ended or max(each.ended, each.revised) >= cutoff:
                return False
        return True

    def _awaits_labels(self, run: RunRow) -> bool:
        """Of the latest run of a batch, which holds its predictions and all its labels so far."""
        if history.ID_TAG not in run.tags:
            return False
        if "labelled_rows" not in run.metrics or not self._is_old(run):
            return True
        with suppress(InputError):
            stored = storage.load(self._root / run.run_id / "artifacts" / history.STORED)
            return not isinstance(stored, StoredBatch) or bool(np.isnan(stored.labels.y).any())
        return True

    def _last_labelled_batches(self) -> set[_Batch]:
        """Where identifiers recur, its labels, if sent again, would pass for a later batch's."""
        models = self._registered | {batch[0] for batch in self._waiting if batch}
        last = {
            batch[0]: batch
            for batch, runs in self._batches.items()
            if batch and batch not in self._waiting and history.ID_TAG in runs[-1].tags
        }
        return {batch for model, batch in last.items() if model in models}

    def _forecasts_to_score(self) -> set[str]:
        """Those that the next forecast of the same question will read."""
        counts: Counter[tuple[str, str]] = Counter()
        found = set()
        for run in reversed(self._runs.values()):
            if run.is_active and (question := run.tags.get(forecasts.QUESTION_TAG)):
                counts[question, run.experiment] += 1
                if counts[question, run.experiment] <= forecasts.MAX_RUNS:
                    found.add(run.run_id)
        return found

    def _latest_models(self) -> set[str]:
        """A job that has failed for longer than its period must not lose its last good model."""
        good = (run for run in self._runs.values() if run.models and run.status == "FINISHED")
        latest = {
            (run.tags.get(_FLOW), run.params.get("target")): run.run_id
            for run in good
            if run.is_active and run.params.get("keep_days", "").isdigit()
        }
        return set(latest.values()) if self._retention.job else set()

    def _is_registered_elsewhere(self, run: RunRow, folder: Path) -> bool:
        """In a registry that was named when it ran, and may not be named now."""
        with suppress(OSError, ValueError, KeyError):
            if run.models:
                entry = json.loads((folder / SUMMARY).read_bytes())["registered"]
                version = entry["name"], entry["version"]
                return not run_rows.has_had_version(self._link, *version, run.started)
        return False


def _batch_of(run: RunRow) -> _Batch:
    key = run.tags.get(history.MODEL_TAG), run.tags.get(history.BATCH_TAG)
    return key if run.is_active and history.BATCH_TAG in run.tags else None


def _ids(run: RunRow) -> Iterable[str]:
    return references_in([run.run_id, *(model.model_id for model in run.models)])


def _is_at(location: str, folder: Path) -> bool:
    return location == folder.as_uri() and is_unlinked(folder)
