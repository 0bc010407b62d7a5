"""From a table to a model, and a score that still holds on the next batch."""

# ruff: noqa: F403, F405

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from outfold.adapters.result import Result
    from outfold.app.api import *
    from outfold.app.estimators import Classifier, Regressor
    from outfold.core.errors import InputError, OutfoldError
    from outfold.core.gates import GateError

__all__ = [
    "Classifier",
    "GateError",
    "InputError",
    "OutfoldError",
    "Regressor",
    "Result",
    "check",
    "clean",
    "cluster",
    "diagnose",
    "drift",
    "forecast",
    "lifecycle",
    "load",
    "monitor",
    "predict",
    "promote",
    "rollback",
    "rules",
    "run",
    "score",
    "train",
    "update",
]

_OUTSIDE_THE_API_MODULE = {
    "Classifier": "app.estimators",
    "Regressor": "app.estimators",
    "InputError": "core.errors",
    "OutfoldError": "core.errors",
    "GateError": "core.gates",
    "Result": "adapters.result",
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, because `outfold --help` passes through here."""
    if name == "__version__":
        return import_module("importlib.metadata").version("outfold")
    if name not in __all__:
        raise AttributeError(f"module 'outfold' has no attribute {name!r}")
    from outfold.core.libraries import importing
    from outfold.core.process import preserved

    with preserved(), importing():
        module = import_module(f"outfold.{_OUTSIDE_THE_API_MODULE.get(name, 'app.api')}")
    return globals().setdefault(name, getattr(module, name))


def __dir__() -> list[str]:
    return __all__
