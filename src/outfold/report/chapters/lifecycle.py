"""Which model is in charge, and why."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.promotion.decision import Decision
from outfold.analysis.promotion.holdout import MIN_NEW
from outfold.analysis.promotion.rule import NonInferiorityTest
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot
from outfold.report.chapters.history import utc_text
from outfold.report.chapters.outcome import score_text
from outfold.report.wording import metric_label, number

_REASONS = {
    "no_champion": "There was no champion",
    "harmful": "The drift is harmful",
    "unknown": "The batch lies beyond the champion's training rows",
    "due": "Retraining is due",
}


def decision_chapter(decision: Decision) -> Chapter:
    comparison, text = decision.comparison, decision_text(decision)
    summary: dict[str, Any] = {
        "name": decision.name,
        "decision": decision.outcome,
        "reason": decision.reason,
        "champion": decision.in_charge,
        "champion_before": decision.champion,
        "challenger": decision.challenger,
        "challenger_run_id": decision.challenger_run,
        "training_rows": decision.training_rows,
        "new_labels": decision.new_labels,
        "comparison": comparison and asdict(comparison),
    }
    facts = {key.replace("_", " "): value for key, value in summary.items() if key != "comparison"}
    shown = [(key, str(value)) for key, value in facts.items() if value is not None]
    blocks: list[Block] = [] if comparison is None else _comparison_blocks(comparison)
    blocks.append(Grid("The decision", pd.DataFrame(shown, columns=["what", "value"])))
    metrics = {key: summary[key] for key in ("training_rows", "new_labels")}
    if comparison is not None:
        metrics |= {
            "champion_score": comparison.champion,
            "challenger_score": comparison.challenger,
            "gain": comparison.gain,
            "gain_low": comparison.low,
            "gain_high": comparison.high,
            "compared_rows": comparison.rows,
        }
    tags: dict[str, Any] = {
        "decision": decision.outcome,
        "champion": decision.in_charge,
        "reason": decision.reason,
    }
    tags["challenger_run_id"] = decision.challenger_run
    return Chapter(
        "models",
        "Which model is in charge?",
        blocks,
        _findings(decision, text),
        verdict=[text, *_claims(decision)],
        summary={"lifecycle": summary},
        metrics={key: value for key, value in metrics.items() if isinstance(value, int | float)},
        tags={f"outfold.{key}": str(value) for key, value in tags.items() if value is not None},
        documents={"decision": summary},
    )


def versions_chapter(fates: Sequence[tuple[int, float, str | None, str | None]]) -> Chapter:
    """Each version's number, when it was made, what was decided of it, and on what evidence."""
    rows = [(number, utc_text(made), fate or "", why or "") for number, made, fate, why in fates]
    table = pd.DataFrame(rows, columns=["version", "trained (UTC)", "decision", "evidence"])
    blocks = [Grid("The versions so far, the latest first", table[::-1])] if rows else []
    return Chapter("models", "Champions and challengers", blocks, tables={"versions": table})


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


def _claims(decision: Decision) -> list[str]:
    """Nobody reads a challenger's own report unless they are told that there is cause to."""
    if decision.outcome != "promoted" or (score := decision.claimed) is None:
        return []
    claim = f"Expect {metric_label(score.metric)} {score_text(score)} of the new champion."
    if decision.warnings:
        claim += (
            f" Its training warned of {listing(decision.warnings)}: see the report in MLflow run "
            f"{decision.challenger_run}."
        )
    return [claim]


def _evidence(comparison: NonInferiorityTest) -> str:
    label, rows = metric_label(comparison.metric), f"{comparison.rows:,} rows"
    if np.isnan(comparison.low):
        return f"The {rows} that were kept back are too few, or too alike, to compare by {label}."
    return (
        f"On {rows} that neither trained on, its {label} is {number(comparison.challenger)} "
        f"against {number(comparison.champion)}: a gain of {number(comparison.gain)} "
        f"(95% interval {number(comparison.low)} to {number(comparison.high)})."
    )


def _findings(decision: Decision, text: str) -> list[Finding]:
    found = [Finding(code, "failed", f"The challenger: {why}") for code, why in decision.gates]
    if decision.outcome == "overtaken":
        found.append(Finding("champion_changed", "failed", text))
    elif decision.outcome == "waiting":
        found.append(Finding("no_new_labels", "warned", text, value=decision.new_labels))
    elif (comparison := decision.comparison) is not None:
        status = "passed" if comparison.wins else "warned"
        found.append(
            Finding("challenger", status, text, value=comparison.low, threshold=comparison.least)  # type: ignore[arg-type]
        )
    if decision.unclear_labels:
        message = (
            f"{decision.unclear_labels:,} rows share their id or were given two different labels, "
            "so they have none."
        )
        found.append(Finding("repeated_id", "warned", message, value=decision.unclear_labels))
    if decision.comparison and not decision.traced:
        message = (
            "The champion's training rows are not on record, so only the batch and late labels "
            "were taken as new to it. If it did train on them, the comparison favours it."
        )
        found.append(Finding("untraced_champion", "warned", message))
    if decision.unresolved == "no_champion":
        found.append(Finding("no_champion", "failed", "No model is in charge."))
    elif decision.unresolved:
        remedy = "Mend the data, or supply labels for rows like the batch's."
        if decision.outcome == "refused":
            remedy = "Mend the data, wait for more labels, or try another window or other models."
        message = (
            f"The verdict on the model in charge, version {decision.in_charge}, is "
            f"{decision.unresolved!r}. {remedy}"
        )
        found.append(Finding(decision.unresolved, "failed", message))
    return found


def _comparison_blocks(comparison: NonInferiorityTest) -> list[Block]:
    if np.isnan(comparison.low):
        return []
    label = metric_label(comparison.metric)
    gain, low, high = np.array([[comparison.gain], [comparison.low], [comparison.high]])
    marks: list[Bars | Line] = [
        Bars(["challenger"], gain, low=low, high=high, dots=True),
        Line(np.full(2, comparison.least), np.arange(2.0), "the least allowed", guide=True),
    ]
    caption = (
        f"Paired over {comparison.units:,} independent units of {comparison.rows:,} rows. To be "
        "promoted, the gain must be above zero and its whole 95% interval right of the line."
    )
    return [Plot("The gain over the champion", f"Gain in {label}", "", marks, caption)]
