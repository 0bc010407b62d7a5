"""What a flow hands back, to the terminal and to Python alike."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from outfold.findings import Finding
from outfold.runtime import workspace

if TYPE_CHECKING:
    from outfold.model.delivered import Model


@dataclass(frozen=True, repr=False)
class Result:
    # The content of summary.json.
    summary: dict[str, Any]
    verdict: tuple[str, ...]
    findings: tuple[Finding, ...]
    html: str
    # Where the summary, the report and the model are. `check` writes none.
    folder: Path | None = None
    model_path: Path | None = None
    # Such as "leaderboard" or "rules".
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The findings that warned or failed, failures first."""
        raised = (finding for finding in self.findings if finding.raised)
        return tuple(sorted(raised, key=lambda finding: finding.status != "failed"))

    @property
    def report(self) -> Path | None:
        return self.folder / "report.html" if self.folder else None

    @property
    def lasting(self) -> bool:
        """Whether the folder is the user's own. The workspace prunes its older ones."""
        return self.folder is not None and not self.folder.is_relative_to(
            workspace.home() / "results"
        )

    @property
    def model(self) -> "Model":
        from outfold.model.folder import read_model

        if self.model_path is None:
            raise AttributeError(f"{self['flow']} makes no model")
        return read_model(self.model_path)

    def predict(self, data: str | Path | pd.DataFrame, **options: Any) -> pd.DataFrame:
        return self.model.predict(data, **options)

    def __repr__(self) -> str:
        return "\n".join([*self.verdict, *(f"! {finding.message}" for finding in self.warnings)])

    def _repr_html_(self) -> str:
        from outfold.report.page import notebook_view

        return notebook_view(self.html)
