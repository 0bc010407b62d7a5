"""Target leakage: what each feature explains alone."""

from outfold.analysis.leakage.detection import LeakageResult
from outfold.report.blocks import Bars, Chapter, Plot

MAX_SHOWN = 8  # enough to compare the suspects with the best of the rest


def leakage_chapter(leaks: LeakageResult) -> Chapter:
    names = list(leaks.shares)[:MAX_SHOWN]
    bars = Bars(names, [max(leaks.shares[name], 0.0) for name in names])
    measure = "share of the target's variance, on held-out rows"
    caption = "A bar near 1 that stands far above the rest is often a consequence of the target."
    plot = Plot("What each feature explains alone", measure, "", [bars], caption)
    scores = {"with": leaks.score_with, "without": leaks.score_without}
    metrics = {f"quick_{key}_suspects": score for key, score in scores.items() if score is not None}
    return Chapter("data", "Leaks", [plot] if names else [], leaks.findings, metrics=metrics)
