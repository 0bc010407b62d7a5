"""Tasks that compare two tables. They load no model, so the drift flow starts quickly."""

from dataclasses import replace

from outfold.adapters.runtime.inputs import resolve
from outfold.analysis.drift.streaming import Sampled, sample_batches
from outfold.analysis.drift.tables import TableDrift, compare_tables, identifier_columns
from outfold.core.errors import InputError
from outfold.core.settings.drift import DriftSettings
from outfold.data.names import find_column
from outfold.data.reading import read_batches
from outfold_tasks.stage import stage


@stage("Reading the source", retry=True)
def sample_source(settings: DriftSettings) -> Sampled:
    return sample_batches(read_batches(resolve(settings.source), settings), settings.seed)


@stage("Reading the target", retry=True)
def sample_target(settings: DriftSettings, source: Sampled) -> Sampled:
    """Read as the source was, except where that had no values to go by."""
    schema = source.schema.select(source.frame.columns[source.frame.notna().any()])
    batches = read_batches(resolve(settings.target), settings, schema)
    return sample_batches(batches, settings.seed + 1)


@stage("Comparing")
def compare_samples(source: Sampled, target: Sampled, settings: DriftSettings) -> TableDrift:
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
    faults = {
        name: why for name, why in (target.faults | source.faults).items() if name not in drop
    }
    frames = [
        side.frame.drop(columns=[*drop, *faults], errors="ignore") for side in (source, target)
    ]
    drift = compare_tables(
        frames[0],
        frames[1],
        settings.model_copy(update=structure),
        (identifier_columns(source.start) | identifier_columns(target.start)) - keep,
        (source.rows, target.rows),
    )
    unreadable = {name: f"unreadable ({why.rstrip('.')})" for name, why in faults.items()}
    return replace(drift, unmatched=drift.unmatched | unreadable)
