"""An estimator in skops' form. Loading it imports no code but known libraries and named modules."""

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, Self

from outfold.core import user_code
from outfold.core.distributions import providers, version
from outfold.core.errors import InputError, listing
from outfold.core.process import quiet
from outfold.core.storage import storable
from outfold.learn.models.own.objects import with_stand_ins, without_stand_ins

# What needs no naming, beyond what skops trusts by itself: containers, pure array functions, the
# boosters' estimators and the parts of scikit-learn's. Nothing here reaches files or the network.
_KNOWN_NAMES = re.compile(
    r"builtins\.(object|dict|range|frozenset)|collections\.(OrderedDict|Counter)|functools\.partial"
    r"|datetime\.(date|datetime|timedelta)|numpy\.(dtype|number|integer|floating)"
    r"|numpy\.(array|asarray|clip|mean|median|nan_to_num|ravel|round|squeeze)|builtins\.abs"
    r"|scipy\.interpolate\._bsplines\.BSpline"
    r"|scipy\._lib\.array_api_compat\.numpy\._aliases\.asarray"
    r"|scipy\.stats\._(continuous_distns|discrete_distns|distn_infrastructure)\.\w+_(gen|frozen)"
    r"|sklearn\.utils\.(_bunch\.Bunch|validation\.check_array)"
    r"|xgboost\.sklearn\.XGB(RF)?(Classifier|Regressor)"
    r"|lightgbm\.(basic\.Booster|sklearn\.LGBM(Classifier|Regressor))"
    r"|sklearn\.(feature_selection\._(univariate_selection|mutual_info)"
    r"|metrics\._(classification|ranking|regression))\.[a-z]\w+"
    r"|sklearn\.(_loss|calibration|compose|ensemble|gaussian_process|impute|linear_model|metrics"
    r"|model_selection|neighbors|neural_network|preprocessing|tree|utils\._encode)"
    r"(\.(_[a-z]\w*|kernels|predictor|loss|link))*\.(_?[A-Z]\w+|make_column_selector)"
)
# Trusting one of these whole would allow functions such as `eval`, so their members are named.
_GENERAL_PACKAGES = frozenset({*sys.stdlib_module_names, "numpy", "pandas", "scipy", "sklearn"})


@storable("stored_estimator")
@dataclass(frozen=True)
class StoredEstimator:
    # The archive differs each time that it is written.
    archive: bytes = field(repr=False, compare=False)

    @classmethod
    def of(cls, estimator: Any) -> Self:
        import skops.io

        stored = cls(skops.io.dumps(with_stand_ins(estimator)))
        # Neither is a field, so no model folder can claim to have been made here.
        stored.__dict__.update(estimator=estimator, made_here=True)
        return stored

    def __getstate__(self) -> dict[str, Any]:
        """A worker's copy of the user's classes must not come back, so only the archive travels."""
        return {name: value for name, value in self.__dict__.items() if name != "estimator"}

    @cached_property
    def estimator(self) -> Any:
        return self.load()

    @cached_property
    def _types(self) -> list[str]:
        import skops.io

        return skops.io.get_untrusted_types(data=self.archive)

    @property
    def code(self) -> list[str]:
        """What has to be trusted for it to load."""
        return sorted({_to_name(name) for name in self._types if not _KNOWN_NAMES.fullmatch(name)})

    @property
    def requirements(self) -> dict[str, str]:
        """The installed distributions that its types come from."""
        packages = {name.partition(".")[0] for name in self._types} - _GENERAL_PACKAGES
        return {name: version(name) for package in packages for name in providers(package)}

    def load(self) -> Any:
        import skops.io

        if "made_here" in self.__dict__:
            user_code.trust(self.code)
        own = [name for name in self._types if not _KNOWN_NAMES.fullmatch(name)]
        if unnamed := [name for name in own if not user_code.is_trusted(name)]:
            flags = " ".join(f"--trust {name}" for name in sorted(set(map(_to_name, unnamed))))
            raise InputError(
                f"This model runs the code {listing(unnamed)}, and Outfold imports only what you "
                f"name. If you trust that code, add {flags} (trust= in Python), or set "
                f"{user_code.TRUST_VARIABLE}."
            )
        with quiet(), user_code.current_folder_importable():
            for name in self._types:
                _require(name)
            return without_stand_ins(skops.io.loads(self.archive, trusted=self._types))


def _to_name(dotted_name: str) -> str:
    package = dotted_name.partition(".")[0]
    return dotted_name if package in _GENERAL_PACKAGES else package


def _require(dotted_name: str) -> None:
    """It must be defined where the archive says: a module also holds whatever it has imported."""
    module, _, name = dotted_name.rpartition(".")
    try:
        found = getattr(import_module(module), name)
    except ImportError as error:
        raise InputError(
            f"The module {module!r}, which this model needs, cannot be imported ({error}). Install "
            "it, or put it in the current folder or on PYTHONPATH."
        ) from error
    except AttributeError:
        raise InputError(
            f"The module {module!r} has no {name!r}. Define each class and function of the model "
            "at the top level of a module, and use no lambda."
        ) from None
    home = found.__name__ if isinstance(found, ModuleType) else getattr(found, "__module__", module)
    if home.partition(".")[0] != module.partition(".")[0]:
        raise InputError(f"This model names {dotted_name!r}, which is not that module's own code.")
