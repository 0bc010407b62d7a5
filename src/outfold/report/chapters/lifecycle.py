"""Which model is in charge, and why."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.relative_loss import score_text
from outfold.analysis.promotion.decision import Decision, decision_findings, decision_text
from outfold.analysis.promotion.rule import NonInferiorityTest
from outfold.core.answer import Answer, answer_from
from outfold.core.errors import listing
from outfold.core.findings import CATALOGUE
from outfold.core.rounding import metric_label
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot
from outfold.report.chapters.batch_answers import method_of, scope_of
from outfold.report.chapters.history import utc_text

_QUESTION = "Can the champion be used?"
_UNRESOLVED = {
    "harmful": "The drift harms its score, and no model that copes has taken over.",
    "unknown": "Harm to its score is not ruled out.",
    "no_champion": "No version has become the champion.",
}


def lifecycle_answer(
    decision: Decision, monitored: Sequence[Chapter], data: str, gates: Collection[str]
) -> Chapter:
    """Of the champion as the run leaves it. `monitored` is about the one that it began with."""
    verdicts = (each.summary["drift"] for each in monitored if "drift" in each.summary)
    drift: dict[str, Any] = next(verdicts, {})
    version = f"version {decision.in_charge} of {decision.name!r}"
    basis = f"The champion is {version}; the" if decision.in_charge else "The"
    basis += f" new data is {data!r}."
    if decision.outcome != "promoted":
        basis = f"{basis} {method_of(drift)}".strip()
    if decision.comparison:
        basis += " The challenger met the champion in a paired test on held-out rows."
    if decision.unresolved:
        answer = Answer(_QUESTION, "no", _UNRESOLVED[decision.unresolved], basis)
    elif decision.outcome == "promoted":
        doubts = "; ".join(filter(None, (CATALOGUE[code].caveat for code in decision.warnings)))
        reason = "It beat the last champion." if decision.comparison else "It is the first."
        reason += f" But {doubts}." if doubts else " Its training passed the gates."
        answer = Answer(_QUESTION, "with care" if doubts else "yes", reason, basis)
    elif decision.outcome == "overtaken":
        reason = "Someone replaced it during this run, and the new one was not checked."
        answer = Answer(_QUESTION, "with care", reason, f"The new data is {data!r}.")
    else:
        findings = (finding for chapter in monitored for finding in chapter.findings)
        scope = scope_of(drift) if drift else "There was nothing new to judge it by."
        answer = answer_from(findings, scope, basis, gates, _QUESTION)
    return Chapter("models", "Answer", answer=answer)


def decision_chapter(decision: Decision) -> Chapter:
    comparison = decision.comparison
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
    facts = (item for item in summary.items() if item[0] != "comparison" and item[1] is not None)
    shown = [(key.replace("_", " "), str(value)) for key, value in facts]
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
    tags = {key: summary[key] for key in ("decision", "champion", "reason", "challenger_run_id")}
    return Chapter(
        "models",
        "Which model is in charge?",
        blocks,
        decision_findings(decision),
        verdict=[decision_text(decision), *_claims(decision)],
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


def _claims(decision: Decision) -> list[str]:
    """Nobody reads a challenger's own report unless they are told that there is cause to."""
    if decision.outcome != "promoted" or (score := decision.claimed) is None:
        return []
    claim = f"Expect {metric_label(score.metric)} {score_text(score)} of the new champion, by "
    claim += "cross-validation."
    if decision.warnings:
        claim += (
            f" Its training warned of {listing(decision.warnings)}: see the report in MLflow run "
            f"{decision.challenger_run}."
        )
    return [claim]


def _comparison_blocks(comparison: NonInferiorityTest) -> list[Block]:
    if np.isnan(comparison.low):
        return []
    label = metric_label(comparison.metric)
    gain, low, high = np.array([[comparison.gain], [comparison.low], [comparison.high]])
    marks: list[Bars | Line] = [
        Bars(["challenger"], gain, low=low, high=high, dots=True),
        Line(np.full(2, comparison.least), np.arange(2.0), "non-inferiority bound", guide=True),
    ]
    caption = (
        f"A paired jackknife over {comparison.units:,} independent units, which hold "
        f"{comparison.rows:,} rows. To be "
        "promoted, the gain must be above zero and its whole 95% interval right of the line."
    )
    return [Plot("The gain over the champion", f"Gain in {label}", "", marks, caption)]
