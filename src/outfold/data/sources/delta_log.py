"""Which addresses are Delta Lake tables, and which version each means. Quick to import.

A version is written after the table, as in Spark: `events@v12`.
"""

import re
from dataclasses import dataclass
from importlib.util import find_spec

from outfold.core.errors import InputError
from outfold.core.stores import Place, place_of

LOG = "_delta_log"
_VERSIONED = re.compile(r"(.+?)/?@v(\d{1,19})", re.DOTALL)
_COMMIT = re.compile(r"(\d{20})\.json")


@dataclass(frozen=True)
class Snapshot:
    folder: Place
    version: int

    def __str__(self) -> str:
        return f"{self.folder}@v{self.version}"


def without_version(source: str) -> str:
    return found[1] if (found := _VERSIONED.fullmatch(source)) else source


def is_delta_table(folder: Place) -> bool:
    return folder.is_dir() and (folder / LOG).is_dir()


def find_snapshot(path: Place) -> Snapshot | None:
    """The version that the path names, or else the latest. None if it is no Delta table."""
    folder, version = path, None
    if (found := _VERSIONED.fullmatch(str(path))) and not path.exists():
        folder, version = place_of(found[1]), int(found[2])
    if not is_delta_table(folder):
        if version is not None and folder.exists():
            raise InputError(f"{folder} is no Delta Lake table, so it has no version {version}.")
        return None
    if not find_spec("deltalake"):
        raise InputError(
            f"{folder} is a Delta Lake table, which needs a package. Run: pip install deltalake"
        )
    commits = (_COMMIT.fullmatch(entry.name) for entry in (folder / LOG).iterdir())
    versions = sorted(int(commit[1]) for commit in commits if commit)
    if not versions:
        raise InputError(
            f"{folder} is a Delta Lake table whose log has no commit, so nothing tells which of "
            "its rows were deleted. Restore the log, or wait for the first write to end."
        )
    if version is not None and version not in versions:
        raise InputError(
            f"{folder} has no version {version}. Its log has versions {versions[0]} to "
            f"{versions[-1]}."
        )
    return Snapshot(folder, versions[-1] if version is None else version)
