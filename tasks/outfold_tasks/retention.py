"""A run with a retention period cleans the workspace when it ends."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import get_run_logger

from outfold.adapters.failures import explained
from outfold.adapters.run.current import Run
from outfold.adapters.run.progress import watcher
from outfold.adapters.terminal import printable
from outfold.core.credentials import without_secrets
from outfold.core.settings.retention import RetentionSettings


@contextmanager
def cleaning_after(run: Run) -> Iterator[None]:
    """Also after a failure, or a job that fails every night would fill the disk."""
    try:
        yield
    except Exception:
        _clean(run)
        raise
    if run.record.failure is None:  # else it was cancelled
        _clean(run)


def _clean(run: Run) -> None:
    if run.settings.keep_days is None:
        return
    from outfold.adapters.cleaning.clean import clean
    from outfold.adapters.cleaning.folders import note_period
    from outfold.adapters.retention import Retention

    began = time.perf_counter()
    try:
        if run.record.out:
            note_period(Path(run.record.out), run.settings.keep_days)
        outcome = clean(Retention(run.settings.part(RetentionSettings), job=run.folder))
    except Exception as error:  # the run's own outcome stands
        notice = without_secrets(f"Old runs were not freed: {explained(error)}")
        get_run_logger().warning("%s", notice)
        print(printable(f"outfold: {notice}"), file=sys.stderr)
    else:
        get_run_logger().info("%s", outcome)
        watcher().started(outcome.headline)
        watcher().finished(outcome.headline, time.perf_counter() - began)
