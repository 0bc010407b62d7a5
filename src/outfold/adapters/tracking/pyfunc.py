"""A model folder as an MLflow model, which takes the same raw rows as `outfold predict`."""

import json
import os
import platform
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from outfold.adapters.tracking.payloads import as_source, keep_csv_payloads
from outfold.core.errors import InputError
from outfold.core.process import preserved
from outfold.core.settings.config import load_yaml
from outfold.serving.folder import MANIFEST, RUN, read_model

# Every stored MLmodel file names this module, so it never moves.
LOADER = "outfold.tracking.pyfunc"
# The settings that a refusal of ambiguous cells may ask for.
_SPELLING = ("decimal", "date_order", "time_zone", "percentages")


def write_flavor(folder: Path, run_id: str | None, experiment: str, model_id: str | None) -> None:
    """Add the files by which MLflow knows the folder as a model. Nothing in them is pickled."""
    from mlflow import models, pyfunc, types

    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    options = [("id", "string", ""), ("reasons", "long", 0)]
    options += [("interval", "double", 0.0), ("threshold", "double", 0.0)]
    options += [(name, "string", "") for name in _SPELLING]
    # No input schema: MLflow would enforce it, and refuse rows that `predict` reads correctly.
    signature = models.ModelSignature(
        outputs=types.Schema(
            [types.ColSpec(kind, name) for name, kind in manifest["outputs"].items()]
        ),
        params=types.ParamSchema([types.ParamSpec(*option) for option in options]),
    )
    flavor = models.Model(
        run_id=run_id,
        model_id=model_id,
        signature=signature,
        metadata={"inputs": manifest["inputs"]},
    )
    pyfunc.add_to_model(flavor, loader_module=LOADER, python_env="python_env.yaml")
    flavor.save(str(folder / "MLmodel"))
    versions = manifest["versions"] | manifest.get("own", {}).get("versions", {})
    pins = "".join(f"{name}=={version}\n" for name, version in versions.items())
    (folder / "requirements.txt").write_text(pins)
    environment = {
        "python": platform.python_version(),
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    (folder / "python_env.yaml").write_text(yaml.safe_dump(environment))
    (folder / RUN).write_text(json.dumps({"run_id": run_id, "experiment": experiment}))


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
    return _Served(Path(path))
