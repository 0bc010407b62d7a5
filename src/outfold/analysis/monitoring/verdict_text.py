"""The sentences of a verdict: what was found, and what to do or what would settle it."""

from collections.abc import Sequence
from typing import Literal

from outfold.analysis.monitoring.concept_drift import LabelTests
from outfold.analysis.monitoring.realised_loss import MIN_LABELS
from outfold.analysis.monitoring.relative_loss import score_text
from outfold.core.errors import listing
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number
from outfold.data.notes import counted

Verdict = Literal["none", "harmless", "harmful", "unknown"]


def verdict_text(verdict: Verdict, evidence: str, drifted: Sequence[str] = ()) -> str:
    moved = f" in {listing(drifted, 4)}" if drifted else ""
    match verdict:
        case "none":
            return f"No drift beyond chance. {evidence}"
        case "harmless":
            return f"Harmless drift{moved}. {evidence}"
        case "harmful":
            return f"Harmful drift{moved}. {evidence} Mend the data, or train again on recent rows."
    return f"Harm is not ruled out. {evidence}"


def estimate_text(
    verdict: Verdict, expected: Score | None, claimed: Score, beyond: str, aged: bool = False
) -> str:
    """`beyond` says how the batch lies outside the training rows: if `aged`, by time alone."""
    label = metric_label(claimed.metric)
    text = f"Without labels, the {label} of these rows is too uncertain to estimate."
    if beyond:
        text = f"{beyond}, so they cannot speak for its {label}."
    elif expected is not None:
        text = f"Expect {label} {score_text(expected)}, against {_claim(claimed)}."
    if verdict == "unknown" and aged:
        text += (
            " That comes with time alone. Labels for this batch or a recent one would settle it, "
            "for the next batches too. To go on without them, leave unknown out of --fail-on."
        )
    elif verdict == "unknown":
        text += " Check the data. Labels for at least half of these rows would settle it."
    return text


def labels_text(verdict: Verdict, tests: LabelTests, claimed: Score, source: str) -> str:
    """`source` says where the labels came from."""
    loss = tests.loss
    basis = "chance allows" if loss.periods is None else "the backtest allows"
    claim = _claim(claimed)
    if loss.claimed != claimed.value:
        claim = f"{number(loss.claimed)} claimed for such rows"
    text = (
        f"On {counted(tests.rows, 'label')} from {source}, the {metric_label(claimed.metric)} is "
        f"{number(loss.score.value)}, against {claim}."
    )
    if pooled := loss.pooled:
        return (
            f"{text} Over the latest {pooled.batches} labelled batches it is "
            f"{number(pooled.score)}, where harm begins at {number(pooled.limit)}."
        )
    if loss.outcome == "harmful":
        return f"{text} For such a batch, harm begins at {number(loss.harmful_limit)}."
    if loss.outcome == "unclear":
        text += (
            f" That is past the {number(loss.usual_limit)} that {basis} as usual, but short of "
            f"the {number(loss.harmful_limit)} that would show harm by itself."
        )
        settle = " Labels for the next batches would settle it, as they are pooled with these."
        return text + settle * (verdict == "unknown")
    if verdict in ("harmful", "unknown"):
        return (
            f"{text} They are too few to overrule the verdict without labels. Labels for at least "
            f"half of the batch, and no fewer than {MIN_LABELS}, would settle it."
        )
    if tests.rise > 0:
        text += f" For such a batch, {basis} {number(loss.usual_limit)}."
    return text


def _claim(score: Score) -> str:
    return f"{number(score.value)} in cross-validation"
