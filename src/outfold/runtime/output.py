"""The output folder: each result arrives whole, and only our own files are ever replaced."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from outfold.errors import InputError

SUMMARY, REPORT = "summary.json", "report.html"
# Beside the results: the digests of what we wrote, a lock, and results on their way in or out.
_OURS = ".outfold-output"


def check_output(out: Path, names: Iterable[str]) -> None:
    """Refuse a folder that cannot be written, or in which these names are someone else's."""
    nearest = next(place for place in (out, *out.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"--out needs a folder, but {nearest} is a file. Name another.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write to {nearest}. Give --out another folder.")
    ours = _known_digests(out)
    for name in names:
        for file in _files(out / name):
            if _digest(file) not in ours:
                raise InputError(
                    f"{file} would be replaced, but Outfold did not write it, or it was edited "
                    "since. Move it away, or give --out another folder."
                )


def deliver(results: Path, out: Path) -> None:
    """Copy the results in. The summary leaves first and arrives last, so it never misleads."""
    names = sorted((entry.name for entry in results.iterdir()), key=lambda name: name == SUMMARY)
    private = out / _OURS
    private.mkdir(parents=True, exist_ok=True)
    with FileLock(private / "lock"):
        check_output(out, names)
        incoming, outgoing = private / "incoming", private / "outgoing"
        _remove(incoming, outgoing)
        try:
            shutil.copytree(results, incoming, copy_function=_copy_durably)
            present = {_digest(file) for name in _known_names(out) for file in _files(out / name)}
            ledger = {
                "names": sorted({*names, *_known_names(out)}),
                "digests": sorted(
                    present & _known_digests(out) | set(map(_digest, _files(incoming)))
                ),
            }
            (private / "draft").write_text(json.dumps(ledger))
            (private / "draft").replace(private / "written.json")
            outgoing.mkdir()
            (out / SUMMARY).unlink(missing_ok=True)
            for name in names:
                if (out / name).is_dir():
                    (out / name).replace(outgoing / name)
                (incoming / name).replace(out / name)
        finally:
            _remove(incoming, outgoing)


def _copy_durably(source: str, destination: str) -> None:
    """A power cut after the rename must not leave an empty file in its place."""
    shutil.copyfile(source, destination)
    with Path(destination).open("rb+") as file:
        os.fsync(file)


def _ledger(out: Path) -> dict[str, list[str]]:
    path = out / _OURS / "written.json"
    return json.loads(path.read_text()) if path.exists() else {"names": [], "digests": []}


def _known_names(out: Path) -> list[str]:
    return _ledger(out)["names"]


def _known_digests(out: Path) -> set[str]:
    return set(_ledger(out)["digests"])


def _files(path: Path) -> list[Path]:
    return [entry for entry in (path, *path.rglob("*")) if entry.is_file()]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
