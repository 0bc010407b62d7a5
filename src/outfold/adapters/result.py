"""What a flow hands back, to the terminal and to Python alike."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from outfold.adapters import workspace
from outfold.adapters.run.summary import findings_of, tables_of
from outfold.adapters.tracking.model_uris import open_model
from outfold.core.errors import InputError, suggestion
from outfold.core.findings import Finding
from outfold.core.process import preserved
from outfold.core.stores import Place
from outfold.data.sources.in_memory import Data
from outfold.report.blocks import Chapter, verdict_of
from outfold.serving.folder import RUN
from outfold.serving.model import Model


class _Named(dict[str, Any]):
    """A wrong name is answered with the right ones."""

    def __missing__(self, key: str) -> Any:
        raise KeyError(f"This result has no {key!r}. {suggestion(str(key), self)}")


@dataclass(frozen=True, repr=False)
class Result:
    """What a run found. In a notebook it displays as its report.

    result["score"]           an entry of summary.json, all of which is in `summary`
    result.tables["scores"]   a DataFrame; `list(result.tables)` names them all
    result.warnings           the checks that raised a doubt; `findings` has every check
    result.predict(rows)      predictions of the run's `model`
    result.report             the path of report.html, in the run's `folder`
    """

    summary: dict[str, Any]
    verdict: tuple[str, ...]
    findings: tuple[Finding, ...]
    html: str
    # Where the summary, the report and the model are. `check` writes none.
    folder: Place | None = None
    model_path: Place | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        chapters: Sequence[Chapter],
        summary: dict[str, Any],
        html: str,
        folder: Place | None = None,
        model_path: Place | None = None,
    ) -> Self:
        files = {Path(name).stem: frame for c in chapters for name, frame in c.files.items()}
        tables = _Named(tables_of(chapters) | files)
        verdict, findings = verdict_of(chapters), findings_of(chapters)
        return cls(summary, verdict, findings, html, folder, model_path, tables)

    def __getitem__(self, key: str) -> Any:
        return _Named(self.summary)[key]

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The findings that warned or failed, failures first."""
        raised = (finding for finding in self.findings if finding.raised)
        return tuple(sorted(raised, key=lambda finding: finding.status != "failed"))

    @property
    def report(self) -> Place | None:
        return self.folder / "report.html" if self.folder else None

    @property
    def lasting(self) -> bool:
        """Whether the folder is the user's own. The workspace prunes its older ones."""
        return self.folder is not None and not self.folder.is_relative_to(
            workspace.home() / "results"
        )

    @property
    def model_location(self) -> str:
        """The model's folder or, once a later run has taken that over, its MLflow URI."""
        if self.model_path is None:
            raise InputError(f"This {self['flow']} run made no model. Give the result of train.")
        origin = self.model_path / RUN
        if origin.exists() and json.loads(origin.read_bytes())["run_id"] == self["run_id"]:
            return str(self.model_path)
        return self["model_uri"]

    @cached_property
    def model(self) -> Model:
        """The model of this very run, whatever has happened to its folder since."""
        if self.model_path is None:
            raise AttributeError(f"This {self['flow']} run made no model.")
        with preserved():
            return open_model(self.model_location)

    def predict(self, data: Data, **settings: Any) -> pd.DataFrame:
        """One row for each row. As `outfold.predict`, it takes id, threshold, interval, reasons."""
        return self.model.predict(data, **settings)

    def __repr__(self) -> str:
        return "\n".join([*self.verdict, *(f"! {finding.message}" for finding in self.warnings)])

    def _repr_html_(self) -> str:
        from outfold.report.page import notebook_view

        return notebook_view(self.html)
