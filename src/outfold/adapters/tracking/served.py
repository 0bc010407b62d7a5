"""A model folder as MLflow loads it. It takes the same raw rows as `outfold predict`."""

import os
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from outfold.adapters.tracking.payloads import as_source, keep_csv_payloads, skip_input_schema
from outfold.core import user_code
from outfold.core.errors import InputError
from outfold.core.process import preserved
from outfold.core.settings.config import load_yaml
from outfold.serving import model as model_module
from outfold.serving.folder import read_model


class _Served:
    def __init__(self, folder: Path) -> None:
        self._model = read_model(folder)

    def get_raw_model(self) -> Any:
        return self._model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        options = {name: value for name, value in (params or {}).items() if value}
        try:
            options |= {"related": _related_tables()} if self._model.related.links else {}
            with as_source(data) as source:
                return self._model.predict(source, **options)
        except InputError as error:
            # MLflow's server answers this with 400 and the message.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _related_tables() -> Any:
    """Whoever starts the server names them. A request must not choose which files it reads."""
    try:
        if tables := load_yaml(os.environ.get("OUTFOLD_RELATED", "")):
            return tables
    except yaml.YAMLError:
        pass
    raise InputError(
        "This model needs its related tables. Name them in the environment, as in "
        "OUTFOLD_RELATED='{orders: /data/orders.parquet}'."
    )


@preserved()
def load_pyfunc(path: str) -> _Served:
    keep_csv_payloads()
    skip_input_schema()
    _follow_installed_package()
    return _Served(Path(path))


def _follow_installed_package() -> None:
    """A program that uses Outfold filters its `DataWarning`, and has told it whom to trust."""
    if category := getattr(sys.modules.get("outfold.serving.model"), "DataWarning", None):
        vars(model_module)["DataWarning"] = category
    user_code.trust(tuple(getattr(sys.modules.get("outfold.core.user_code"), "_trusted", ())))
