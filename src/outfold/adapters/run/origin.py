"""What started a run: the config, if there was one, and the user's code."""

import sys
from contextvars import ContextVar
from pathlib import Path

from outfold.adapters.git import Commit, find_commit
from outfold.core.settings.config import Config
from outfold.core.settings.repeats import EarlierRun

started_from: ContextVar[Config | None] = ContextVar("config", default=None)


def repeated_run(flow: str) -> EarlierRun | None:
    """A life cycle's challenger is a new run, even if the life cycle is repeated."""
    config = started_from.get()
    return config.repeats if config and config.flow == flow else None


def users_commit() -> Commit | None:
    """Of the repository that holds the config, or else the script, or else the current folder."""
    config, main = started_from.get(), sys.modules["__main__"]
    files = [config.path] if config and config.path else []
    # An installed command or module is no script of the user's.
    script = None if getattr(main, "__spec__", None) else getattr(main, "__file__", None)
    if script and script.endswith(".py"):
        files.append(Path(script))
    return find_commit([*(file.parent for file in files), Path()])
