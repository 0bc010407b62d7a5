"""Validate a table against a contract, and against a user's own expectation suite."""

import json
from collections.abc import Collection
from pathlib import Path

from outfold.adapters.validation.runner import run_expectations, run_on_columns
from outfold.analysis.validation.results import ValidationResult, judge_results
from outfold.analysis.validation.screening import applicable, in_doubt, tested_column
from outfold.analysis.validation.suites import AFTER_PARSING, Suite, code_of, meta_of
from outfold.analysis.validation.views import as_loaded, as_parsed
from outfold.core.errors import InputError
from outfold.core.stores import place_of
from outfold.data.table import Table


def validate_table(
    suite: Suite, table: Table, used: Collection[str], extra_suite: str | Path | Suite | None = None
) -> ValidationResult:
    """Validate a table. A learnt expectation can fail it only through a column that is `used`."""
    suite, used = read_suite(suite), set(used)
    extra = read_suite(extra_suite or {"expectations": []})
    evaluated, skipped = applicable(suite, table, used)
    to_run = in_doubt(evaluated, table)
    learnt = [each for each in to_run if code_of(each) != "expectation"]
    results = run_on_columns(learnt, [tested_column(each, table) for each in learnt])
    parameters = suite.get("suite_parameters") or {}
    if stored := [each for each in to_run if code_of(each) == "expectation"]:
        # In a contract without this key, users wrote their expectations for the parsed table.
        view = as_loaded if AFTER_PARSING in meta_of(suite) else as_parsed
        results += run_expectations(stored, view(table), parameters)
    if own := extra["expectations"]:
        parameters = parameters | (extra.get("suite_parameters") or {})
        results += run_expectations(own, as_loaded(table), parameters)
    suite["expectations"] += own
    if parameters:
        suite["suite_parameters"] = parameters
    return judge_results(results, len(evaluated) + len(own), skipped, suite, table, used)


def read_suite(source: str | Path | Suite) -> Suite:
    """A suite in Great Expectations' JSON form, from a file or as a copy of a dict."""
    suite = source
    if not isinstance(source, dict):
        try:
            suite = json.loads(place_of(source).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"The suite {source} cannot be read as JSON: {error}.") from error
    if not _is_suite(suite):
        raise InputError(
            'A suite needs "expectations": a list of objects, each with a "type" and "kwargs". '
            "Save one with json.dump(suite.to_json_dict(), file)."
        )
    return dict(json.loads(json.dumps(suite)))


def _is_suite(suite: object) -> bool:
    if not isinstance(suite, dict):
        return False
    meta, parameters = suite.get("meta") or {}, suite.get("suite_parameters") or {}
    if not (isinstance(meta, dict) and isinstance(parameters, dict)):
        return False
    lists = suite.get("expectations"), meta.get(AFTER_PARSING, ())
    return all(isinstance(each, list | tuple) and all(map(_is_expectation, each)) for each in lists)


def _is_expectation(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("type"), str)
        and isinstance(entry.get("kwargs"), dict)
        and isinstance(entry.get("meta") or {}, dict)
    )
