"""Progress on standard error: live on a terminal, and plain lines anywhere else."""

import re
import sys
import threading
from importlib import import_module
from typing import Any

from outfold.adapters.run.progress import Progress
from outfold.core.process import quiet


def printable(text: str) -> str:
    """A cell may hold escape codes, which must not reach the terminal as commands."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def progress_for_terminal() -> Progress:
    return LiveProgress() if sys.stderr.isatty() else PlainProgress()


def progress_for_python() -> Progress:
    """A script stays silent unless someone is watching."""
    if "ipykernel" in sys.modules:
        return NotebookProgress()
    return LiveProgress() if sys.stderr.isatty() else Progress()


class PlainProgress(Progress):
    def finished(self, title: str, seconds: float) -> None:
        print(f"{title}: {seconds:.1f} s\n", end="", file=sys.stderr, flush=True)


class NotebookProgress(Progress):
    """One line that names the running stages, and is gone at the end."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        # Great Expectations imports this later, and in a notebook it complains of ipywidgets.
        with quiet():
            import_module("tqdm.auto")
        self._lock = threading.Lock()
        self._running: dict[str, str] = {}
        self._line = DisplayHandle()
        self._line.display({"text/plain": "Starting..."}, raw=True)

    def started(self, title: str) -> None:
        self.advanced(title, "")

    def advanced(self, title: str, detail: str) -> None:
        with self._lock:
            self._running[title] = f"{title}: {detail}" if detail else title
            text = printable("; ".join(self._running.values()))
            self._line.update({"text/plain": f"{text}..."}, raw=True)

    def finished(self, title: str, seconds: float) -> None:
        with self._lock:
            self._running.pop(title, None)

    def close(self) -> None:
        self._line.update({"text/plain": ""}, raw=True)


class LiveProgress(Progress):
    """A spinner for each running stage. It leaves nothing behind, so the verdict stands alone."""

    _STARTING = "Starting"

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._lock = threading.Lock()
        self._display = progress.Progress(
            progress.SpinnerColumn(finished_text="[green]✓"),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[detail]}", style="dim", markup=False),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=5,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._rows: dict[str, Any] = {}
        self._display.start()
        self._rows[self._STARTING] = self._display.add_task(self._STARTING, total=1, detail="")

    def started(self, title: str) -> None:
        self.finished(self._STARTING, 0)
        with self._lock:
            if title not in self._rows:
                self._rows[title] = self._display.add_task(title, total=1, detail="")

    def advanced(self, title: str, detail: str) -> None:
        if title in self._rows:
            self._display.update(self._rows[title], detail=detail)

    def finished(self, title: str, seconds: float) -> None:
        with self._lock:
            if (row := self._rows.pop(title, None)) is not None:
                self._display.update(row, completed=1, detail="")

    def close(self) -> None:
        self._display.stop()
