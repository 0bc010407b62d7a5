"""Freeing the workspace's expired MLflow runs.

A run is first marked, then loses its files, and last its record, so an interruption leaves nothing
that the next cleaning cannot finish. Each decision is made while the database is locked: a flow or
a new version either comes before it and is seen, or after it and sees the mark.
"""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from outfold.adapters import workspace
from outfold.adapters.cleaning.outcome import Cleaning
from outfold.adapters.databases import transaction
from outfold.adapters.retention import Retention, references_in
from outfold.adapters.tracking import history, run_rows, store
from outfold.adapters.tracking.expiry import Expired, Expiry
from outfold.adapters.tracking.history_archive import archive
from outfold.core.ownership.artifacts import remove_files


def free_runs(database: Path, retention: Retention, outcome: Cleaning) -> frozenset[str]:
    """Returns what the models that are still in use are known by."""
    elsewhere, day = _registered_elsewhere(), f"{datetime.now(UTC):%Y-%m-%d}"
    notice = f"**`outfold clean` freed this run's files on {day}**, as they were past their period."
    with transaction(database, writing=not retention.dry_run) as link:
        expiry = Expiry(link, retention, elsewhere)
        expired = expiry.expired()
        for each in expired:
            _count(each, outcome)
            if each.files and not retention.dry_run:
                run_rows.mark_run(link, each.run.run_id, day, notice)
                for model in each.models:
                    run_rows.mark_model(link, model, day)
            if each.closes and not retention.dry_run:
                run_rows.delete_tag(link, each.run.run_id, history.ID_TAG)
    doomed = {each.run.run_id: each for each in expired if each.records}
    if retention.dry_run:
        outcome.add("records", count=len(doomed))
        return expiry.in_use
    remove_files((file for each in expired for file in each.files), workspace.home() / "artifacts")
    if doomed:
        _archive_batches(list(doomed.values()))
        with transaction(database) as link:
            again = Expiry(link, retention, elsewhere).expired()
            still = [e for e in again if e.records and not e.files and e.run.run_id in doomed]
            run_rows.delete_runs(link, (run_id for each in still for run_id in each.records))
        outcome.add("records", count=len(still))
    return expiry.in_use


def _count(expired: Expired, outcome: Cleaning) -> None:
    if expired.files:
        outcome.add("artifacts", sum(file.lstat().st_size for file in expired.files))
    if expired.kept:
        outcome.kept[expired.kept] += 1


def _archive_batches(doomed: list[Expired]) -> None:
    groups = defaultdict(list)
    for run in (each.run for each in doomed):
        if run.is_active and history.BATCH_TAG in run.tags:
            groups[run.experiment, run.tags[history.MODEL_TAG]].append(run.run_id)
    for (experiment, model), run_ids in groups.items():
        archive(experiment, (history.MODEL_TAG, model), run_ids, history.ENTRY_TAGS)


def _registered_elsewhere() -> frozenset[str]:
    if store.registry_uri() == store.tracking_uri():
        return frozenset()
    with store.mlflow_client(registry=True) as client:
        versions = list(store.all_pages(client.search_model_versions))
    return references_in(str(text) for each in versions for text in (each.run_id, each.source))
