"""Whether a model can still be trusted on a batch."""

from collections.abc import Sequence

from outfold.analysis.monitoring.verdict import Monitoring
from outfold.analysis.production.watching import Keys
from outfold.core.errors import listing
from outfold.core.findings import Finding, Status
from outfold.core.problem import Target
from outfold.report.blocks import Block, Chapter
from outfold.report.chapters.changes import (
    change_blocks,
    change_findings,
    change_metrics,
    change_table,
)
from outfold.report.chapters.outcome import (
    outcome_chapter,
    score_metrics,
    score_plot,
    score_text,
)
from outfold.report.wording import metric_label, number, percent

_TITLE = "Can the model be trusted on this batch?"
# An estimate whose standard error is over this share of the training loss.
_VAGUE = 0.5
_BLIND_SPOT = (
    "Without labels, this cannot see a change in how the target follows from the features."
)


def monitoring_chapters(monitoring: Monitoring, target: Target) -> list[Chapter]:
    comparison, estimate, outcome = monitoring.comparison, monitoring.estimate, monitoring.outcome
    scores = {"in training": monitoring.training, "expected here": estimate.score}
    drift = {
        "verdict": monitoring.verdict,
        "columns": comparison.drifted,
        "expected_score": estimate.score,
    }
    if outcome is not None:
        scores["realised here"] = drift["realised_score"] = outcome.realised
    blocks: list[Block] = [
        f"The estimate weights {len(estimate.weights):,} held-out rows to match the batch, "
        f"after which they count as {estimate.effective_rows:,.0f}.",
        score_plot(scores),
    ]
    if monitoring.same_period:
        blocks.append(
            "This batch is from the training period, so it is held to the score of the model for "
            "that period. Any rows from outside it were not judged."
        )
    if estimate.added_loss >= 0.01:
        blocks.append(
            f"New gaps, unknown levels or stray values move the predictions enough to add about "
            f"{percent(estimate.added_loss)} to the loss. The estimate includes that."
        )
    text = _verdict_text(monitoring)
    trusted = monitoring.verdict in ("none", "harmless")
    chapters = [
        Chapter(
            "drift",
            _TITLE,
            blocks,
            [
                Finding(
                    "drift" if trusted else monitoring.verdict,
                    "passed" if trusted else "warned",
                    text,
                    tuple(monitoring.beyond) or comparison.drifted,
                    value=estimate.rise if outcome is None else outcome.rise,
                    threshold=monitoring.tolerance,
                )
            ],
            verdict=[text] * trusted + [_BLIND_SPOT] * (outcome is None),
            summary={"drift": drift},
            metrics=score_metrics("expected", estimate.score)
            | {"expected_rise": estimate.rise, "training_score": monitoring.training.value},
            tags={"outfold.drift": monitoring.verdict},
        ),
        Chapter(
            "drift",
            "What changed",
            change_blocks(comparison, monitoring.importance),
            [*change_findings(comparison), *_masked(comparison.masked)],
            metrics=change_metrics(comparison),
            tables={"drift": change_table(comparison, monitoring.importance)},
        ),
    ]
    return chapters if outcome is None else [*chapters, outcome_chapter(outcome, target)]


def keys_chapter(keys: Keys | None) -> list[Chapter]:
    if keys is None or not keys.repeated:
        return []
    message = (
        f"{keys.repeated:,} rows share their {keys.column!r} with another, so no late label can "
        "be joined to them."
    )
    # A column that always repeats is one to copy to the predictions, and no fault.
    status: Status = "warned" if keys.ids.any() else "not_run"
    finding = Finding("repeated_id", status, message, (keys.column,), value=keys.repeated)
    return [Chapter("data", "Identifiers", findings=[finding])]


def unscorable_chapter(absent: Sequence[str]) -> Chapter:
    message = (
        f"Unknown: the model cannot score this batch without {listing(absent)}. Add what is "
        "missing, or train a model without it."
    )
    return Chapter(
        "drift",
        _TITLE,
        findings=[Finding("unknown", "warned", message, tuple(absent))],
        summary={"drift": {"verdict": "unknown", "columns": absent, "expected_score": None}},
        tags={"outfold.drift": "unknown"},
    )


def _masked(names: tuple[str, ...]) -> list[Finding]:
    message = (
        f"The difference in {listing(names)} is large, but it is no alarm: rows that come in "
        "groups or follow time can differ that much by chance. Labels will show whether it matters."
    )
    return [Finding("dependent_rows", "warned", message, names)] if names else []


def _verdict_text(monitoring: Monitoring) -> str:
    estimate, outcome = monitoring.estimate, monitoring.outcome
    label = metric_label(estimate.score.metric)
    against = f"against {number(monitoring.training.value)} in training"
    score = f"Expect {label} {score_text(estimate.score)}, {against}."
    if estimate.error > _VAGUE:
        score += " Too few training rows are like these for that to say much."
    if outcome is not None:
        score = (
            f"The labels give {label} {score_text(outcome.realised)}, "
            f"{against} and {number(outcome.expected.value)} expected."
        )
    drifted = monitoring.comparison.drifted
    moved = f" in {listing(drifted, 4)}" if drifted else ""
    match monitoring.verdict:
        case "none":
            return f"No drift beyond chance. {score}"
        case "harmless":
            return f"Harmless drift{moved}. {score}"
        case "harmful":
            return (
                f"Harmful drift{moved}. {score} Mend the data, or train again on rows like these."
            )
    if monitoring.beyond:
        name, share = max(monitoring.beyond.items(), key=lambda item: item[1])
        where = f"{percent(share)} of the batch lies beyond the training rows in {name!r}"
    else:
        where = f"{percent(estimate.unmatched)} of the batch is unlike nearly all training rows"
    if outcome is not None:
        return (
            f"Unknown: {where}, and its {outcome.rows:,} labels do not rule out harm. {score} "
            "Check the data, or train again on rows like these."
        )
    return (
        f"Unknown: {where}, so the expected score ({number(estimate.score.value)}) may be far off. "
        "Check the data, or get labels for some of these rows."
    )
