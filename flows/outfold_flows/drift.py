"""Compare two tables."""

from outfold.adapters.result import Result
from outfold.core.settings.runs import DriftSettings
from outfold.report.chapters.drift import drift_chapter
from outfold_flows.tracked import tracked_flow
from outfold_tasks.drift import compare_samples, sample_source, sample_target
from outfold_tasks.publishing import publish


@tracked_flow
def drift(settings: DriftSettings) -> Result:
    """Say what has changed from one table to another."""
    source = sample_source(settings)
    target = sample_target(settings, source)
    found = compare_samples(source, target, settings)
    return publish([drift_chapter(found, source.name, target.name)], tables=[source, target])
