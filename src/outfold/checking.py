"""`check`, which answers at once, with neither Prefect nor MLflow."""

from pathlib import Path

import pandas as pd

from outfold.errors import listing
from outfold.report.blocks import Grid
from outfold.report.chapters.data import check_chapters
from outfold.report.page import render_page
from outfold.runtime.environment import importing, settle_environment
from outfold.runtime.gates import GateError, failed_gates
from outfold.runtime.result import Result
from outfold.runtime.summary import findings_of, summarise, verdict_of
from outfold.settings.predict import CheckSettings
from outfold.tracking.locate import open_model
from outfold.validation.checking import check_table


def run_check(data: str | Path | pd.DataFrame, settings: CheckSettings) -> Result:
    settle_environment()
    with importing():
        model = open_model(settings.model) if settings.model else None
    expected = (model.schema, model.contract, model.columns) if model else ()
    check = check_table(data, settings, *expected)
    chapters = check_chapters(check)
    summary = summarise("check", chapters, check.profile.rows)
    failed = summary["failed_gates"] = failed_gates(summary, ())
    html = render_page(f"check: {check.profile.sample.name}", chapters)
    tables = {"columns": next(b.frame for b in chapters[0].blocks if isinstance(b, Grid))}
    result = Result(summary, verdict_of(chapters), findings_of(chapters), html, tables=tables)
    if failed:
        raise GateError(f"The table breaks the contract: {listing(failed)}.", result)
    return result
