"""Deleting and replacing files: whole or not at all, and only Outfold's own."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from outfold.core.errors import InputError
from outfold.core.ownership import marks
from outfold.core.systems import once_closed


@contextmanager
def drafting(place: Path) -> Iterator[Path]:
    """A hidden folder that lasts for the block, from which a file can be renamed into `place`."""
    folder = place / f"{marks.draft_prefix()}{secrets.token_hex(4)}"
    try:
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A draft of the same name, which takes the place of `path` if the block ends well.

    It is for a name in a folder of Outfold's own, or one that has been checked.
    """
    try:
        with drafting(path.parent) as folder:
            yield folder / path.name
            if durable:
                _flush(folder / path.name)
            _rename(folder / path.name, path)
    except OSError as error:
        if error.errno and (not error.filename or marks.draft_prefix() in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def move_in(results: Path, folder: Path, last: str) -> None:
    """Replace the folder's entries by those of `results`. `last` leaves first and arrives last."""
    names = sorted((entry.name for entry in results.iterdir()), key=lambda name: name == last)
    with drafting(folder / marks.PRIVATE) as draft:
        new, old = draft / "new", draft / "old"
        shutil.copytree(results, new, copy_function=_copy)
        old.mkdir()
        marks.check_replaceable(folder, names)
        # A crash may leave either version of a file, so the ledger lists both.
        ledger = {
            name: [digest]
            for name, known in (marks.read_ledger(folder) or {}).items()
            if (folder / name).is_file() and (digest := marks.digest(folder / name)) in known
        }
        for name, digests in _digests(new, [new]).items():
            ledger[name] = ledger.get(name, []) + digests
        write_text(folder / marks.LEDGER, json.dumps({"files": ledger}))

        def swap() -> None:
            waiting = [name for name in names if (new / name).exists()]
            if last in waiting and len(names) > 1 and not (folder / last).is_dir():
                _delete(folder / last)
            for name in waiting:
                if (folder / name).is_dir():
                    _rename(folder / name, old / name)
                _rename(new / name, folder / name)

        try:
            swap()
        except BaseException:  # a signal between two renames must not cost both models
            swap()
            raise


def mark(folder: Path, written: Iterable[Path] = ()) -> None:
    """Give a folder a new ledger, which lists the files at or under the `written` paths."""
    (folder / marks.PRIVATE).mkdir(exist_ok=True)
    write_text(folder / marks.LEDGER, json.dumps({"files": _digests(folder, written)}))


def own_entries(path: Path) -> list[Path]:
    """The files and drafts that `remove` would delete."""
    try:
        ledger = marks.read_ledger(path)
    except InputError:
        ledger = {}
    return [each for each in marks.contents(path) if marks.is_own(each, path, ledger)]


def remove(path: Path) -> None:
    """Delete Outfold's own files at or under a path, and the folders that this leaves empty."""
    with suppress(OSError):  # another run may be removing it too
        own = own_entries(path)
        # The ledger and marks go last, so that an interrupted removal can be finished.
        for each in sorted(own, key=lambda each: marks.PRIVATE in each.relative_to(path).parts):
            if each.is_dir():
                shutil.rmtree(each, ignore_errors=True)
            else:
                _delete(each)
        emptied = {parent for each in own for parent in each.parents if parent.is_relative_to(path)}
        if marks.is_run(path):
            emptied |= {path, path / "outputs", path / "extras"}
        elif marks.is_prunable(path):
            emptied.add(path)
        for folder in sorted(emptied, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def _digests(folder: Path, paths: Iterable[Path]) -> dict[str, list[str]]:
    files = (file for path in paths for file in marks.contents(path) if file.is_file())
    return {file.relative_to(folder).as_posix(): [marks.digest(file)] for file in files}


def _rename(source: Path, destination: Path) -> None:
    once_closed(lambda: source.replace(destination))


def _delete(file: Path) -> None:
    once_closed(lambda: file.unlink(missing_ok=True))


def _copy(source: str, destination: str) -> None:
    shutil.copyfile(source, destination)
    _flush(Path(destination))


def _flush(path: Path) -> None:
    """A power cut after the rename must not leave an empty file in its place."""
    with path.open("rb+") as file:
        os.fsync(file)
