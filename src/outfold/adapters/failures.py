"""Classifying failures: which are transient, and which deserve a plain message."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from outfold.core.errors import InputError, OutfoldError
from outfold.core.systems import openmp_remedy

_TRANSIENT_ERRNOS = (errno.EIO, errno.EAGAIN, errno.EBUSY, errno.ESTALE, errno.EHOSTUNREACH)
_FULL_DISK = (
    *("No space left on device", "database or disk is full", "Disk quota exceeded"),
    *("Disc quota exceeded", "not enough space on the disk"),  # on macOS, and on Windows
)
# In the loader's refusal of LightGBM: on macOS, on Linux, and on Windows.
_NO_OPENMP = ("libomp.dylib", "libgomp.so.1: cannot open", "lib_lightgbm.dll' (or one of its")
_DAMAGED_DATABASE = (
    "database disk image is malformed",
    "file is not a database",
    "malformed database schema",
    "unsupported file format",
)
_BAD_NAMES = {
    "File name too long": "A path is longer than the file system allows. Give a shorter one.",
    "Could not determine home": "A path starts with ~ but names no home folder. Put ./ before it.",
    "surrogates not allowed": "A path or a name is not valid UTF-8. Rename the file or folder.",
}
_DENIED_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)


def is_transient(error: BaseException) -> bool:
    """A dropped connection or a busy disk, which a second try may get past."""
    return not isinstance(error, InputError) and any(
        isinstance(cause, ConnectionError | TimeoutError)
        or getattr(cause, "errno", None) in _TRANSIENT_ERRNOS
        or (type(cause).__name__ == "OperationalError" and "connect" in str(cause).lower())
        for cause in _causes(error)
    )


def is_disk_full(error: BaseException) -> bool:
    return _says(error, _FULL_DISK)


def is_damaged_database(error: BaseException) -> bool:
    return _says(error, _DAMAGED_DATABASE)


def explained(error: Exception) -> Exception:
    """The error itself, unless it comes down to the state of a disk or a file."""
    if isinstance(error, OutfoldError) or not (plain := _explanation(error)):
        return error
    for note in getattr(error, "__notes__", ()):
        plain.add_note(note)
    return plain


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (plain := explained(error)) is error:
            raise
        raise plain from error


def _explanation(error: Exception) -> OutfoldError | None:
    files = [cause for cause in _causes(error) if isinstance(cause, OSError) and cause.filename]
    place = files[0].filename2 or files[0].filename if files else None
    at = f" at {place}" if place else ""
    again = "run the same command again: a training run goes on from its finished fits."
    if is_disk_full(error):
        return OutfoldError(f"The disk is full{at}. Free some space and {again}")
    if _says(error, ("File too large",)):
        return OutfoldError(
            f"A file is larger than the disk or `ulimit -f` allows{at}. Raise the limit or "
            f"use another disk, and {again}"
        )
    if _says(error, _NO_OPENMP):
        return OutfoldError(f"LightGBM cannot load without an OpenMP library. {openmp_remedy()}")
    for phrase, message in _BAD_NAMES.items():
        if _says(error, (phrase,)):
            return InputError(message)
    if is_damaged_database(error):
        return OutfoldError(
            "A SQLite database is damaged: mlflow.db or prefect.db in the workspace, or the store "
            "that you named. Restore it from a backup, or move it away to start an empty one."
        )
    if _says(error, ("attempt to write a readonly database",)):
        return InputError(
            "A SQLite database is read-only: mlflow.db or prefect.db in the workspace, or the "
            "store that you named. Make it and its folder writable, or use another."
        )
    if files and files[0].errno in _DENIED_ERRNOS:
        return InputError(
            f"{place} cannot be used: {files[0].strerror}. Change its permissions, close any "
            "program that has it open, or name another place."
        )
    return None


def _says(error: BaseException, phrases: tuple[str, ...]) -> bool:
    """Libraries wrap these errors in their own, and often keep only the words."""
    return any(phrase in str(cause) for cause in _causes(error) for phrase in phrases)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
