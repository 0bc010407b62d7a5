"""The worst case that theory allows a classifier, and the test rows that a precision takes."""

from outfold.analysis.assessment.bounds import MARGINS, ErrorBounds
from outfold.bounds import Bound
from outfold.report.blocks import Block, Chapter, Grid

_TITLE = "Worst-case bounds"


def bounds_chapter(found: ErrorBounds | None) -> Chapter:
    if found is None:
        reason = (
            "No bound on the error rate is given. It would need held-out rows from the same "
            "population as the training rows, which later times or other places are not."
        )
        return Chapter("errors", _TITLE, [reason])
    units = "groups of rows" if found.grouped else "rows"
    pooled, strict = _shown(found.pooled, found), _shown(found.strict, found)
    bounds = [
        ("All folds as one validation set", found.units, *pooled),
        ("One fold, counting every ensemble", found.fold_units, *strict),
    ]
    needed = dict(zip(MARGINS, found.needed, strict=True))
    blocks: list[Block] = [
        f"The out-of-fold error rate is {found.error:.1%}"
        f"{', with each group counting equally' if found.grouped else ''}, without row weights or "
        "a correction for selection bias. The bounds below are not the score. They say how high "
        "the true error rate could be, with 95% confidence, given that "
        f"{found.models_tried:,} models (each candidate at each of its stages) were compared.",
        Grid.of(
            "The validation-set bound",
            ["assuming", units, "error at most", "note"],
            bounds,
            "The first line is the union bound for the best of several fixed models. Folds share "
            "training rows and the ensemble's weights are fitted too, so the second line allows "
            "for both.",
        ),
        Grid.of(
            f"Test {units} needed to estimate the error rate",
            ["95% margin, in percentage points", "at this error rate", "at any error rate"],
            [(f"±{100 * margin:g}", *rows) for margin, rows in needed.items()],
            f"There are {found.units:,} now; duplicates count once.",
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
    note = f"{side} the {found.majority_error:.1%} of the majority class"
    return f"{bound.value:.1%}", note
