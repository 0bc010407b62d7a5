"""A diagnosis as chapters: missing values, flagged rows, and each GLM."""

from dataclasses import replace

from outfold.analysis.diagnostics.result import Diagnosis
from outfold.report.blocks import Chapter
from outfold.report.chapters.flagged_rows import flagged_rows_chapter
from outfold.report.chapters.glm import explained_by, glm_chapter
from outfold.report.chapters.missing import missing_chapter


def diagnostics_chapters(diagnosis: Diagnosis) -> list[Chapter]:
    chapters = [flagged_rows_chapter(diagnosis)]
    if diagnosis.missing and diagnosis.missing.shares:
        chapters.insert(0, missing_chapter(diagnosis.missing, diagnosis.missing_findings))
    if diagnosis.glms:
        first, *others = map(glm_chapter, diagnosis.glms)
        chapters.append(replace(first, findings=diagnosis.glm_findings))
        chapters += [replace(other, metrics={}, tables={}) for other in others]
        # Beside a delivered model, the verdict is about that model alone.
        if diagnosis.thorough:
            chapters[0] = replace(chapters[0], verdict=[explained_by(diagnosis.glms[0])])
    return chapters
