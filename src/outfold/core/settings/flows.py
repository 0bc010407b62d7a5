"""The flows that a user can start. An entry gives the command, the config and the Python call."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from outfold.core.errors import InputError, suggestion

if TYPE_CHECKING:
    from outfold.core.settings.runs import RunSettings


@dataclass(frozen=True)
class FlowEntry:
    """The flow `name` is the function of that name in `outfold_flows.<name>`."""

    help: str
    # The name of its class in `runs`, so that `outfold --help` need not import pydantic.
    settings: str
    positional: tuple[str, ...] = ("data",)
    # The settings that name a table.
    tables: tuple[str, ...] = ("data",)
    # What it writes to the output folder, besides the summary and the report.
    outputs: tuple[str, ...] = ()
    # Whether it is sure to need Great Expectations, which then loads while the server comes up.
    validates: bool = False

    @property
    def settings_class(self) -> type["RunSettings"]:
        return resolve_name(f"outfold.core.settings.runs:{self.settings}")


FLOWS = {
    "train": FlowEntry(
        "fit, score and explain a model",
        "TrainSettings",
        tables=("data", "against"),
        outputs=("model",),
        validates=True,
    ),
    "diagnose": FlowEntry("examine outliers, missing values and nonlinearity", "DiagnoseSettings"),
    "drift": FlowEntry(
        "compare two tables", "DriftSettings", ("source", "target"), ("source", "target")
    ),
    "monitor": FlowEntry(
        "say whether a model still holds on a batch",
        "MonitorSettings",
        ("model", "data"),
        ("data", "labels"),
        validates=True,
    ),
    "cluster": FlowEntry(
        "find groups of similar rows", "ClusterSettings", outputs=("model", "clusters.csv")
    ),
    "rules": FlowEntry(
        "find association rules", "RulesSettings", outputs=("rules.csv", "itemsets.csv")
    ),
    "update": FlowEntry(
        "teach a model a new labelled batch",
        "UpdateSettings",
        ("model", "data"),
        outputs=("model",),
    ),
    "score": FlowEntry(
        "predict a batch, and publish only if its checks pass",
        "ScoreSettings",
        ("model", "data"),
        ("data", "labels"),
        outputs=("predictions.csv",),
    ),
    "lifecycle": FlowEntry(
        "watch a champion, retrain, and promote a better model",
        "LifecycleSettings",
        tables=("data", "archive", "labels"),
    ),
}


# The settings that name a stored model.
MODEL_KEYS = ("model", "refit")


def flow_entry(name: str) -> FlowEntry:
    if name not in FLOWS:
        raise InputError(f"There is no flow called {name!r}. {suggestion(name, FLOWS)}")
    return FLOWS[name]
