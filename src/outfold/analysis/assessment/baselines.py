"""Findings on the delivered model against its baselines, and on candidates that were skipped."""

from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.bias_correction import CorrectedScores
from outfold.learn.training import ModelSelection, SearchResult

# A random search always has candidates left, so the budget warns only with fewer results than this.
_MIN_COMPARED = 4


def signal_finding(corrected: CorrectedScores) -> Finding:
    if corrected.over_baseline.significant:
        return Finding("no_signal", "passed", "The model beats ignoring every feature.")
    message = (
        "Nothing beats chance: on held-out rows the model is not reliably better than ignoring "
        "every feature. It was drawn toward the base rate and will not be registered. Add rows, "
        "or features that bear on the target."
    )
    return Finding("no_signal", "warned", message)


def simple_model_finding(corrected: CorrectedScores) -> Finding:
    if corrected.simple is None:
        return Finding("simple_model", "not_run", "No simple model was among the candidates.")
    name = corrected.simple.name
    if corrected.simple.gain.significant:
        message = f"The model beats the best simple one, {name}, in a paired test."
    else:
        message = (
            f"A simple model, {name}, is as good as far as a paired test can tell. To deliver one "
            f"that can be read, pass --models {name.partition('+')[0].partition(':')[0]}."
        )
    return Finding("simple_model", "passed", message, value=float(corrected.simple.score))


def simple_model_suffices(found: SearchResult, corrected: CorrectedScores) -> bool:
    """Whether there is a signal, and a real search found nothing better than a simple model."""
    searched = len(found.out_of_fold.results) >= _MIN_COMPARED
    matched = corrected.simple is not None and not corrected.simple.gain.significant
    return corrected.over_baseline.significant and matched and searched


def stored_rows_findings(found: SearchResult, combination: ModelSelection) -> list[Finding]:
    members = zip(found.out_of_fold.results, combination.blend.weights, strict=True)
    used = [result.candidate for result, weight in members if weight]
    names = list(dict.fromkeys(each.family for each in used if FAMILIES[each.family].holds_rows))
    names += [each.name for each in used if each.holds_rows]
    message = (
        f"The model folder holds training rows and their targets, because {listing(names)} cannot "
        "predict without them. Share it only with those who may see the data, or leave that "
        "family out of --models and do not pass --store-rows."
    )
    return [Finding("holds_rows", "warned", message)] if names else []


def search_findings(found: SearchResult) -> list[Finding]:
    findings = []
    for each in (each for each in found.skipped if each.reason == "failed"):
        text = f"{each.candidate} was left out: {each.detail}. The other candidates were compared."
        findings.append(Finding("candidate_failed", "warned", text))
    if late := [each.candidate for each in found.skipped if each.reason == "out of time"]:
        text = (
            f"The budget ended before {listing(late)} had every fold, so they were not "
            "compared. A larger budget may buy a better model."
        )
        too_few = len(found.out_of_fold.results) < _MIN_COMPARED
        findings.append(Finding("budget", "warned" if too_few else "passed", text))
    return findings
