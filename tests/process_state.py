"""Everything process-wide that a library call might leave changed."""

import csv
import gc
import logging
import multiprocessing
import os
import random
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import sklearn
from threadpoolctl import threadpool_info


def snapshot():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {
        "environment": dict(os.environ),
        "filters": (id(warnings.filters), list(warnings.filters)),
        "showwarning": (warnings.showwarning, warnings._showwarnmsg_impl),
        "captureWarnings": (logging.captureWarnings, logging._warnings_showwarning),
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "random": (random.getstate(), np.random.get_state()[1].tobytes()),
        "numpy": (np.geterr(), np.get_printoptions()),
        "sklearn": sklearn.get_config(),
        "places": (Path.cwd(), list(sys.path)),
        "streams": (sys.stdout, sys.stderr, sys.excepthook),
        "gc": (gc.isenabled(), gc.get_threshold()),
        "csv": csv.field_size_limit(),
        "start method": multiprocessing.get_start_method(allow_none=True),
        **{each["filepath"]: each["num_threads"] for each in threadpool_info()},
        **{
            f"logger {each.name}": (each.level, list(each.handlers), each.propagate, each.disabled)
            for each in loggers
            if isinstance(each, logging.Logger)
        },
    }


def assert_unchanged(before):
    after = snapshot()
    changed = {key: (before[key], after[key]) for key in before if before[key] != after[key]}
    if "environment" in changed:
        changed["environment"] = before["environment"].items() ^ after["environment"].items()
    if "random" in changed:
        changed["random"] = "moved"
    assert not changed, changed
