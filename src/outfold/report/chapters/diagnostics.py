"""A diagnosis as chapters: gaps, odd rows, and each reference model."""

from dataclasses import replace

from outfold.analysis.diagnostics.run import Diagnosis
from outfold.core.findings import Finding
from outfold.report.blocks import Chapter
from outfold.report.chapters.missing import missing_chapter
from outfold.report.chapters.odd_rows import odd_rows_chapter
from outfold.report.chapters.reference_model import explained_by, reference_chapter


def diagnostics_chapters(diagnosis: Diagnosis) -> list[Chapter]:
    chapters = [odd_rows_chapter(diagnosis)]
    if diagnosis.missing and diagnosis.missing.shares:
        chapters.insert(0, missing_chapter(diagnosis.missing))
    if diagnosis.references:
        first, *others = map(reference_chapter, diagnosis.references)
        chapters.append(replace(first, findings=_one_for_each_code(diagnosis)))
        chapters += [replace(other, metrics={}, summary={}, tables={}) for other in others]
    chapters = [
        replace(chapter, findings=[_weighed(each, diagnosis) for each in chapter.findings])
        for chapter in chapters
    ]
    return [replace(chapters[0], verdict=_verdict(diagnosis)), *chapters[1:]]


def _verdict(diagnosis: Diagnosis) -> list[str]:
    """Beside a delivered model, the verdict is about that model alone."""
    if not (diagnosis.thorough and diagnosis.references):
        return []
    return [explained_by(diagnosis.references[0])]


def _weighed(finding: Finding, diagnosis: Diagnosis) -> Finding:
    if finding.raised and (excuse := diagnosis.excused.get(finding.code)):
        return replace(finding, status="passed", message=f"{finding.message} {excuse}")
    return finding


def _one_for_each_code(diagnosis: Diagnosis) -> list[Finding]:
    """With several pairs of classes: the first pair's warning, and the rows of every pair."""
    merged: dict[str, Finding] = {}
    for reference in diagnosis.references:
        for finding in reference.findings:
            if diagnosis.target.task == "multiclass" and finding.raised:
                finding = replace(finding, message=f"For {reference.subject}: {finding.message}")
            known = merged.setdefault(finding.code, finding)
            if finding.raised:
                rows = tuple(dict.fromkeys(known.rows + finding.rows))
                merged[finding.code] = replace(known if known.raised else finding, rows=rows)
    return list(merged.values())
