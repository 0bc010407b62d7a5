"""A model on disk: a manifest, one archive of arrays and JSON, and the editable contract."""

import dataclasses
import json
import platform
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from outfold.core import storage
from outfold.core.errors import InputError
from outfold.core.settings.serving import OutputSettings
from outfold.core.stores import Place, StorePath
from outfold.serving.model import Model
from outfold.serving.own_code import check_own, own_needs
from outfold.serving.predictors import PREDICTOR_MODULES
from outfold.serving.self_test import make_self_test, typed_rows
from outfold.serving.versions import installed_versions

P = TypeVar("P", bound=Place)
MANIFEST, ARCHIVE, CONTRACT, RUN = "manifest.json", "model.zip", "contract.json", "run.json"
# MLflow's name for each kind of NumPy type. Any other is a string.
_OUTPUT_TYPES = {"b": "boolean", "i": "long", "f": "double"}


def write_model(model: Model, training: pd.DataFrame, folder: Path) -> None:
    """Into a new folder. The manifest comes last, and without it the folder is no model."""
    folder.mkdir(parents=True)
    self_test = make_self_test(model, training)
    stored = Model(model.schema, model.predictor, audit=model.audit, related=model.related)
    storage.dump((stored, self_test), folder / ARCHIVE)
    outputs = model.predictor.output_columns(typed_rows(model, self_test.cells), OutputSettings())
    if model.contract is not None:
        _write_json(model.contract, folder / CONTRACT)
    manifest = {
        "format": storage.FORMAT,
        "target": dataclasses.asdict(model.target) if model.target else None,
        "score": dataclasses.asdict(model.score) if model.score else None,
        "inputs": model.input_schema.types,
        "related": list(model.related.links),
        "outputs": {
            name: _OUTPUT_TYPES.get(values.dtype.kind, "string") for name, values in outputs.items()
        },
        "contract": model.contract is not None,
        "python": platform.python_version(),
        "versions": installed_versions(),
        **own_needs(model),
    }
    _write_json(manifest, folder / MANIFEST)


def check_model_folder(folder: P) -> P:
    """The folder itself, or the model inside it if it is a run's output folder."""
    places = (folder, cast(P, folder / "model"))
    for place in places:
        if (place / MANIFEST).exists():
            return place
    for place in places:
        if (place / ARCHIVE).exists():
            raise _lacks(place, MANIFEST)
    if isinstance(folder, StorePath):
        folder.require_bucket()
    raise InputError(
        f"There is no model at {folder}. Give the model/ folder that `outfold train --out` "
        "wrote, or an MLflow URI such as models:/NAME/1."
    )


def check_intact(folder: Path) -> None:
    """Refuse a damaged model without loading it, which takes seconds of imports."""
    _read_contract(folder, _read_manifest(folder))
    storage.verify(folder / ARCHIVE)


def read_model(folder: Path) -> Model:
    folder = check_model_folder(folder)
    manifest = _read_manifest(folder)
    contract = _read_contract(folder, manifest)
    model = _load(folder, manifest)
    origin = _read_json(folder / RUN) if (folder / RUN).exists() else {}
    return dataclasses.replace(
        model, contract=contract, run_id=origin.get("run_id"), experiment=origin.get("experiment")
    )


def _read_manifest(folder: Path) -> dict[str, Any]:
    manifest = _read_json(folder / MANIFEST)
    if (written := manifest.get("format")) not in range(1, storage.FORMAT + 1):
        reason = f"its format is {written}, while this Outfold reads formats 1 to {storage.FORMAT}"
        raise _needs_versions(folder, manifest, reason)
    return manifest


def _read_contract(folder: Path, manifest: dict[str, Any]) -> dict[str, Any] | None:
    if not (path := folder / CONTRACT).is_file():
        # A manifest of format 1 does not say, but every model that a run logged had a contract.
        if manifest.get("contract", (folder / RUN).exists()):
            raise _lacks(folder, CONTRACT)
        return None
    contract = _read_json(path)
    if not isinstance(contract.get("expectations"), list):
        raise InputError(f"{path} is damaged: it lists no expectations. Mend it, or restore it.")
    return contract


def _load(folder: Path, manifest: dict[str, Any]) -> Model:
    """Under other versions than those that wrote it, a model must pass its self-test.

    So must one with a user's estimator, whose code may have changed.
    """
    try:
        model, self_test = storage.load(folder / ARCHIVE, PREDICTOR_MODULES)
        if "own" in manifest:
            check_own(model, self_test, manifest["own"], folder)
        agrees = manifest.get("versions") == installed_versions() or self_test.agrees(model)
    except InputError:
        raise
    except Exception as error:  # another version may fail in any way
        raise _needs_versions(
            folder, manifest, f"it fails with those installed ({error})"
        ) from error
    if not agrees:
        raise _needs_versions(folder, manifest, "it predicts differently with those installed")
    return model


def _lacks(folder: Place, name: str) -> InputError:
    return InputError(
        f"The model at {folder} is damaged: {name} is missing. Restore it from a copy or from the "
        "run in MLflow, or train again."
    )


def _needs_versions(folder: Path, manifest: dict[str, Any], reason: str) -> InputError:
    installed = installed_versions()
    written = manifest.get("versions", {})
    differing = {name: v for name, v in written.items() if installed.get(name) != v}
    # No package index has Outfold.
    own = differing.pop("outfold", None)
    steps = [f"install Outfold {own} from its source"] if own else []
    if differing:
        steps.append(f"run `pip install {' '.join(map('=='.join, differing.items()))}`")
    remedy = f"Train it again, or {' and '.join(steps)}." if steps else "Train it again."
    return InputError(
        f"The model at {folder} was written by other versions, and {reason}. {remedy}"
    )


def _write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend it, or restore it.") from None
    if not isinstance(value, dict):
        raise InputError(f"{path} should hold a JSON object. Mend it, or restore it.")
    return value
