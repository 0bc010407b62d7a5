"""The rows of a request to MLflow's scoring server, as they were sent.

The server hands a model the result of `pandas.read_csv`, in which the level NA has become missing
and the codes 007 and 1.10 have become 7 and 1.1. An input signature is no remedy: NA is still
lost, and columns that it does not list, such as an id, are removed.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.errors import InputError
from outfold.data.sources.in_memory import as_pandas

_PAYLOAD, _SKIPS = "outfold_csv_payload", "outfold_skips_input_schema"
_LOADER = re.compile(r"outfold_[0-9a-f]+\.loader")


def keep_csv_payloads() -> None:
    """In a scoring server, have each frame that it parses from CSV carry the bytes it came from."""
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    if server is None or hasattr(parse := server.parse_csv_input, _PAYLOAD):
        return

    @wraps(parse)
    def keeping(csv_input: Any, schema: Any = None) -> pd.DataFrame:
        sent = csv_input.read() if hasattr(csv_input, "read") else Path(csv_input).read_bytes()
        payload = sent.encode() if isinstance(sent, str) else sent
        frame = parse(BytesIO(payload), schema)
        frame.attrs[_PAYLOAD] = payload
        return frame

    setattr(keeping, _PAYLOAD, True)
    server.parse_csv_input = keeping


def skip_input_schema() -> None:
    """Have MLflow pass rows unchanged to Outfold's models, and to no others.

    It offers no way to declare inputs without enforcing them. The reader does that instead.
    """
    pyfunc: Any = sys.modules.get("mlflow.pyfunc")
    validate = getattr(pyfunc, "_validate_prediction_input", None)
    if validate is None or hasattr(validate, _SKIPS):
        return

    @wraps(validate)
    def skipping(data: Any, params: Any, inputs: Any, *others: Any, **named: Any) -> Any:
        loaders = (each for each in (*others, *named.values()) if isinstance(each, str))
        ours = any(map(_LOADER.fullmatch, loaders))
        return validate(data, params, None if ours else inputs, *others, **named)

    setattr(skipping, _SKIPS, True)
    pyfunc._validate_prediction_input = skipping


@contextmanager
def as_source(data: Any) -> Iterator[Path | pd.DataFrame]:
    """A CSV payload as the file that it is, and any other input as a frame."""
    if not (isinstance(data, pd.DataFrame) and _PAYLOAD in data.attrs):
        yield _as_frame(data)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "request.csv"
        path.write_bytes(data.attrs[_PAYLOAD])
        yield path


def _as_frame(data: Any) -> pd.DataFrame:
    """Never a path or a URL: a request must not choose which files are read."""
    frame = as_pandas(_plain(data) if isinstance(data, dict | list) else data)
    if not pd.api.types.is_list_like(frame):
        raise InputError(f"The rows must be a table or records, not {type(data).__name__}.")
    return frame if isinstance(frame, pd.DataFrame) else pd.DataFrame(frame)


def _plain(value: Any) -> Any:
    """From the JSON forms `inputs` and `instances`, even a single cell comes as an array."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, np.ndarray) and (value.ndim == 0 or value.dtype == object):
        return _plain(value[()] if value.ndim == 0 else list(value))
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
