"""Which model is in charge, and why."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.monitoring.relative_loss import score_text
from outfold.analysis.promotion.decision import Decision, decision_findings, decision_text
from outfold.analysis.promotion.rule import NonInferiorityTest
from outfold.core.errors import listing
from outfold.core.rounding import metric_label
from outfold.report.blocks import Bars, Block, Chapter, Grid, Line, Plot
from outfold.report.chapters.history import utc_text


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
    claim = f"Expect {metric_label(score.metric)} {score_text(score)} of the new champion."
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
        Line(np.full(2, comparison.least), np.arange(2.0), "the least allowed", guide=True),
    ]
    caption = (
        f"Paired over {comparison.units:,} independent units of {comparison.rows:,} rows. To be "
        "promoted, the gain must be above zero and its whole 95% interval right of the line."
    )
    return [Plot("The gain over the champion", f"Gain in {label}", "", marks, caption)]
