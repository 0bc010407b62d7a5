"""The worst case that theory allows a classifier, and the test rows that a precision takes."""

from outfold.analysis.assessment.bounds import MARGINS, ErrorBounds
from outfold.bounds import Bound
from outfold.report.blocks import Block, Chapter, Grid

_TITLE = "Worst-case bounds"


def bounds_chapter(found: ErrorBounds | None) -> Chapter:
    if found is None:
        reason = (
            "No bound is given. The theory is for classes, and needs held-out rows that come from "
            "the same population as the training rows, which later times or other places do not."
        )
        return Chapter("errors", _TITLE, [reason])
    units = "groups of rows" if found.grouped else "rows"
    pooled, strict = _shown(found.pooled, found), _shown(found.strict, found)
    bounds = [
        ("All folds as one validation set", found.units, *pooled),
        ("One fold's worth, every blend counted", found.fold_units, *strict),
    ]
    needed = dict(zip(MARGINS, found.needed, strict=True))
    blocks: list[Block] = [
        f"The model names the wrong class for {found.error:.1%} of the held-out rows"
        f"{', with each group counting equally' if found.grouped else ''}. The bounds below are "
        "not the score. They say how bad the true error rate could be, with 95% confidence, "
        f"given that {found.models_tried:,} models were compared on those rows.",
        Grid.of(
            "The validation-set bound",
            ["reading", units, "error at most", "note"],
            bounds,
            "The first line is the textbook bound for the best of several fixed models. Folds "
            "share training rows and blending weights are fitted too, so the second line allows "
            "for both.",
        ),
        Grid.of(
            f"Test {units} needed to know the error rate",
            ["to within", "at this error rate", "at any error rate"],
            [(f"±{margin:.1%}", *rows) for margin, rows in needed.items()],
            f"With 95% confidence. There are {found.units:,} now.",
        ),
    ]
    summary = {
        "error": found.error,
        "models": found.models_tried,
        "rows": found.units,
        "validation_bound": found.pooled.value,
        "vacuous": found.pooled.vacuous,
        "strict_bound": found.strict.value,
        "rows_for_precision": {str(margin): rows for margin, (rows, _) in needed.items()},
    }
    return Chapter("errors", _TITLE, blocks, summary={"bounds": summary})


def _shown(bound: Bound, found: ErrorBounds) -> tuple[str, str]:
    if bound.vacuous:
        return "100%", "vacuous: it rules nothing out"
    side = "above" if bound.value >= found.majority_error else "below"
    note = f"{side} the {found.majority_error:.1%} of naming the commonest class"
    return f"{bound.value:.1%}", note
