"""Tasks that compare two tables. They load no model, so the drift flow starts quickly."""

from dataclasses import replace

from outfold.adapters.run.inputs import resolve
from outfold.analysis.drift.sampling import Sample, sample_batches
from outfold.analysis.drift.tables import TableDrift, compare_tables
from outfold.core.errors import InputError
from outfold.core.settings.analysis import ComparisonSettings
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.runs import DriftSettings
from outfold.data.names import find_column
from outfold.data.reading import read_batches
from outfold_tasks.stage import stage


@stage("Reading the source", retry=True)
def sample_source(settings: DriftSettings) -> Sample:
    batches = read_batches(resolve(settings.source), settings.part(ReadSettings))
    return sample_batches(batches, settings.seed)


@stage("Reading the target", retry=True)
def sample_target(settings: DriftSettings, source: Sample) -> Sample:
    """Read as the source was, except where that had no values to go by."""
    schema = source.schema.select(source.frame.columns[source.frame.notna().any()])
    batches = read_batches(resolve(settings.target), settings.part(ReadSettings), schema)
    return sample_batches(batches, settings.seed + 1)


@stage("Comparing")
def compare_samples(source: Sample, target: Sample, settings: DriftSettings) -> TableDrift:
    names = {*source.frame, *target.frame}
    drop, keep = (
        {find_column(name, names, flag) for name in given}
        for flag, given in (("--drop", settings.drop), ("--keep", settings.keep))
    )
    if drop & keep:
        raise InputError(f"{min(drop & keep)!r} is named by both --drop and --keep. Choose one.")
    structure = {
        key: find_column(name, names, f"--{key}")
        for key in ("group", "time")
        if (name := getattr(settings, key)) is not None
    }
    faults = {**target.table.faults, **source.table.faults}
    faults = {name: why for name, why in faults.items() if name not in drop}
    ours, theirs = (
        s.frame.drop(columns=[*drop, *faults], errors="ignore") for s in (source, target)
    )
    chosen = settings.part(ComparisonSettings).model_copy(update=structure)
    identifiers = (source.identifiers | target.identifiers) - keep
    drift = compare_tables(ours, theirs, chosen, identifiers, (source.rows, target.rows))
    unreadable = {name: f"unreadable ({why.rstrip('.')})" for name, why in faults.items()}
    return replace(drift, unmatched=drift.unmatched | unreadable)
