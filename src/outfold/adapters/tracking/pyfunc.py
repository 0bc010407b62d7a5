"""The files that make a model folder an MLflow model, which runs without Outfold installed."""

import json
import platform
from pathlib import Path
from typing import Any

import yaml

from outfold.adapters.tracking.bundle import write_bundle
from outfold.core import storage
from outfold.core.distributions import version
from outfold.serving.example import example_row
from outfold.serving.folder import ARCHIVE, MANIFEST, RUN
from outfold.serving.model import Model
from outfold.serving.predictors import PREDICTOR_MODULES

# The settings that a refusal of ambiguous cells may ask for.
_SPELLING = ("decimal", "date_order", "time_zone", "percentages")


def write_flavor(folder: Path, run_id: str | None, experiment: str, model_id: str | None) -> None:
    """Add the files by which MLflow knows the folder as a model. Nothing in them is pickled."""
    from mlflow import models, pyfunc

    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    model, self_test = storage.load(folder / ARCHIVE, PREDICTOR_MODULES)
    bundle = write_bundle(folder, related=bool(model.related.links))
    flavor = models.Model(
        run_id=run_id,
        model_id=model_id,
        signature=_signature(model, manifest["outputs"]),
        saved_input_example_info=_write_example(folder, example_row(model, self_test)),
        metadata={"inputs": manifest["inputs"]},
    )
    pyfunc.add_to_model(flavor, bundle.loader, code=bundle.file, python_env="python_env.yaml")
    flavor.save(str(folder / "MLmodel"))
    versions = {"mlflow": version("mlflow")} | bundle.versions | manifest["versions"]
    _write_environment(folder, versions | manifest.get("own", {}).get("versions", {}))
    (folder / RUN).write_text(json.dumps({"run_id": run_id, "experiment": experiment}))


def _signature(model: Model, outputs: dict[str, str]) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    options = [("id", "string", ""), ("reasons", "long", 0)]
    options += [("interval", "double", 0.0), ("threshold", "double", 0.0)]
    options += [(name, "string", "") for name in _SPELLING]
    # MLflow would cast a column to any other type, and refuse cells that `predict` reads correctly.
    required = set(model.inputs)
    inputs = [ColSpec(AnyType(), name, name in required) for name in model.input_schema.columns]
    return ModelSignature(
        Schema([*inputs]) if inputs else None,
        Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
        ParamSchema([ParamSpec(*option) for option in options]),
    )


def _write_example(folder: Path, row: dict[str, Any]) -> dict[str, str]:
    """As MLflow writes a DataFrame: once for `load_input_example`, and once as a request."""
    table = {"columns": list(row), "data": [list(row.values())]}
    files = {"input_example.json": table, "serving_input_example.json": {"dataframe_split": table}}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content) + "\n")
    paths = dict(zip(("artifact_path", "serving_input_path"), files, strict=True))
    return paths | {"type": "dataframe", "pandas_orient": "split"}


def _write_environment(folder: Path, versions: dict[str, str]) -> None:
    # No public index has Outfold, or a build with a local label such as +cpu.
    public = {name: v.partition("+")[0] for name, v in versions.items() if name != "outfold"}
    (folder / "requirements.txt").write_text("".join(f"{n}=={v}\n" for n, v in public.items()))
    environment = {
        "python": platform.python_version(),
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    (folder / "python_env.yaml").write_text(yaml.safe_dump(environment))
