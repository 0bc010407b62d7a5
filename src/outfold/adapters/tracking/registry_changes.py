"""A change to the registry takes effect at once, so any later failure must mention it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from outfold.core.errors import OutfoldError
from outfold.core.process import setting

_changes: ContextVar[list[str] | None] = ContextVar("registry_changes", default=None)


def note_change(change: str) -> None:
    if (changes := _changes.get()) is not None:
        changes.append(change)


@contextmanager
def reporting_changes() -> Iterator[None]:
    """An error that leaves this block says what the block has changed in the registry."""
    changes: list[str] = []
    try:
        with setting(_changes, changes):
            yield
    except BaseException as error:
        note = f"The registry has changed: {', and '.join(changes)}."
        if changes and isinstance(error, OutfoldError):
            error.args = (f"{error} {note}",)
        elif changes:
            error.add_note(note)
        raise
    for change in changes:
        note_change(change)
