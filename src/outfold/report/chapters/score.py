"""The score, the candidates behind it, and what selection chose."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from outfold.analysis.assessment.baselines import (
    search_findings,
    signal_finding,
    simple_model_finding,
    stored_rows_findings,
)
from outfold.analysis.assessment.leaderboard import SelectionPath, leaderboard, selection_of
from outfold.core.findings import Finding
from outfold.learn.search.decision_threshold import threshold_of
from outfold.learn.training import ModelSelection, SearchResult
from outfold.report.blocks import Bars, Chapter, Grid, Line, Plot
from outfold.report.wording import metric_label, number

_MAX_BARS = 15


def score_chapters(
    found: SearchResult, combination: ModelSelection, recheck: Finding | None = None
) -> list[Chapter]:
    selection = selection_of(found.out_of_fold)
    return [
        _score_chapter(found, combination, recheck),
        _candidates_chapter(found, combination),
        *([_selection_chapter(selection, found.out_of_fold.metric.name)] if selection else []),
    ]


def _score_chapter(
    found: SearchResult, combination: ModelSelection, recheck: Finding | None
) -> Chapter:
    corrected, target = combination.corrected, found.problem.target
    score = corrected.scores[found.out_of_fold.metric.name]
    direction = "higher" if found.out_of_fold.metric.higher_is_better else "lower"
    verdict = [
        f"Expect {metric_label(score.metric)} {number(score.value)} on new rows (95% interval "
        f"{number(score.low)} to {number(score.high)}; {direction} is better). Ignoring every "
        f"feature gives {number(score.baseline)}."
    ]
    simple = simple_model_finding(corrected)
    if (
        corrected.over_baseline.significant
        and corrected.simple
        and not corrected.simple.gain.significant
        and len(found.out_of_fold.results) > 3
    ):
        verdict.append(f"A simple model, {corrected.simple.name}, does about as well.")
    blocks: list = [
        Grid(
            "Scores on held-out rows",
            pd.DataFrame(
                [
                    (metric_label(s.metric), s.value, s.low, s.high, s.baseline)
                    for s in corrected.scores.values()
                ],
                columns=["Metric", "Score", "95% from", "95% to", "With no features"],
            ),
            "Corrected for every choice made on the folds: candidates, their stopping points and "
            f"weights, and any threshold. Uncorrected, the {metric_label(score.metric)} would read "
            f"{number(corrected.uncorrected)}. {len(found.out_of_fold.scored):,} rows were scored.",
        )
    ]
    summary: dict = {
        "task": target.task,
        "score": asdict(score),
        "scores": {
            name: {key: value for key, value in asdict(each).items() if key != "metric"}
            for name, each in corrected.scores.items()
        },
    }
    if (threshold := threshold_of(combination.blend.payoff, target)) is not None:
        positive = target.classes[target.positive or 0]
        summary |= {"positive": positive, "threshold": threshold}
    metrics = {"score": score.value, "score_low": score.low, "score_high": score.high}
    metrics |= {"baseline": score.baseline, "score_uncorrected": corrected.uncorrected}
    for name, each in corrected.scores.items():
        if ":" not in name:
            metrics |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    return Chapter(
        "models",
        "Score",
        blocks,
        [signal_finding(corrected), simple, *([recheck] if recheck else [])],
        verdict,
        summary,
        metrics,
        tags={"task": target.task, "metric": score.metric},
        tables={"scores": pd.DataFrame(map(asdict, corrected.scores.values()))},
    )


def _candidates_chapter(found: SearchResult, combination: ModelSelection) -> Chapter:
    standings = leaderboard(found.out_of_fold, combination.blend)
    rows = [{key: v for key, v in asdict(each).items() if v is not None} for each in standings]
    table, shown = pd.DataFrame(rows), standings[:_MAX_BARS]
    label = metric_label(found.out_of_fold.metric.name)
    score = combination.corrected.scores[found.out_of_fold.metric.name]
    blocks: list = [
        Plot(
            "Candidates",
            label,
            "Candidate",
            [
                Bars([s.model for s in shown], np.array([s.value for s in shown]), dots=True),
                Line(np.array([score.value]), np.array([0]), "delivered model", guide=True),
            ],
            "Each at its best stage and uncorrected, so a candidate can look better than it is.",
        ),
        Grid(
            "Leaderboard",
            table.drop(columns="family").rename(columns={"value": label}),
            "The delivered model adds up the candidates with weight, refitted on all rows.",
        ),
    ]
    left_out = [asdict(each) for each in found.skipped]
    if left_out:
        frame = pd.DataFrame(left_out)[["candidate", "reason"]]
        caption = "A hopeless candidate was clearly worse than the others on the first fold."
        blocks.append(Grid("Not compared", frame, caption))
    return Chapter(
        "models",
        "Candidates",
        blocks,
        search_findings(found) + stored_rows_findings(found, combination),
        summary={"leaderboard": rows, "left_out": left_out, "replay": found.replay},
        tables={"leaderboard": table},
    )


def _selection_chapter(selection: SelectionPath, metric: str) -> Chapter:
    steadiest = list(selection.frequencies.items())[:_MAX_BARS]
    curve = Line(np.array(selection.counts), np.array(selection.values), dots=True)
    return Chapter(
        "models",
        "Feature selection",
        [
            Plot(
                "Score against number of features",
                "Most features kept",
                metric_label(metric),
                [curve],
                f"For {selection.model}, with features chosen again inside every fold.",
                log_x=True,
            ),
            Plot(
                f"How often a feature was among the best {selection.best_count}",
                "Share of folds",
                "Feature",
                [
                    Bars(
                        [name for name, _ in steadiest], np.array([share for _, share in steadiest])
                    )
                ],
                "A feature that only some folds choose is weak, or has a near twin.",
            ),
        ],
        summary={"selection": asdict(selection)},
    )
