"""What can be told about an estimator from the objects within it."""

from typing import Any

import numpy as np

from outfold.core.disclosure import MIN_TARGETS
from outfold.learn.models.own.objects import objects_in, package_of

# These hold some of the rows, so their length does not give them away.
_ROW_ATTRIBUTES = ("support_vectors_", "component_indices_")


def is_pipeline(estimator: Any) -> bool:
    """Whether it prepares the columns itself, perhaps within a search or an ensemble."""
    return _holds(estimator, "Pipeline")


def has_frozen_part(estimator: Any) -> bool:
    return _holds(estimator, "FrozenEstimator")


def needs_numbered_classes(estimator: Any) -> bool:
    return any(package_of(each) == "xgboost" for each in objects_in(estimator))


def selects_only_categories(estimator: Any) -> bool:
    """Whether it finds its words by the dtype `category`, and so would pass over strings."""
    wanted = " ".join(str(getattr(each, "dtype_include", "")) for each in objects_in(estimator))
    return "categor" in wanted.lower() and "object" not in wanted and "str" not in wanted


def selects_by_position(estimator: Any) -> bool:
    """Whether its first step does. Later steps count the columns of an earlier one's output."""
    while not hasattr(estimator, "transformers"):
        steps = getattr(estimator, "steps", None)
        estimator = steps[0][1] if steps else getattr(estimator, "estimator", None)
        if estimator is None:
            return False
    keys = (key for *_, key in estimator.transformers if not callable(key))
    return any(
        not isinstance(key.start or key.stop, str)
        if isinstance(key, slice)
        else np.asarray(key).dtype.kind in "iub"
        for key in keys
    )


def holds_rows(fitted: Any, rows: int) -> bool:
    """Whether it keeps something for each training row, whole rows, or leaves of a row or two."""
    for each in objects_in(fitted):
        if isinstance(each, type):
            continue
        shape = getattr(each, "shape", None)
        if (isinstance(shape, tuple) and shape[:1] == (rows,)) or (
            isinstance(each, list | dict) and len(each) == rows
        ):
            return True
        if any(name in getattr(each, "__dict__", ()) for name in _ROW_ATTRIBUTES):
            return True
        if type(each).__name__ == "Tree" and each.n_node_samples.min() < MIN_TARGETS:
            return True
    return False


def _holds(estimator: Any, class_name: str) -> bool:
    return any(
        base.__name__ == class_name for each in objects_in(estimator) for base in type(each).__mro__
    )
