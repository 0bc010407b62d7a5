"""The chapters of further targets, renamed so that they stand beside the main target's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from outfold.report.blocks import Chapter


def further_chapters(by_target: Mapping[str, Sequence[Chapter]]) -> list[Chapter]:
    renamed = [
        _renamed(chapter, name, number)
        for number, (name, chapters) in enumerate(by_target.items(), 1)
        for chapter in chapters
    ]
    summaries = {
        name: {key: value for chapter in chapters for key, value in chapter.summary.items()}
        for name, chapters in by_target.items()
    }
    return [*renamed, Chapter("models", "Further targets", summary={"also": summaries})]


def _renamed(chapter: Chapter, name: str, number: int) -> Chapter:
    return Chapter(
        chapter.topic,
        f"{chapter.title} for {name}",
        chapter.blocks,
        [replace(each, message=f"For {name!r}: {each.message}") for each in chapter.findings],
        [f"For {name!r}: {sentence}" for sentence in chapter.verdict[:1]],
        metrics={f"also_{number}/{key}": value for key, value in chapter.metrics.items()},
        aside=True,
    )
