"""Freeing the workspace's checkpoints, what killed runs left, and old results."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from outfold.adapters import workspace
from outfold.adapters.cleaning.outcome import Cleaning
from outfold.adapters.retention import Retention, references_in
from outfold.adapters.run.output import SUMMARY
from outfold.core import ownership
from outfold.core.ownership import changes, marks
from outfold.core.ownership.artifacts import is_unlinked


def free_folders(retention: Retention, in_use: frozenset[str], outcome: Cleaning) -> None:
    activity = retention.activity()
    in_use |= activity.references

    def free(kind: str, folder: Path, *beside: Path) -> None:
        before = _own_bytes(folder)
        if not retention.dry_run:
            for path in (folder, *beside):
                ownership.remove(path)
        if size := before - (0 if retention.dry_run else _own_bytes(folder)):
            outcome.add(kind, size)

    for folder in filter(is_unlinked, activity.leftovers):
        free("leftovers", folder, folder.with_suffix(".lock"))
    # A job leaves a crashed search the time to resume.
    for folder in () if activity.flows else _prunable("fits"):
        if not retention.job or _changed(folder) < retention.cutoff():
            free("fits", folder)
    for folder in _prunable("results"):
        cutoff = min(retention.cutoff(own={"keep_days": _keep_days(folder)}), activity.since)
        if _changed(folder) < cutoff and in_use.isdisjoint(_known_as(folder)):
            free("results", folder)


def note_period(out: Path, days: int) -> None:
    """On a run's results, if they are in the workspace."""
    if out.parent == workspace.home() / "results" and marks.is_prunable(out):
        ownership.write_text(out / marks.KEEP_DAYS, str(days))


def _prunable(name: str) -> Iterator[Path]:
    place = workspace.home() / name
    if place.is_dir() and is_unlinked(place):
        yield from filter(marks.is_prunable, sorted(place.iterdir()))


def _own_bytes(folder: Path) -> int:
    with suppress(OSError):  # another run may be pruning it
        files = (file for own in changes.own_entries(folder) for file in _files(own))
        return sum(file.lstat().st_size for file in files)
    return 0


def _files(entry: Path) -> list[Path]:
    return [file for file in entry.rglob("*") if file.is_file()] if entry.is_dir() else [entry]


def _changed(folder: Path) -> float:
    """Removing a file changes its folder's time, so an interrupted removal is told by the mark."""
    mark = folder / marks.PRUNABLE
    with suppress(OSError):
        return (mark if mark.exists() else folder).stat().st_mtime
    return float("inf")


def _keep_days(folder: Path) -> str | None:
    with suppress(OSError):
        return (folder / marks.KEEP_DAYS).read_text(encoding="utf-8")
    return None


def _known_as(folder: Path) -> frozenset[str]:
    with suppress(OSError, ValueError, KeyError):
        return references_in(
            [folder.name, str(json.loads((folder / SUMMARY).read_bytes())["run_id"])]
        )
    return references_in([folder.name])
