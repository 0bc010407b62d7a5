"""Which stages are running, for whoever is watching."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar

from outfold.core.process import setting


class Progress:
    """Shows nothing. The terminal has its own kinds."""

    def started(self, title: str) -> None: ...

    def advanced(self, title: str, detail: str) -> None: ...

    def finished(self, title: str, seconds: float) -> None: ...

    def close(self) -> None: ...


_watcher: ContextVar[Progress | None] = ContextVar("progress", default=None)


def watcher() -> Progress:
    return _watcher.get() or Progress()


@contextmanager
def watched_by(progress: Progress) -> Iterator[None]:
    with closing(progress), setting(_watcher, progress):
        yield
