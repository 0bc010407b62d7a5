"""A diagnosis as chapters: gaps, odd rows, and each reference model."""

from dataclasses import replace

from outfold.diagnostics.run import Diagnosis
from outfold.findings import Finding
from outfold.report.blocks import Chapter
from outfold.report.chapters.missing import missing_chapter
from outfold.report.chapters.odd_rows import odd_rows_chapter
from outfold.report.chapters.reference_model import reference_chapter

# Beside a trained model, these bear only on how the reference coefficients are read.
_YARDSTICK_ONLY = ("unequal_variance", "collinearity", "lack_of_fit")


def diagnostics_chapters(diagnosis: Diagnosis) -> list[Chapter]:
    chapters = [odd_rows_chapter(diagnosis)]
    if diagnosis.missing and diagnosis.missing.shares:
        chapters.insert(0, missing_chapter(diagnosis.missing))
    if diagnosis.references:
        first, *others = map(reference_chapter, diagnosis.references)
        chapters.append(replace(first, findings=_one_for_each_code(diagnosis)))
        chapters += [replace(other, metrics={}, summary={}, tables={}) for other in others]
    return chapters


def _one_for_each_code(diagnosis: Diagnosis) -> list[Finding]:
    """With several pairs of classes: the first pair's warning, and the rows of every pair."""
    merged: dict[str, Finding] = {}
    for reference in diagnosis.references:
        for finding in reference.findings:
            if diagnosis.target.task == "multiclass" and finding.raised:
                finding = replace(finding, message=f"For {reference.subject}: {finding.message}")
            if not diagnosis.thorough and finding.raised and finding.code in _YARDSTICK_ONLY:
                message = f"{finding.message} This says nothing against the delivered model."
                finding = replace(finding, status="passed", message=message)
            known = merged.setdefault(finding.code, finding)
            if finding.raised:
                rows = tuple(dict.fromkeys(known.rows + finding.rows))
                merged[finding.code] = replace(known if known.raised else finding, rows=rows)
    return list(merged.values())
