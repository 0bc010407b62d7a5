"""The decision of one run of a life cycle: whether to retrain, and which model is the champion."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from outfold.analysis.promotion.holdout import MIN_NEW
from outfold.analysis.promotion.rule import NonInferiorityTest
from outfold.core.errors import listing
from outfold.core.findings import Finding, Status
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number

Outcome = Literal[
    "skipped",  # these inputs were handled before
    "kept",  # no reason to retrain
    "blocked",  # the batch failed a gate, so nothing may be learnt from it
    "waiting",  # a reason to retrain, but too few new labels
    "disqualified",  # the challenger failed a gate
    "refused",  # it did not beat the champion
    "overtaken",  # it did, but someone changed the champion meanwhile
    "promoted",
]
# Why a challenger is wanted.
Reason = Literal["no_champion", "harmful", "unknown", "due"]
_REASONS = {
    "no_champion": "There was no champion",
    "harmful": "The drift is harmful",
    "unknown": "Harm to the champion is not ruled out",
    "due": "Retraining is due",
}


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    name: str
    # The versions. `champion` is the one in charge when the run began.
    champion: int | None
    reason: Reason | None = None
    challenger: int | None = None
    challenger_run: str | None = None
    # The challenger's failed gates, each with what was found.
    gates: tuple[tuple[str, str], ...] = ()
    # What its training run claimed of it, and the codes of that run's warnings.
    claimed: Score | None = None
    warnings: tuple[str, ...] = ()
    comparison: NonInferiorityTest | None = None
    training_rows: int | None = None
    new_labels: int | None = None
    # A promoted challenger's own verdict on the batch, if it had few of its labels to learn from.
    verdict_after: str | None = None
    # Whether the champion's training rows are on record.
    traced: bool = True
    # Rows whose delayed label could not be told.
    unclear_labels: int = 0

    @property
    def in_charge(self) -> int | None:
        return self.challenger if self.outcome == "promoted" else self.champion

    @property
    def unresolved(self) -> str | None:
        """Why the model now in charge, if there is one, cannot be trusted on the batch."""
        verdict = self.verdict_after if self.outcome == "promoted" else self.reason
        return verdict if verdict in ("no_champion", "harmful", "unknown") else None


def retraining_reason(findings: Iterable[Finding], has_champion: bool, due: bool) -> Reason | None:
    raised = {finding.code for finding in findings if finding.raised}
    if not has_champion:
        return "no_champion"
    if raised & {"harmful", "unknown"}:
        return "harmful" if "harmful" in raised else "unknown"
    return "due" if due else None


def decision_text(decision: Decision) -> str:
    why, new = _REASONS.get(str(decision.reason)), f"version {decision.challenger}"
    stays = f"Version {decision.champion} of {decision.name!r} stays the champion."
    if decision.champion is None:
        stays = f"{decision.name!r} still has no champion."
    evidence = f" {_evidence(decision.comparison)}" if decision.comparison else ""
    match decision.outcome:
        case "skipped":
            return f"This batch and these labels were handled before. {stays}"
        case "kept":
            return f"There is no reason to retrain. {stays}"
        case "blocked":
            return f"The batch failed a gate, so no model was trained on it. {stays}"
        case "waiting":
            return (
                f"{why}, but {decision.new_labels:,} rows have new labels, and retraining needs "
                f"{MIN_NEW} different ones in the window. {stays}"
            )
        case "disqualified":
            return f"{why}, but the challenger failed on {listing(dict(decision.gates))}. {stays}"
        case "refused":
            return f"{why}, but {new} was not shown to be better.{evidence} {stays}"
        case "overtaken":
            return f"Someone changed the champion during this run, so {new} was not promoted."
    return f"{why}, and {new} is now the champion of {decision.name!r}.{evidence}"


def _evidence(comparison: NonInferiorityTest) -> str:
    label, rows = metric_label(comparison.metric), f"{comparison.rows:,} rows"
    if np.isnan(comparison.low):
        return f"The {rows} that were kept back are too few, or too alike, to compare by {label}."
    return (
        f"On {rows} that neither trained on, its {label} is {number(comparison.challenger)} "
        f"against {number(comparison.champion)}: a gain of {number(comparison.gain)} "
        f"(95% interval {number(comparison.low)} to {number(comparison.high)})."
    )


def decision_findings(decision: Decision) -> list[Finding]:
    text = decision_text(decision)
    found = [Finding(code, "failed", f"The challenger: {why}") for code, why in decision.gates]
    if decision.outcome == "overtaken":
        found.append(Finding("champion_changed", "failed", text))
    elif decision.outcome == "waiting":
        found.append(Finding("no_new_labels", "warned", text, value=decision.new_labels))
    elif (comparison := decision.comparison) is not None:
        status: Status = "passed" if comparison.wins else "warned"
        found.append(Finding("challenger", status, text, (), (), comparison.low, comparison.least))
    if decision.unclear_labels:
        message = (
            f"{decision.unclear_labels:,} rows share their id or were given two different labels, "
            "so they have none."
        )
        found.append(Finding("repeated_id", "warned", message, value=decision.unclear_labels))
    if decision.comparison and not decision.traced:
        message = (
            "The champion's training rows are not on record, so only the batch and delayed labels "
            "were taken as new to it. If it did train on them, the comparison favours it."
        )
        found.append(Finding("untraced_champion", "warned", message))
    if decision.unresolved == "no_champion":
        found.append(Finding("no_champion", "failed", "No model is in charge."))
    elif decision.unresolved:
        remedy = "Mend the data, or supply labels for rows like the batch's."
        if decision.outcome == "refused":
            remedy = "Mend the data, wait for more labels, or try another window or other models."
        elif decision.outcome == "disqualified":
            remedy = "Mend what the challenger failed on, or try another window or other models."
        message = (
            f"The verdict on the model in charge, version {decision.in_charge}, is "
            f"{decision.unresolved!r}. {remedy}"
        )
        found.append(Finding(decision.unresolved, "failed", message))
    return found
