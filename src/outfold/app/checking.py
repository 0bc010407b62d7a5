"""`outfold check`: profile and validate a table at once, with neither Prefect nor MLflow."""

from collections.abc import Collection
from dataclasses import replace

from outfold.adapters.result import Result
from outfold.adapters.run.summary import summarise
from outfold.adapters.tracking.model_uris import open_model
from outfold.adapters.validation.contract import read_suite, validate_table
from outfold.adapters.validation.related import CheckedJoiner
from outfold.analysis.validation.profile import SAMPLE_ROWS, profile_batches
from outfold.analysis.validation.results import TableCheck
from outfold.analysis.validation.suites import Suite, needs_every_row
from outfold.core import user_code
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.gates import GateError, failed_gates
from outfold.core.libraries import importing
from outfold.core.process import quiet
from outfold.core.settings.data import ReadSettings, TargetSettings
from outfold.core.settings.serving import CheckSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.schema import Schema
from outfold.data.sources.opening import Source
from outfold.data.targets import build_problem
from outfold.data.uninformative_columns import left_out_findings, uninformative_columns
from outfold.report.chapters.data import check_chapters
from outfold.report.page import render_page


@quiet()
def run_check(data: Source, settings: CheckSettings) -> Result:
    user_code.trust(settings.trust)
    with importing():
        model = open_model(settings.model) if settings.model else None
    if model and model.contract is None:
        raise InputError(
            f"The model at {settings.model} has no contract.json to check against. Restore it, or "
            "train again."
        )
    if model:
        with CheckedJoiner(model, settings) as join:
            check = check_table(data, settings, model.schema, model.contract, model.inputs, join)
    elif settings.related or settings.as_of:
        raise InputError("related and as_of have no effect without the model that they are of.")
    else:
        check = check_table(data, settings)
    chapters = check_chapters(check)
    summary = summarise("check", chapters, check.profile.rows)
    failed = summary["failed_gates"] = failed_gates(check.findings, None, ())
    html = render_page(f"check: {check.profile.sample.name}", chapters)
    result = Result.of(chapters, summary, html)
    if failed:
        raise GateError(f"The table breaks the contract: {listing(failed)}.", result)
    return result


def check_table(
    source: Source,
    settings: CheckSettings,
    schema: Schema | None = None,
    contract: Suite | None = None,
    used: Collection[str] = (),
    join: CheckedJoiner | None = None,
) -> TableCheck:
    """The last four are a model's: how it reads columns, its contract, its inputs and its joins."""
    contract, whole, reading = contract and read_suite(contract), None, settings.part(ReadSettings)
    if needs_every_row(contract, settings.suite):
        whole = read_table(source, reading, schema)
    batches = read_batches(source, reading, schema, SAMPLE_ROWS) if whole is None else [whole]
    profile = profile_batches(map(join, batches) if join else batches)
    table = profile.sample
    problem = validation = None
    found: tuple[Finding, ...] = ()
    if settings.target is not None:
        problem = build_problem(table, TargetSettings(target=settings.target))
        found = problem.findings
    elif schema is None:
        found = left_out_findings(uninformative_columns(table, table.frame, ()))
    found = profile.renumbered(found)
    if contract or settings.suite:
        held = table if whole is None else whole
        validation = validate_table(contract or {"expectations": []}, held, used, settings.suite)
        found += profile.renumbered(validation.findings) if whole is None else validation.findings
    if join and validation and (of_related := join.validated()):
        found += of_related
        validation = replace(validation, findings=validation.findings + of_related)
    reported = {(each.code, column) for each in found for column in each.columns}
    noted = [each for each in table.findings if (each.code, *each.columns) not in reported]
    hidden = frozenset(table.frame.columns.difference(list(schema.columns)) if schema else ())
    return TableCheck(profile, problem, validation, (*noted, *found), hidden)
