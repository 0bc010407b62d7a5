"""A diagnosis as chapters: missing values, flagged rows, and each GLM."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.analysis.diagnostics.missingness import LEVEL, MIN_SHARE, Missingness
from outfold.analysis.diagnostics.result import Diagnosis
from outfold.core.findings import Finding
from outfold.core.rounding import p_text
from outfold.report.blocks import Block, Chapter, Grid, Heat, Plot
from outfold.report.chapters.flagged_rows import flagged_rows_chapter
from outfold.report.chapters.glm import explained_by, glm_chapter

_SHOWN = 15  # columns with missing values; more would not fit the heat map


def diagnostics_chapters(diagnosis: Diagnosis) -> list[Chapter]:
    chapters = [flagged_rows_chapter(diagnosis)]
    if diagnosis.missing and diagnosis.missing.shares:
        chapters.insert(0, _missing_chapter(diagnosis.missing, diagnosis.missing_findings))
    if diagnosis.glms:
        first, *others = map(glm_chapter, diagnosis.glms)
        chapters.append(replace(first, findings=diagnosis.glm_findings))
        chapters += [replace(other, metrics={}, tables={}) for other in others]
        # Beside a delivered model, the verdict is about that model alone.
        if diagnosis.thorough:
            chapters[0] = replace(chapters[0], verdict=[explained_by(diagnosis.glms[0])])
    return chapters


def _missing_chapter(missing: Missingness, findings: list[Finding]) -> Chapter:
    names = list(missing.shares)[:_SHOWN]
    blocks: list[Block] = [
        f"Columns with missing values: {len(missing.shares):,}. "
        f"Complete rows: {missing.complete:.1%}. No row is dropped for being incomplete."
    ]
    if len(names) > 1:
        lacking = np.array([[name in pattern for name in names] for pattern in missing.patterns])
        labels = [
            f"{count:,} row{'s' * (count > 1)}" + ("" if pattern else ", complete")
            for pattern, count in missing.patterns.items()
        ]
        counts = np.array(list(missing.patterns.values()))[:, None]
        heat = Heat(np.where(lacking, counts, np.nan), labels, names, "rows")
        caption = f"Filled cells are the columns missing together. {missing.rows:,} rows were read."
        if len(names) < len(missing.shares):
            caption += f" The {len(names)} columns with the most missing values are shown."
        blocks.append(Plot("Commonest missingness patterns", "", "", [heat], caption))
    if missing.mechanisms:
        frame = pd.DataFrame(
            {
                "column": one.column,
                "R² of other columns": f"{one.to_columns.share:.1%}",
                "p (columns)": p_text(one.to_columns.p_value),
                "strongest column": one.strongest if one.to_columns.significant else "",
                "partial R² of the target": f"{one.to_target.share:.1%}",
                "p (target)": p_text(one.to_target.p_value),
            }
            for one in missing.mechanisms
        )
        caption = (
            "F tests from regressing each missing indicator on the other columns, and then on the "
            f"target too, with Bonferroni's correction. A link counts if p is below {LEVEL} and R² "
            f"is at least {MIN_SHARE:.1%}. No test can detect values that are missing not at "
            "random, because of what they would have been."
        )
        blocks.append(Grid("What missingness depends on", frame, caption))
    return Chapter("diagnostics", "Missing values", blocks, findings)
