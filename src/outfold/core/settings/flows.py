"""The flows that a user can start. An entry gives the command, the config and the Python call."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outfold.core.settings.runs import RunSettings


@dataclass(frozen=True)
class FlowEntry:
    """The flow `name` is the function of that name in `outfold_flows.<name>`."""

    name: str
    help: str
    positional: tuple[str, ...] = ("data",)
    # The settings that name a table.
    tables: tuple[str, ...] = ("data",)
    # What it writes to the output folder, besides the summary and the report.
    outputs: tuple[str, ...] = ()
    # Whether it is sure to need Great Expectations, which then loads while the server comes up.
    validates: bool = False

    @property
    def settings_class(self) -> type["RunSettings"]:
        """Found by name, so that `outfold --help` need not import pydantic."""
        return resolve_name(f"outfold.core.settings.runs:{self.name.capitalize()}Settings")


_ENTRIES = (
    FlowEntry(
        "train",
        "fit, score and explain a model",
        tables=("data", "against"),
        outputs=("model",),
        validates=True,
    ),
    FlowEntry(
        "forecast",
        "forecast one series or many",
        tables=("data", "future"),
        outputs=("forecast.csv",),
    ),
    FlowEntry("diagnose", "examine outliers, missing values and nonlinearity"),
    FlowEntry("drift", "compare two tables", ("source", "target"), ("source", "target")),
    FlowEntry(
        "monitor",
        "say whether a model still holds on a batch",
        ("model", "data"),
        ("data", "labels"),
        validates=True,
    ),
    FlowEntry("cluster", "find groups of similar rows", outputs=("model", "clusters.csv")),
    FlowEntry("rules", "find association rules", outputs=("rules.csv", "itemsets.csv")),
    FlowEntry(
        "update", "teach a model a new labelled batch", ("model", "data"), outputs=("model",)
    ),
    FlowEntry(
        "score",
        "predict a batch, and publish only if its checks pass",
        ("model", "data"),
        ("data", "labels"),
        outputs=("predictions.csv",),
    ),
    FlowEntry(
        "lifecycle",
        "watch a champion, retrain, and promote a better model",
        tables=("data", "archive", "labels"),
    ),
)
FLOWS = {entry.name: entry for entry in _ENTRIES}
# The settings that name a stored model.
MODEL_KEYS = ("model", "refit")
