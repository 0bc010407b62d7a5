"""The objects within an estimator, and plain stand-ins for those that skops cannot write."""

import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# The key that marks a dict as a stand-in. Its value is the kind.
_STAND_IN = "outfold stand-in"
_PANDAS = (pd.DataFrame, pd.Series, pd.Index, pd.Timestamp)


def objects_in(root: Any, opaque: tuple[type, ...] = ()) -> Iterator[Any]:
    """Every object that `root` holds, itself included, once each. `opaque` ones are not opened."""
    seen, waiting = {}, [root]
    while waiting:
        each = waiting.pop()
        if isinstance(each, str | int | float | bytes | None) or id(each) in seen:
            continue
        seen[id(each)] = each
        yield each
        if isinstance(each, (*opaque, *_PANDAS, type, FunctionType, ModuleType)):
            continue
        if isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, list | tuple | set):
            waiting += each
        elif isinstance(each, np.ndarray) and each.dtype == object:
            waiting += each.ravel().tolist()
        elif isinstance(each, partial):
            waiting += [each.func, each.args, each.keywords]
        waiting += getattr(each, "__dict__", {}).values()


def package_of(value: Any) -> str:
    named = value if isinstance(value, type | FunctionType) else type(value)
    return named.__module__.partition(".")[0]


def with_stand_ins(estimator: Any) -> Any:
    return _replaced(estimator, _stand_in)


def without_stand_ins(estimator: Any) -> Any:
    return _replaced(estimator, _original)


def _replaced(root: Any, replacement: Callable[[Any], Any]) -> Any:
    memo = {id(each): new for each in objects_in(root) if (new := replacement(each)) is not None}
    return deepcopy(root, memo) if memo else root


def _stand_in(value: Any) -> dict[str, Any] | None:
    """pandas objects become Arrow, and XGBoost's booster takes its own JSON form."""
    if isinstance(value, pd.Timestamp):
        return {_STAND_IN: "timestamp", "text": value.isoformat()}
    if isinstance(value, pd.DataFrame):
        return {_STAND_IN: "frame", "arrow": pa.ipc.serialize_pandas(value).to_pybytes()}
    if isinstance(value, pd.Series):
        return {_STAND_IN: "series", "frame": _stand_in(value.to_frame("0")), "name": value.name}
    if isinstance(value, pd.Index):
        return {_STAND_IN: "index", "frame": _stand_in(pd.DataFrame({"0": 0}, index=value))}
    if "xgboost" in sys.modules and isinstance(value, sys.modules["xgboost"].Booster):
        return {_STAND_IN: "xgboost", "json": bytes(value.save_raw("json"))}
    return None


def _original(value: Any) -> Any:
    match value.get(_STAND_IN) if type(value) is dict else None:
        case "timestamp":
            return pd.Timestamp(value["text"])
        case "frame":
            return pa.ipc.deserialize_pandas(value["arrow"])
        case "series":
            return _original(value["frame"])["0"].rename(value["name"])
        case "index":
            return _original(value["frame"]).index
        case "xgboost":
            from xgboost import Booster

            return Booster(model_file=bytearray(value["json"]))
    return None
