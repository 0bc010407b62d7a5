"""A model on disk: a manifest, one archive of arrays and JSON, and the editable contract."""

import dataclasses
import json
import platform
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from outfold.core import storage
from outfold.core.errors import InputError
from outfold.serving.model import Model
from outfold.serving.self_test import make_self_test
from outfold.serving.versions import installed_versions

FORMAT = 1
MANIFEST, ARCHIVE, CONTRACT, RUN = "manifest.json", "model.zip", "contract.json", "run.json"


def write_model(model: Model, training: pd.DataFrame, folder: Path) -> None:
    """Into a new folder. The manifest comes last, and without it the folder is no model."""
    folder.mkdir(parents=True)
    stored = (
        dataclasses.replace(model, contract=None, run_id=None, experiment=None),
        make_self_test(model, training),
    )
    storage.dump(stored, folder / ARCHIVE)
    if model.contract is not None:
        _write_json(model.contract, folder / CONTRACT)
    manifest = {
        "format": FORMAT,
        "target": dataclasses.asdict(model.target) if model.target else None,
        "score": dataclasses.asdict(model.score) if model.score else None,
        "inputs": {name: model.schema.types[name] for name in model.columns},
        "outputs": {
            prefix + name: kind
            for prefix, part in model.by_prefix.items()
            for name, kind in _output_types(part).items()
        },
        "contract": model.contract is not None,
        "python": platform.python_version(),
        "versions": installed_versions(),
        "modules": sorted(set(_modules_in(stored))),
    }
    _write_json(manifest, folder / MANIFEST)


def check_model_folder(folder: Path) -> Path:
    """The folder itself, or the model inside it if it is a run's output folder."""
    for place in (folder, folder / "model"):
        if (place / MANIFEST).exists():
            return place
    for place in (folder, folder / "model"):
        if (place / ARCHIVE).exists():
            raise _lacks(place, MANIFEST)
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
    if manifest.get("versions") == installed_versions():
        try:
            model, _ = _load(folder, manifest)
        except (TypeError, ModuleNotFoundError) as error:
            raise _needs_versions(folder, manifest, f"its parts do not fit ({error})") from error
    else:
        model = _load_and_replay(folder, manifest)
    origin = _read_json(folder / RUN) if (folder / RUN).exists() else {}
    return dataclasses.replace(
        model, contract=contract, run_id=origin.get("run_id"), experiment=origin.get("experiment")
    )


def _read_manifest(folder: Path) -> dict[str, Any]:
    manifest = _read_json(folder / MANIFEST)
    if manifest.get("format") != FORMAT:
        raise _needs_versions(
            folder, manifest, f"its format is {manifest.get('format')}, not {FORMAT}"
        )
    return manifest


def _read_contract(folder: Path, manifest: dict[str, Any]) -> dict[str, Any] | None:
    if not (path := folder / CONTRACT).is_file():
        # An older manifest does not say, but every model that a run logged had a contract.
        if manifest.get("contract", (folder / RUN).exists()):
            raise _lacks(folder, CONTRACT)
        return None
    contract = _read_json(path)
    if not isinstance(contract.get("expectations"), list):
        raise InputError(f"{path} is damaged: it lists no expectations. Mend it, or restore it.")
    return contract


def _load(folder: Path, manifest: dict[str, Any]) -> Any:
    for module in manifest.get("modules", ()):
        # Only our own modules declare classes that may be stored.
        if not module.startswith("outfold.") or "__" in module:
            raise InputError(f"The model at {folder} names {module!r}, which Outfold never writes.")
        import_module(module)
    return storage.load(folder / ARCHIVE)


def _load_and_replay(folder: Path, manifest: dict[str, Any]) -> Model:
    try:
        model, self_test = _load(folder, manifest)
        agrees = self_test.agrees(model)
    except InputError:
        raise
    except Exception as error:  # another version may fail in any way
        raise _needs_versions(
            folder, manifest, f"it fails with those installed ({error})"
        ) from error
    if not agrees:
        raise _needs_versions(folder, manifest, "it predicts differently with those installed")
    return model


def _lacks(folder: Path, name: str) -> InputError:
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


def _output_types(model: Model) -> dict[str, str]:
    if model.target is None:
        return {"cluster": "long"}
    classes = model.target.classes
    kinds = {str: "string", bool: "boolean", int: "long", float: "double"}
    prediction = kinds.get(type(classes[0]), "string") if classes else "double"
    return {"prediction": prediction} | {f"probability_{label}": "double" for label in classes}


def _modules_in(value: Any) -> Iterator[str]:
    """Loading imports these alone, since importing every model family would be slow."""
    if dataclasses.is_dataclass(value):
        yield type(value).__module__
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        for item in value:
            yield from _modules_in(item)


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
