"""The Python API. Every keyword is a setting, named as its flag is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from outfold.adapters.cleaning.outcome import Cleaning
from outfold.adapters.result import Result
from outfold.adapters.run.inputs import InMemoryInputs, holding
from outfold.adapters.run.origin import started_from
from outfold.adapters.terminal import progress_for_python
from outfold.adapters.tracking.model_uris import open_model
from outfold.app.launch import launch
from outfold.app.settings_help import taking
from outfold.core import user_code
from outfold.core.errors import InputError
from outfold.core.libraries import load_mlflow
from outfold.core.process import preserved, quiet, setting
from outfold.core.settings import runs
from outfold.core.settings.config import read_config
from outfold.core.settings.flows import FLOWS, MODEL_KEYS
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.retention import CleanSettings
from outfold.core.settings.serving import CheckSettings, PredictSettings
from outfold.data.sources.in_memory import Data, as_pandas, hold_frames
from outfold.serving.model import Model

# A model's folder, an MLflow URI, or the result of the run that made it.
Stored = str | Path | Result


@taking(runs.TrainSettings)
def train(data: Data, target: str, **settings: Any) -> Result:
    """Fit, score and explain a model of the column `target`, and log it to MLflow.

    `data` is a pandas, Polars or Arrow table, a file, a folder or a database URL.

        result = outfold.train(frame, "churned", drop=["closed_on"])
        result  # in a notebook, the report
        result.predict(new_rows, reasons=3)
    """
    return _run_flow("train", data=data, target=target, **settings)


@taking(runs.ForecastSettings)
def forecast(data: Data, target: str, time: str, horizon: int, **settings: Any) -> Result:
    """Forecast each series of a long table. `result.tables["forecast"]` has the forecasts."""
    return _run_flow("forecast", data=data, target=target, time=time, horizon=horizon, **settings)


@taking(runs.DiagnoseSettings)
def diagnose(data: Data, target: str, **settings: Any) -> Result:
    """Examine outliers, missing values and nonlinearity, without a search for a model.

    The result's `tables` hold "flagged_rows" and "coefficients".
    """
    return _run_flow("diagnose", data=data, target=target, **settings)


@taking(runs.DriftSettings)
def drift(source: Data, target: Data, **settings: Any) -> Result:
    """Test whether the table `target` differs from the table `source`.

    `result["drift"]["verdict"]` is "none" or "shifted"; `result.tables["drift"]` has each column.
    """
    return _run_flow("drift", source=source, target=target, **settings)


@taking(runs.MonitorSettings)
def monitor(model: Stored, data: Data, **settings: Any) -> Result:
    """Say whether the model's score still holds on a batch. Labels are used if it has them.

    `model` is the result of `train`, a model's folder or an MLflow URI. A verdict in `fail_on`
    raises `GateError`, whose `result` has the report. With `fail_on=[]` it is returned instead.
    """
    return _run_flow("monitor", model=model, data=data, **settings)


@taking(runs.ClusterSettings)
def cluster(data: Data, **settings: Any) -> Result:
    """Find groups of similar rows.

    The result's `tables` hold "clusters" and "portraits", and its `predict` assigns new rows.
    """
    return _run_flow("cluster", data=data, **settings)


@taking(runs.RulesSettings)
def rules(data: Data, **settings: Any) -> Result:
    """Find association rules. The result's `tables` hold "rules" and "itemsets"."""
    return _run_flow("rules", data=data, **settings)


@taking(runs.UpdateSettings)
def update(model: Stored, data: Data, **settings: Any) -> Result:
    """Score a labelled batch, then make a new model that has learnt from it."""
    return _run_flow("update", model=model, data=data, **settings)


@taking(runs.ScoreSettings)
def score(model: Stored, data: Data, **settings: Any) -> Result:
    """Predict a batch, and publish the predictions only if its checks pass."""
    return _run_flow("score", model=model, data=data, **settings)


@taking(runs.LifecycleSettings)
def lifecycle(data: Data, target: str, **settings: Any) -> Result:
    """Watch the champion on a batch, retrain when need be, and promote a better model."""
    return _run_flow("lifecycle", data=data, target=target, **settings)


