"""Importing the libraries that reconfigure logging when they load, without letting them.

Each keeps the set-up of its own loggers, so it works as usual if the caller goes on to use it.
"""

import gc
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from outfold.core.internals import handlers_kept_open
from outfold.core.process import in_call, quiet

_ONE_AT_A_TIME = threading.RLock()
_IMPORTING = threading.RLock()


@contextmanager
def importing() -> Iterator[None]:
    """Imports make no garbage, yet searching for it is about a quarter of their time.

    Threads take turns: two that enter a cycle of imports at once can find a module half loaded.
    """
    with _IMPORTING:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                _promote_objects()
                gc.enable()


def _promote_objects() -> None:
    """To the oldest generation. Left young, all of them are searched at the next allocation."""
    if not gc.get_freeze_count():  # what the caller has frozen must stay so
        gc.freeze()
        gc.unfreeze()


def load_prefect() -> None:
    with _ONE_AT_A_TIME:
        if "prefect.main" in sys.modules:
            return
        with quiet(), _other_loggers_kept("prefect"), handlers_kept_open():
            import_module("prefect.main")
            console = [h for h in logging.root.handlers if h.__module__.startswith("prefect.")]
        # Prefect prints through the root logger, where a handler would disable `basicConfig`.
        for handler in console:
            handler.addFilter(lambda _: not in_call() and not logging.root.handlers)
            logging.getLogger("prefect").addHandler(handler)


def load_mlflow() -> None:
    with _ONE_AT_A_TIME:
        if "mlflow" in sys.modules:
            return
        logger = logging.getLogger("mlflow")
        users = list(logger.handlers)
        with quiet(), _other_loggers_kept("mlflow"):
            import_module("mlflow")
        for handler in set(logger.handlers).difference(users):
            handler.addFilter(lambda record: record.levelno >= logging.ERROR or not in_call())


def load_great_expectations() -> None:
    """It calls `logging.captureWarnings(True)`, after which no warning is shown."""
    with _ONE_AT_A_TIME:
        if "great_expectations" in sys.modules:
            return
        capture = logging.captureWarnings
        with quiet():
            logging.captureWarnings = lambda on: None if in_call() else capture(on)  # type: ignore[assignment]
            try:
                import_module("great_expectations")
            finally:
                logging.captureWarnings = capture


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(each for each in named if isinstance(each, logging.Logger))]


@contextmanager
def _other_loggers_kept(package: str) -> Iterator[None]:
    """The package's own loggers keep its set-up, with the caller's levels and handlers on top."""
    before = {
        each: (each.level, list(each.handlers), each.propagate, each.disabled)
        for each in _loggers()
    }
    try:
        yield
    finally:
        for logger in _loggers():
            level, handlers, propagate, disabled = before.get(logger, (0, [], True, False))
            if logger.name.partition(".")[0] == package:
                level, propagate = level or logger.level, propagate and logger.propagate
                handlers = list(dict.fromkeys([*handlers, *logger.handlers]))
            elif logger not in before and logger.propagate:
                continue  # another library's, which has just set it up for itself
            logger.handlers, logger.propagate, logger.disabled = handlers, propagate, disabled
            if logger.level != level:
                logger.setLevel(level)
