"""The user's own code: found by `module:name` or given as an object, and trusted only once named.

Settings are logged, so they hold text. An object given in Python is held apart under a name.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from outfold.core.errors import InputError
from outfold.core.process import setting

# For a program that takes no settings, such as MLflow's server. Names are separated by commas.
TRUST_VARIABLE = "OUTFOLD_TRUST"

# Like the import that it allows, trust lasts as long as the process.
_trusted: set[str] = set()


@dataclass(frozen=True)
class GivenObjects:
    by_name: Mapping[str, Any] = field(default_factory=dict)
    # The pandas dtypes of the frame that came with them, by column.
    dtypes: Mapping[str, Any] = field(default_factory=dict)


_given: ContextVar[GivenObjects | None] = ContextVar("given", default=None)


def holding(objects: GivenObjects) -> AbstractContextManager[None]:
    return setting(_given, objects)


def given() -> GivenObjects:
    return _given.get() or GivenObjects()


def trust(names: Iterable[str]) -> None:
    """Let stored models use these packages, modules, classes or functions."""
    _trusted.update(name.partition(":")[0].removesuffix(".py") for name in names)


def trusted() -> frozenset[str]:
    return frozenset({*_trusted, *map(str.strip, os.environ.get(TRUST_VARIABLE, "").split(","))})


def is_trusted(dotted_name: str) -> bool:
    return any(name and f"{dotted_name}.".startswith(f"{name}.") for name in trusted())


def resolve(name: str, role: str) -> Any:
    """The object that was given under this name, or else `module:name`, imported."""
    if name in given().by_name:
        return given().by_name[name]
    try:
        with current_folder_importable():
            return resolve_name(name)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"The {role} {name!r} cannot be imported ({type(error).__name__}: {error}). Write it "
            "as module:function, with the module in the current folder or on PYTHONPATH."
        ) from error


@contextmanager
def current_folder_importable() -> Iterator[None]:
    """It comes last, so no file there replaces a library. Standard output is kept for --json."""
    folder = str(Path.cwd())
    sys.path.append(folder)
    invalidate_caches()
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        del sys.path[max(at for at, entry in enumerate(sys.path) if entry == folder)]


def set_apart(settings: Mapping[str, Any]) -> tuple[dict[str, Any], GivenObjects]:
    """The settings with a name in place of each object in `metric` and `models`."""
    settings, objects = dict(settings), {}
    if callable(metric := settings.get("metric")):
        settings["metric"] = _function_name(metric)
        objects[settings["metric"]] = metric
    if (models := settings.get("models")) is not None and not isinstance(models, str):
        settings["models"] = []
        for name, model in _entries(models):
            if not isinstance(model, str):
                name = _unused(name, objects)
                objects[name] = model
            settings["models"].append(name)
    data: Any = settings.get("data")
    dtypes = data.dtypes.items() if objects and hasattr(data, "iloc") else ()
    return settings, GivenObjects(objects, {str(name).strip(): kind for name, kind in dtypes})


def _entries(models: Any) -> Iterator[tuple[str, Any]]:
    single = hasattr(models, "fit") or not isinstance(models, Iterable)
    entries = models.items() if isinstance(models, Mapping) else [models] if single else models
    for entry in entries:
        match entry:
            case str():
                yield entry, entry
            case tuple((str() as name, model)) if not isinstance(model, str):
                if not name.strip() or name != name.strip() or set(name) & set(",+#"):
                    raise InputError(f"Name the model {name!r} without any of , + # or padding.")
                yield name, model
            case _ if callable(entry) and hasattr(entry, "__qualname__"):
                yield _function_name(entry), entry
            case _:
                yield type(entry).__name__, entry


def _function_name(function: Any) -> str:
    function = getattr(function, "func", function)  # of a partial
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    names = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)
