"""The failures that a user can act on. Anything else is a fault of the program."""

from collections.abc import Iterable
from difflib import get_close_matches

from outfold.core.credentials import without_secrets


class OutfoldError(Exception):
    """A failure whose message names the cause and the remedy, so it needs no traceback."""

    exit_code = 1

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class InputError(OutfoldError, ValueError):
    """Bad data, settings or usage. Trying again cannot help."""

    exit_code = 2


def with_notes(message: str, error: BaseException) -> str:
    """A note on an exception says what had already changed when it was raised."""
    return " ".join([message, *getattr(error, "__notes__", ())])


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    by_folded = {choice.strip().casefold(): choice for choice in choices}
    if near := get_close_matches(wrong.strip().casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=30)}."


def listing(names: Iterable[object], most: int = 6) -> str:
    """Names for a message, quoted, and cut short when there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
