"""What one cleaning may take: runs past their period, unless a run in progress could need them."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from outfold.adapters import workspace
from outfold.adapters.run.record import RunRecord
from outfold.core.ownership import marks
from outfold.core.settings.retention import RetentionSettings

_DAY = 86_400
# The id of a run or a logged model, or the name of a folder in the workspace's `results`.
_REFERENCE = re.compile(r"[0-9a-f]{32}|\b[a-z]+-[0-9a-f]{8}\b")


@dataclass(frozen=True)
class Activity:
    """The runs that have a folder in the workspace's `runs`."""

    # When the earliest of those in progress began.
    since: float = math.inf
    # The flows in progress, besides the one that is cleaning.
    flows: tuple[str, ...] = ()
    # What they, and the runs that wait for `sync`, refer to.
    references: frozenset[str] = frozenset()
    # The folders of runs that were killed before they had a record.
    leftovers: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Retention:
    settings: RetentionSettings
    dry_run: bool = False
    # The folder of the run that cleans after itself. It takes only runs that have a period too.
    job: Path | None = None
    now: float = field(default_factory=time.time)

    def cutoff(self, setting: str = "keep_days", own: Mapping[str, Any] | None = None) -> float:
        """Whatever ended before this has expired. `own` are the settings that it was run with."""
        days = getattr(self.settings, setting)
        if days is not None and self.job and own is not None:
            given = str(own.get(setting))
            days = max(days, int(given)) if given.isdigit() else None
        return -math.inf if days is None else self.now - days * _DAY

    def activity(self) -> Activity:
        """As it is now, so ask again before each step."""
        since, flows, named, leftovers = math.inf, [], [], []
        place = workspace.home() / "runs"
        for folder in filter(marks.is_run, list(place.iterdir()) if place.is_dir() else ()):
            record = None
            with suppress(OSError, ValueError, TypeError):
                record = RunRecord.read(folder)
                named += [*record.params.values(), record.run_id or "", record.out or ""]
            if _is_locked(folder.with_suffix(".lock")):
                made = int(folder.name.partition("-")[2]) / 1e9
                since = min(since, record.started if record else made)
                if folder != self.job:
                    flows.append(record.tags.get("outfold.flow", "") if record else "")
            elif not (folder / "record.json").exists():
                leftovers.append(folder)
        return Activity(since, tuple(flows), references_in(named), tuple(leftovers))


def references_in(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(found for text in texts for found in _REFERENCE.findall(text))


def _is_locked(lock: Path) -> bool:
    try:
        if lock.exists():
            with FileLock(lock, blocking=False):
                pass
    except Timeout:
        return True
    return False
