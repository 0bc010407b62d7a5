"""The result of all the diagnostics of a table, and its findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from outfold.analysis.diagnostics.flagged_rows import FlaggedRow
from outfold.analysis.diagnostics.glm import GlmSummary
from outfold.analysis.diagnostics.label_errors import LabelErrors
from outfold.analysis.diagnostics.missingness import Missingness
from outfold.analysis.diagnostics.outliers import Outliers, leverage_finding
from outfold.core.arrays import Ints
from outfold.core.findings import Finding
from outfold.data.notes import counted


@dataclass(frozen=True)
class Diagnosis:
    # The user's numbers of the rows that were searched. A large table has more in total.
    rows: Ints
    total_rows: int
    label_errors: LabelErrors | None
    # The checks that could not run.
    skipped: list[Finding]
    missing: Missingness | None = None
    outliers: Outliers | None = None
    # One, or with `pairwise`, one for each pair of classes.
    glms: tuple[GlmSummary, ...] = ()
    pairwise: bool = False
    # True for `diagnose`. In `train`, `irrelevant` has the codes that do not concern the model.
    thorough: bool = False
    irrelevant: dict[str, str] = field(default_factory=dict)

    @property
    def flagged(self) -> dict[str, tuple[FlaggedRow, ...]]:
        """The flagged rows by the code of their finding, the most serious first."""
        influential = {flag.row: flag for glm in self.glms for flag in glm.influential.flags}
        leverage = self.outliers.good_leverage if self.outliers else ()
        return {
            "outlier": self.outliers.flags if self.outliers else (),
            "harmless_leverage": tuple(flag for flag in leverage if flag.row not in influential),
            "influential": tuple(sorted(influential.values(), key=lambda flag: -flag.score)),
            "mislabel": self.label_errors.flags if self.label_errors else (),
        }

    @property
    def counts(self) -> dict[str, int]:
        """How many rows each of those findings is about. `flagged` may list fewer."""
        counts = {code: len(flags) for code, flags in self.flagged.items()}
        if self.outliers:
            counts["outlier"] = self.outliers.count
            influential = [flag.row for flag in self.flagged["influential"]]
            further = set(self.rows[self.outliers.unlisted_leverage]).difference(influential)
            counts["harmless_leverage"] += len(further)
        return counts | ({"mislabel": self.label_errors.count} if self.label_errors else {})

    @property
    def missing_findings(self) -> list[Finding]:
        return self._downgraded(self.missing.findings if self.missing else ())

    @property
    def row_findings(self) -> list[Finding]:
        findings = list(self.skipped)
        if self.outliers:
            findings.append(self.outliers.finding(len(self.rows), self.total_rows))
        if harmless := self.flagged["harmless_leverage"]:
            findings.append(leverage_finding(harmless, self.counts["harmless_leverage"]))
        if self.label_errors:
            findings.append(self.label_errors.finding)
        return self._downgraded(findings)

    @property
    def glm_findings(self) -> list[Finding]:
        """One for each code. With several GLMs: the first warning, and the rows of them all."""
        merged: dict[str, Finding] = {}
        for glm in self.glms:
            for finding in glm.findings:
                if self.pairwise and (finding.raised or finding.note):
                    finding = replace(finding, message=f"For {glm.subject}: {finding.message}")
                known = merged.setdefault(finding.code, finding)
                if finding.raised:
                    rows = tuple(dict.fromkeys(known.rows + finding.rows))
                    merged[finding.code] = replace(known if known.raised else finding, rows=rows)
                elif finding.note and not (known.raised or known.note):
                    merged[finding.code] = finding
        if len(self.glms) > 1 and (found := merged["influential"]).raised:
            total = f" Over all {len(self.glms)} GLMs: {counted(len(found.rows), 'row')}."
            merged["influential"] = replace(found, message=found.message + total)
        return self._downgraded(merged.values())

    def _downgraded(self, findings: Iterable[Finding]) -> list[Finding]:
        return [
            replace(
                each,
                status="passed",
                note=True,
                message=f"{each.message} This is no warning, as {self.irrelevant[each.code]}.",
            )
            if each.raised and each.code in self.irrelevant
            else each
            for each in findings
        ]
