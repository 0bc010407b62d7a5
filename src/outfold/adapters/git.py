"""The commit of the user's repository."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# It takes no lock that the user's own git would meet, and starts no file monitor.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false")
_STATUS = ("status", "--porcelain=v2", "--branch", "--untracked-files=no", "--no-ahead-behind")
_SECONDS = 10


@dataclass(frozen=True)
class Commit:
    commit: str
    branch: str
    # As in `git describe --dirty`, only tracked files count: a run's own output is untracked.
    dirty: bool


def find_commit(folders: Iterable[Path]) -> Commit | None:
    """Of the first folder that is in a repository with a commit."""
    for folder in folders:
        with suppress(OSError, subprocess.SubprocessError):  # no git, or no repository
            status = subprocess.run(
                [*_GIT, *_STATUS], cwd=folder, capture_output=True, check=True, timeout=_SECONDS
            )
            lines = status.stdout.decode(errors="replace").split("\n")[:-1]
            head = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
            if head["branch.oid"] != "(initial)":
                return Commit(head["branch.oid"], head["branch.head"], len(lines) > len(head))
    return None
