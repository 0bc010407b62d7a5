"""All that MLflow is to be told about a run, kept on disk until it has been told."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from outfold.core import ownership


@dataclass
class RunRecord:
    experiment: str
    name: str
    started: float
    params: dict[str, str]
    tags: dict[str, str]
    # "waiting" once the results are complete but MLflow could not be reached.
    state: Literal["open", "waiting"] = "open"
    tracking_uri: str | None = None
    experiment_id: str | None = None
    run_id: str | None = None
    model_id: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    datasets: list[dict[str, Any]] = field(default_factory=list)
    # Each has a name and metrics, and becomes a child run.
    candidates: list[dict[str, Any]] = field(default_factory=list)
    register: str | None = None
    version: str | None = None
    failure: str | None = None
    # Where the results were delivered, so that `sync` can complete them.
    out: str | None = None
    # The Prefect run's page, as MLflow's description links to it.
    flow_run_link: str | None = None

    @property
    def model_uri(self) -> str | None:
        return f"models:/{self.model_id}" if self.model_id else None

    def save(self, folder: Path) -> None:
        ownership.write_text(folder / "record.json", json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / "record.json").read_bytes()))
