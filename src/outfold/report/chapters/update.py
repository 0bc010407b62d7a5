"""What a model scored on a batch before it learnt from it."""

from outfold.core.errors import listing
from outfold.core.metrics import Score
from outfold.core.rounding import metric_label, number
from outfold.learn.incremental import Update
from outfold.report.blocks import Chapter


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
        f"{number(update.score)} on it. Training claimed {number(trained.value)}."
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
