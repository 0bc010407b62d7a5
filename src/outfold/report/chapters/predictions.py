"""Whether a batch's predictions were published, and where."""

from collections.abc import Sequence

from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.data.notes import counted
from outfold.report.blocks import Chapter


def predictions_chapter(
    place: str, rows: int, noticed: Sequence[Finding], failed: Sequence[str], model_run: str | None
) -> Chapter:
    text = f"{counted(rows, 'prediction')} written to {place}."
    if failed:
        text = (
            f"No predictions were written, because the batch failed on {listing(failed)}. "
            f"If {place} exists, it is from an earlier run."
        )
    summary = {"published": not failed, "path": None if failed else place}
    return Chapter(
        "data",
        "Predictions",
        [text],
        noticed,
        verdict=[text],
        summary={"predictions": summary | {"model_run_id": model_run}},
        metrics={"predictions": 0 if failed else rows},
        tags={"outfold.predictions": "withheld" if failed else "published"},
    )
