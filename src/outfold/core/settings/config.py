"""YAML configs: the name of a flow, and its settings under the names of the flags."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import yaml
from pydantic import ValidationError

from outfold.core.errors import InputError, suggestion
from outfold.core.settings.flows import FLOWS, MODEL_KEYS
from outfold.core.settings.parsing import holds, parse_settings
from outfold.core.settings.related import with_sources
from outfold.core.settings.repeats import EarlierRun
from outfold.core.settings.runs import RunSettings

# They say when `outfold serve` starts the flow, so they are no settings of the flow itself.
SCHEDULE_KEYS = ("schedule", "timezone", "name")


@dataclass(frozen=True)
class Config:
    flow: str
    settings: RunSettings
    schedule: dict[str, Any]
    path: Path | None = None
    # Only a config that a run has logged has this.
    repeats: EarlierRun | None = None


def read_config(path: Path, overrides: dict[str, Any] | None = None) -> Config:
    """Paths in a config are relative to it, so that it runs the same from any folder."""
    values = _read_mapping(path)
    try:
        flow = str(values.pop("flow", "train"))
        if not (entry := FLOWS.get(flow)):
            raise InputError(f"There is no flow called {flow!r}. {suggestion(flow, FLOWS)}")
        kind = entry.settings_class
        schedule = {key: values.pop(key) for key in SCHEDULE_KEYS if key in values}
        repeats = _earlier_run(values.pop("repeats", None))
        paths = {key for key, field in kind.model_fields.items() if holds(field.annotation, Path)}
        for key in paths.union(entry.tables, MODEL_KEYS).intersection(values):
            values[key] = _anchored(values[key], path.parent)
        if "related" in values:
            values["related"] = with_sources(
                values["related"], lambda _, v: _anchored(v, path.parent)
            )
        values |= overrides or {}
        if repeats and flow == "lifecycle" and not values.get("register"):
            raise InputError(
                "Repeating a life cycle may add a version and replace the champion. To allow "
                "that, name the registered model with --register."
            )
        return Config(flow, parse_settings(kind, values), schedule, path, repeats)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _earlier_run(block: Any) -> EarlierRun | None:
    try:
        return None if block is None else EarlierRun.model_validate(block)
    except ValidationError:
        raise InputError(
            "The block `repeats` is not as its run wrote it. Download the config again, or delete "
            "the block."
        ) from None


def with_absolute_paths(
    flow: str, settings: RunSettings, frames: Container[str] = ()
) -> RunSettings:
    """So that the logged settings repeat the run from any folder. `frames` are no paths."""
    given = {key: getattr(settings, key, None) for key in (*FLOWS[flow].tables, *MODEL_KEYS)}
    paths = {key: _anchored(v, Path()) for key, v in given.items() if v and v not in frames}
    for name, table in getattr(settings, "related", {}).items():
        data = table.data if table.data in frames else _anchored(table.data, Path())
        paths.setdefault("related", {})[name] = table.model_copy(update={"data": data})
    return settings.model_copy(update=paths)


def _anchored(location: Any, folder: Path) -> Any:
    """A path made absolute from `folder`. A URL or an MLflow URI stays as it is."""
    if not isinstance(location, str) or ":/" in location:
        return location
    return str((folder / Path(location).expanduser()).resolve())


def load_yaml(text: str | BinaryIO) -> Any:
    return yaml.load(text, _Loader)


def _read_mapping(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = load_yaml(file)
    except OSError as error:
        raise InputError(
            f"Cannot read the config {path}: {error.strerror}. `outfold init` writes one."
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold lines such as `data: table.csv` and `target: y`.")
    return {str(key).replace("-", "_"): value for key, value in values.items()}


class _Loader(yaml.SafeLoader):
    """Keeps `yes`, `off`, `007` and dates as the text that was written, and refuses repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(
                    f"{key.value!r} is given twice (line {key.start_mark.line + 1})"
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# As on the command line, every value arrives as text and the setting's own type converts it.
for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)  # type: ignore[type-var]
