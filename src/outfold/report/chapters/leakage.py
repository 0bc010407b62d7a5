"""Target leakage: what each feature explains alone."""

import numpy as np

from outfold.analysis.leakage.detection import LeakageResult
from outfold.report.blocks import Bars, Chapter, Plot

MAX_SHOWN = 8  # enough to compare the suspects with the best of the rest


def leakage_chapter(leaks: LeakageResult) -> Chapter:
    names = list(leaks.shares)[:MAX_SHOWN]
    plot = Plot(
        "What each feature explains alone",
        "share of the target's variance, on held-out rows",
        "",
        [Bars(names, np.array([max(leaks.shares[name], 0.0) for name in names]))],
        "A bar near 1 that stands far above the rest is often a consequence of the target.",
    )
    scores = {
        "quick_with_suspects": leaks.score_with,
        "quick_without_suspects": leaks.score_without,
    }
    return Chapter(
        "data",
        "Leaks",
        [plot] if names else [],
        leaks.findings,
        metrics={name: score for name, score in scores.items() if score is not None},
    )
