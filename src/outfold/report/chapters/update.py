"""What a model scored on a batch before it learnt from it."""

from collections.abc import Collection, Sequence

from outfold.core.answer import Answer, answer_from
from outfold.core.errors import listing
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number
from outfold.learn.incremental import Update
from outfold.report.blocks import Chapter

_QUESTION = "Can the updated model be used?"


def update_answer(
    chapters: Sequence[Chapter], model: str, batch: str, gates: Collection[str]
) -> Chapter:
    """Never a plain yes, since no held-out row has scored the new model."""
    findings = [finding for chapter in chapters for finding in chapter.findings]
    basis = (
        f"The model was {model}. It was scored on {batch!r}, and then learnt from it "
        "(incremental learning, with prequential evaluation)."
    )
    answer = answer_from(findings, "", basis, gates, _QUESTION)
    if answer.reply != "no":
        reason = (
            "It has not been scored since it learnt, and its intervals are those of the first "
            "training. Monitor it on the next labelled batch."
        )
        answer = Answer(_QUESTION, "with care", reason, basis)
    return Chapter("models", "Answer", answer=answer)


def update_chapter(update: Update, trained: Score) -> Chapter:
    learnt, rows_before = update.rows, update.ensemble.rows - update.rows
    blocks = [
        f"{learnt:,} labelled rows joined the {rows_before:,} already learnt, each counting the "
        f"same. They were learnt by {listing(update.updated)}.",
        "The imputation, encoding, weights, intervals and drift reference are still those of the "
        "first training. Train again once the batches outnumber its rows.",
    ]
    if update.unchanged:
        blocks.append(
            f"{listing(update.unchanged)} cannot learn a batch at a time, and stay as they were."
        )
    verdict = (
        f"Before it learnt from this batch, the model scored {metric_label(trained.metric)} "
        f"{number(update.score)} on it, against {number(trained.value)} in cross-validation."
    )
    summary = {
        "metric": trained.metric,
        "value": update.score,
        "rows": learnt,
        "updated": update.updated,
        "unchanged": update.unchanged,
    }
    return Chapter(
        "models",
        "Update",
        blocks,
        verdict=[verdict],
        summary={"update": summary},
        metrics={"score": update.score},
    )
