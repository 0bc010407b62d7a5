"""The user's own models against Outfold's."""

from dataclasses import asdict

import pandas as pd

from outfold.analysis.assessment.own_models import OwnComparison, compare_own, own_findings
from outfold.core.findings import Finding
from outfold.core.rounding import metric_label
from outfold.learn.training import ModelSelection, SearchResult
from outfold.report.blocks import Chapter, Grid


def own_model_chapters(found: SearchResult, combination: ModelSelection) -> list[Chapter]:
    return comparison_chapters(compare_own(found), own_findings(found, combination.blend))


def comparison_chapters(comparisons: list[OwnComparison], findings: list[Finding]) -> list[Chapter]:
    if not comparisons:
        return [Chapter("models", "Your models", findings=findings)] if findings else []
    grid = Grid.of(
        f"Paired comparison of {metric_label(comparisons[0].metric)}",
        ["Your model", "Its score", "Outfold's", "Outfold's less yours", "95% from", "95% to"],
        [(c.model, c.value, c.outfold, c.difference, c.low, c.high) for c in comparisons],
        "On the same held-out rows. Outfold's score is that of its ensemble without your models, "
        "corrected for the choices that it made on the folds.",
    )
    rows = [asdict(each) for each in comparisons]
    metrics = {"outfold_alone": comparisons[0].outfold}
    metrics |= {f"own_model_{at}": each.value for at, each in enumerate(comparisons, 1)}
    return [
        Chapter(
            "models",
            "Your models",
            [grid],
            [*(each.finding for each in comparisons), *findings],
            [each.sentence for each in comparisons],
            {"own_models": rows},
            metrics,
            tables={"own_models": pd.DataFrame(rows)},
        )
    ]
