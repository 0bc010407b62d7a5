"""A change to the registry takes effect at once, so any later failure must mention it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from outfold.adapters.runtime.faults import explained
from outfold.core.errors import OutfoldError

_changes: ContextVar[list[str] | None] = ContextVar("registry_changes", default=None)


def note_change(change: str) -> None:
    if (changes := _changes.get()) is not None:
        changes.append(change)


@contextmanager
def reporting_changes() -> Iterator[None]:
    """An error that leaves this block says what the block has changed in the registry."""
    changes: list[str] = []
    token = _changes.set(changes)
    try:
        yield
    except BaseException as error:
        if not changes:
            raise
        note = f"The registry has changed: {', and '.join(changes)}."
        if isinstance(error, OutfoldError):
            error.args = (f"{error} {note}",)
        elif isinstance(error, Exception) and explained(error) is not error:
            # That explanation would say that nothing has changed.
            cause = str(error).partition("\n")[0].rstrip(".")
            raise OutfoldError(f"The results could not be written: {cause}. {note}") from error
        else:
            error.add_note(note)
        raise
    finally:
        _changes.reset(token)
    for change in changes:
        note_change(change)
