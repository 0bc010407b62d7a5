"""What can be refused before any server starts. A table that is read here is not read again."""

from pathlib import Path

from outfold.model.folder import check_model_folder
from outfold.runtime.inputs import Held
from outfold.runtime.output import REPORT, SUMMARY, check_output
from outfold.settings.engine import EngineSettings
from outfold.settings.flows import MODEL_KEYS, FlowEntry
from outfold.settings.reading import ReadSettings
from outfold.settings.runs import RunSettings
from outfold.settings.target import TargetSettings
from outfold.tables.reading import read_batches, read_table
from outfold.tables.sources.opening import describe_source
from outfold.tables.sources.sql import is_url
from outfold.tables.targets import build_problem

# Beyond this, building the problem twice would cost more than a server's start.
_SMALL_CELLS = 5_000_000


def check_locations(entry: FlowEntry, settings: RunSettings, held: Held) -> None:
    assert isinstance(settings, ReadSettings)
    for source in filter(None, (getattr(settings, key) for key in entry.tables)):
        if source not in held.frames:
            describe_source(source)
            if not is_url(source) and not Path(source).exists():
                next(read_batches(source, settings, rows=1000))  # only a glob gets past this
    for source in filter(None, (getattr(settings, key, None) for key in MODEL_KEYS)):
        if ":/" not in source:
            check_model_folder(Path(source))
    if settings.out:
        check_output(settings.out, (SUMMARY, REPORT, *entry.outputs))


def check_target(entry: FlowEntry, settings: RunSettings, held: Held) -> None:
    source = getattr(settings, entry.tables[0])
    # A database is left to the flow, which tries again when the connection drops.
    if (
        not isinstance(settings, TargetSettings)
        or is_url(source)
        or getattr(settings, "refit", None)
    ):
        return
    assert isinstance(settings, ReadSettings)
    table = held.tables[source] = read_table(held.frames.get(source, source), settings)
    table.find(settings.target, "--target")
    for name in getattr(settings, "structure", ()):
        table.find(name, "--group, --time or --coordinates")
    if table.frame.size > _SMALL_CELLS:
        return
    problem = build_problem(table, settings, getattr(settings, "reserved", ()))
    if isinstance(settings, EngineSettings):
        from outfold.engine.run import check_settings

        check_settings(problem, settings)
