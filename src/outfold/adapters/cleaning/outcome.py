"""What a cleaning freed and what it kept, as data and in words."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from rich.filesize import decimal

FREED = {
    "fits": "checkpoints of unfinished searches",
    "leftovers": "folders of killed runs",
    "results": "results folders in the workspace",
    "artifacts": "runs' artifacts and models",
    "records": "runs' records in MLflow",
    "flow_runs": "flow runs in Prefect, with their logs and events",
    "databases": "databases compacted",
}
KEPT = {
    "registered": "a registered version needs them",
    "tagged": "they have the tag outfold.keep",
    "latest": "each is its job's latest model",
    "running": "a flow in progress may read them",
    "outside": "their files are outside the workspace, or behind a link",
    "labels": "their predictions wait for labels",
    "corrections": "each is its model's last labelled batch, whose labels may come again",
    "forecast": "their forecasts are still to be scored",
    "used": "their model is used by a recent run, a run of yours or a batch that awaits labels",
    "foreign": "they hold files that Outfold did not write",
}


@dataclass
class Freed:
    count: int = 0
    bytes: int = 0


@dataclass(repr=False)
class Cleaning:
    """`freed` has a count and the bytes for each kind; `kept` counts old runs by why they stay."""

    workspace: str
    dry_run: bool
    freed: dict[str, Freed] = field(default_factory=lambda: {kind: Freed() for kind in FREED})
    kept: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def add(self, kind: str, size: int = 0, count: int = 1) -> None:
        self.freed[kind].count += count
        self.freed[kind].bytes += size

    @property
    def bytes(self) -> int:
        return sum(each.bytes for each in self.freed.values())

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "workspace": self.workspace,
            "dry_run": self.dry_run,
            "bytes": self.bytes,
            "freed": {kind: asdict(each) for kind, each in self.freed.items()},
            "kept": dict(self.kept),
            "notes": list(self.notes),
        }

    @property
    def headline(self) -> str:
        if not any(each.count for each in self.freed.values()):
            return f"Nothing to free in {self.workspace}"
        verb = "Would free" if self.dry_run else "Freed"
        return f"{verb} {decimal(self.bytes)} in {self.workspace}"

    def __repr__(self) -> str:
        lines = [self.headline]
        for kind, each in self.freed.items():
            if each.count:
                size = f" ({decimal(each.bytes)})" if each.bytes else ""
                lines.append(f"  {FREED[kind]}: {each.count:,}{size}")
        if self.kept:
            lines.append("Old runs kept, whole or in part:")
            lines += [f"  {KEPT[reason]}: {count:,}" for reason, count in self.kept.items()]
        return "\n".join([*lines, *self.notes])