@preserved()
def run(config: str | Path, **overrides: Any) -> Result:
    """Run the flow that a YAML config describes. A keyword overrides the setting of its name."""
    tables = ["data", *(key for entry in FLOWS.values() for key in entry.tables)]
    overrides, objects = user_code.set_apart(overrides)
    overrides, frames = _as_text(overrides, tables)
    described = read_config(Path(config), overrides)
    with user_code.holding(objects), setting(started_from, described):
        return launch(described.flow, described.settings, frames, progress_for_python())


@preserved()
def _run_flow(name: str, /, **settings: Any) -> Result:
    """Run a flow by its name. Raises `GateError`, which holds the result, if a gate fails."""
    entry = FLOWS[name]
    settings, objects = user_code.set_apart(settings)
    settings, frames = _as_text(settings, entry.tables)
    parsed = parse_settings(entry.settings_class, settings)
    with user_code.holding(objects):
        return launch(name, parsed, frames, progress_for_python())


@preserved()
def load(model: Stored, trust: str | Sequence[str] = ()) -> Model:
    """The model in a folder, or at an MLflow URI such as "models:/NAME@champion".

    Its `predict` takes what `outfold.predict` does. Loading runs no pickled code, and no code of
    yours but that of the modules named in `trust`.
    """
    user_code.trust([trust] if isinstance(trust, str) else trust)
    return open_model(_location(model))


@taking(PredictSettings)
def predict(model: Stored | Model, data: Data, **settings: Any) -> pd.DataFrame:
    """One row for each row of `data`, in order, and with its index if it is a DataFrame.

    `model` is the result of `train`, a model's folder or an MLflow URI.
    """
    with preserved():
        trust = settings.get("trust") or ()
        return (model if isinstance(model, Model) else load(model, trust)).predict(data, **settings)


@taking(CheckSettings)
def check(data: Data, **settings: Any) -> Result:
    """Profile a table, or hold it to a model's contract. Raises `GateError` if it breaks that."""
    with quiet():
        from outfold.app.checking import run_check

        settings["model"] = _location(settings.get("model"))
        settings, frames = hold_frames(settings)
        with holding(InMemoryInputs(frames)):
            return run_check(as_pandas(data), parse_settings(CheckSettings, settings))


@preserved()
def promote(name: str, version: int) -> int:
    """Make a registered version the champion, and return its number."""
    load_mlflow()
    from outfold.adapters.tracking import manual_promotion

    return manual_promotion.promote(name, int(str(version)))  # MLflow gives versions as text


@preserved()
def rollback(name: str, to: int | None = None) -> int:
    """Bring back the champion before this one, and return its number."""
    load_mlflow()
    from outfold.adapters.tracking import manual_promotion

    return manual_promotion.rollback(name, None if to is None else int(str(to)))


@taking(CleanSettings)
def clean(**settings: Any) -> Cleaning:
    """Free the workspace's caches and, with `keep_days`, its old runs. Returns what was freed."""
    with quiet():
        parsed = parse_settings(CleanSettings, settings)
        from outfold.adapters.cleaning import clean as cleaning
        from outfold.adapters.retention import Retention

        return cleaning.clean(Retention(parsed, parsed.dry_run))


def _as_text(
    settings: dict[str, Any], tables: Sequence[str]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Settings are logged, so a DataFrame is held apart under a name, and a model by its place."""
    settings, frames = hold_frames(settings)
    for key, value in settings.items():
        if key in tables and isinstance(frame := as_pandas(value), pd.DataFrame):
            settings[key] = "DataFrame" if key == tables[0] else f"DataFrame ({key})"
            frames[settings[key]] = frame
        elif key in (*tables, *MODEL_KEYS):
            settings[key] = _location(value)
    return settings, frames


def _location(model: Any) -> Any:
    if isinstance(model, Result):
        return model.model_location
    if isinstance(model, Model):
        raise InputError("Give the model's folder, its MLflow URI or the result that made it.")
    return str(model) if isinstance(model, Path) else model
