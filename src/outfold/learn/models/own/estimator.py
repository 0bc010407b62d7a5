"""The user's unfitted estimator: how it reaches the workers, and how a copy is set up."""

import hashlib
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from outfold.core.storage import storable
from outfold.learn.models.own.objects import objects_in, package_of
from outfold.learn.models.own.stored import StoredEstimator

# cloudpickle's list of modules to send whole is shared by all threads.
_SENDING = threading.Lock()


@storable("own_estimator")
@dataclass(frozen=True)
class OwnEstimator:
    """It is stored in the recipe, so that `--refit` can fit it again."""

    stored: StoredEstimator
    # The dtypes of the user's frame, if there was one: see `columns.dtype_record`.
    dtypes: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def sendable(self) -> Self:
        """With the user's classes by value: a worker may lack their module, or have it stale."""
        import cloudpickle

        estimator = self.stored.estimator
        with _SENDING, _by_value(_local_modules(estimator)):
            self.__dict__["pickled"] = cloudpickle.dumps(estimator)
        return self

    def __repr__(self) -> str:
        """A checkpoint of a fit is known by this, so it changes with the user's code."""
        digest = hashlib.sha256(self.__dict__.get("pickled", b"")).hexdigest()
        return f"OwnEstimator({digest}, {self.dtypes})"

    @contextmanager
    def fresh(self, seed: int, threads: int) -> Iterator[Any]:
        """An unfitted copy that is repeatable, keeps to its cores and leaves standard output."""
        import cloudpickle
        from sklearn.base import clone

        # The live estimator never travels. A process id cannot tell: containers share theirs.
        here = "estimator" in vars(self.stored)
        source = self.stored.estimator if here else cloudpickle.loads(self.__dict__["pickled"])
        estimator = clone(source)
        for part in objects_in(estimator):
            if hasattr(part, "set_params") and not isinstance(part, type):
                part.set_params(**_settled(part, part.get_params(deep=False), seed, threads))
        with nullcontext() if here else redirect_stdout(sys.stderr):
            yield estimator


def _settled(part: Any, given: Mapping[str, Any], seed: int, threads: int) -> dict[str, Any]:
    changes = {}
    # scikit-learn refuses a seed for an estimator whose draws are switched off by `shuffle`.
    if given.get("random_state", 0) is None and given.get("shuffle", True):
        changes["random_state"] = seed
    if given.get("n_jobs") is not None or package_of(part) in ("xgboost", "lightgbm"):
        changes["n_jobs"] = threads
    if package_of(part) == "lightgbm" and not {"verbose", "verbosity"} & set(given):
        changes["verbose"] = -1
    return changes


def _local_modules(estimator: Any) -> list[ModuleType]:
    """Those in the current folder, and those of the estimator that were never installed."""
    used, folder, found = set(map(package_of, objects_in(estimator))), Path.cwd(), []
    modules = {name: m for name, m in sys.modules.copy().items() if type(m) is ModuleType}
    for name, module in modules.items():
        package, path = name.partition(".")[0], Path(vars(module).get("__file__") or "")
        if path.suffix != ".py" or module.__name__ != name or package.startswith("outfold"):
            continue
        installed = {"site-packages", "dist-packages"} & set(path.parts)
        local = not installed and package not in sys.stdlib_module_names
        if local and (package in used or path.is_relative_to(folder)):
            found.append(module)
    return found


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    import cloudpickle

    before = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in before]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
