"""Target leakage: what each feature explains alone."""

from outfold.analysis.leakage.detection import LeakageResult
from outfold.report.blocks import Bars, Chapter, Plot

MAX_SHOWN = 8  # enough to compare the suspects with the best of the rest


def leakage_chapter(leaks: LeakageResult) -> Chapter:
    names = list(leaks.shares)[:MAX_SHOWN]
    bars = Bars(names, [max(leaks.shares[name], 0.0) for name in names])
    measure = "leave-one-out R² with the target"
    caption = "A bar near 1, far above the rest, is often a consequence of the target: a leak."
    if len(names) < len(leaks.shares):
        caption += f" The strongest {len(names)} of {len(leaks.shares):,} features are shown."
    plot = Plot("What each feature explains alone", measure, "", [bars], caption)
    scores = {"with": leaks.score_with, "without": leaks.score_without}
    metrics = {f"quick_{key}_suspects": score for key, score in scores.items() if score is not None}
    blocks = [plot] if names else []
    return Chapter("data", "Target leakage", blocks, leaks.findings, metrics=metrics)
