"""`check`, which answers at once, with neither Prefect nor MLflow."""

from pathlib import Path

import pandas as pd

from outfold.adapters.runtime.environment import importing
from outfold.adapters.runtime.gates import GateError, failed_gates
from outfold.adapters.runtime.result import Result
from outfold.adapters.runtime.summary import summarise
from outfold.adapters.tracking.locate import open_model
from outfold.adapters.validation.checking import check_table
from outfold.core.errors import InputError, listing
from outfold.core.process import quiet
from outfold.core.settings.predict import CheckSettings
from outfold.report.chapters.data import check_chapters
from outfold.report.page import render_page


@quiet()
def run_check(data: str | Path | pd.DataFrame, settings: CheckSettings) -> Result:
    with importing():
        model = open_model(settings.model) if settings.model else None
    if model and model.contract is None:
        raise InputError(
            f"The model at {settings.model} has no contract.json to check against. Restore it, or "
            "train again."
        )
    expected = (model.schema, model.contract, model.columns) if model else ()
    check = check_table(data, settings, *expected)
    chapters = check_chapters(check)
    summary = summarise("check", chapters, check.profile.rows)
    failed = summary["failed_gates"] = failed_gates(summary, ())
    html = render_page(f"check: {check.profile.sample.name}", chapters)
    result = Result.of(chapters, summary, html)
    if failed:
        raise GateError(f"The table breaks the contract: {listing(failed)}.", result)
    return result
