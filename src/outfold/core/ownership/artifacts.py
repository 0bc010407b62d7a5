"""Which files in the workspace's MLflow artifacts are Outfold's own. Users can log theirs there."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from outfold.core.ownership import marks
from outfold.core.systems import is_link

# Late labels and a life cycle write these once the run has ended.
_WRITTEN_LATER = re.compile(
    r"(before_labels/)?(report\.html|summary\.json)|findings\.json|(predictions|tried-rows)\.zip"
)


def is_unlinked(path: Path) -> bool:
    """Whether no part of this absolute path is a symbolic link or a junction."""
    return path.resolve() == path


def own_files(
    folder: Path, started: float, ended: float, is_model: bool = False
) -> tuple[list[Path], list[Path]]:
    """Those that the run wrote while it ran, or that are revised later; and then the others.

    MLflow keeps the time of a file that it copies, so a user's may be older than the run too.
    """
    own: list[Path] = []
    others: list[Path] = []
    for path in marks.contents(folder):
        if path.is_dir() and not is_link(path):
            continue
        name = path.relative_to(folder).as_posix()
        is_named = marks.is_result(f"model/{name}") if is_model else _WRITTEN_LATER.fullmatch(name)
        in_time = started <= path.lstat().st_mtime <= ended
        (own if is_unlinked(path) and (is_named or in_time) else others).append(path)
    return own, others


def remove_files(files: Iterable[Path], root: Path) -> None:
    """Delete files from `own_files`, and the folders below `root` that this leaves empty."""
    emptied: set[Path] = set()
    for file in files:
        file.unlink(missing_ok=True)
        emptied.update(folder for folder in file.parents if root in folder.parents)
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):
            folder.rmdir()
