"""The flow run in progress, and the folder in which its results gather before anyone sees them."""

import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from outfold.adapters import workspace
from outfold.adapters.run.origin import repeated_run
from outfold.adapters.run.record import RunRecord
from outfold.analysis.drift.sampling import Sample
from outfold.core import ownership
from outfold.core.ownership import changes, marks
from outfold.core.process import setting
from outfold.core.settings.repeats import EarlierRun
from outfold.core.settings.runs import RunSettings


@dataclass
class Run:
    flow: str
    settings: RunSettings
    record: RunRecord
    folder: Path
    repeats: EarlierRun | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    # What it has read besides its main tables: related ones, and a stored model, by its run.
    related: dict[str, Sample] = field(default_factory=dict)
    model_run: str | None = None

    @property
    def outputs(self) -> Path:
        """What goes to both the output folder and MLflow."""
        return self.folder / "outputs"

    @property
    def extras(self) -> Path:
        """What goes to MLflow alone."""
        return self.folder / "extras"


active_run: ContextVar[Run | None] = ContextVar("run", default=None)
# When the user asked for the run, which is some seconds before its flow starts.
asked_at: ContextVar[float | None] = ContextVar("asked_at", default=None)


def current_run() -> Run:
    run = active_run.get()
    assert run, "only a tracked flow has a run"
    return run


@contextmanager
def running(flow: str, settings: RunSettings, record: RunRecord) -> Iterator[Run]:
    """The lock tells a live run from one that was killed."""
    folder = workspace.folder("runs") / f"{uuid.uuid4().hex}-{time.time_ns()}"
    run = Run(flow, settings, record, folder, repeated_run(flow))
    with _locked(folder), setting(active_run, run):
        try:
            run.outputs.mkdir(parents=True)
            run.extras.mkdir()
            changes.mark(folder)
            record.save(folder)
            yield run
        finally:
            if record.state != "waiting":
                ownership.remove(folder)


def abandoned_runs() -> Iterator[tuple[Path, RunRecord]]:
    """The runs whose process has gone, each locked while the caller deals with it.

    The oldest comes first, so that a model's versions are registered in order.
    """
    folders = filter(marks.is_run, workspace.folder("runs").iterdir())
    for folder in sorted(folders, key=lambda folder: folder.name.partition("-")[2]):
        with suppress(Timeout), _locked(folder):
            if record := _read_record(folder):
                yield folder, record
            if not (folder / "record.json").exists():
                ownership.remove(folder)


def discard(folder: Path) -> None:
    """Give up a run from `abandoned_runs`, which then removes its files."""
    ownership.remove(folder / "record.json")


def _read_record(folder: Path) -> RunRecord | None:
    """A damaged record holds up no other run."""
    try:
        return RunRecord.read(folder)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        print(
            f"outfold: {folder / 'record.json'} is damaged, so that run cannot be logged. Take any "
            f"results from {folder / 'outputs'} or run it again, and then delete {folder}.",
            file=sys.stderr,
        )
        return None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = folder.with_suffix(".lock")
    held = FileLock(lock, blocking=False)
    held.acquire()
    try:
        yield
    finally:
        held.release()  # Windows deletes no file that is open
        if not (folder / "record.json").exists():
            ownership.remove(lock)
