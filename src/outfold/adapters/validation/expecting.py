"""The one place where Great Expectations runs."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from outfold.adapters.validation.clauses import Clause
from outfold.core.errors import InputError
from outfold.core.libraries import load_great_expectations

Suite = dict[str, Any]

# Where, in its `meta`, a learnt suite keeps the expectations that hold only of parsed values.
AFTER_PARSING = "expectations_after_parsing"

# Great Expectations takes more than twice as long over twice as many, so they go in parts.
_AT_ONCE = 60
_ONE_CONTEXT = threading.Lock()


def read_suite(source: str | Path | Suite) -> Suite:
    """A suite in Great Expectations' JSON form, from a file or as it is."""
    suite = source
    if not isinstance(source, dict):
        try:
            suite = json.loads(Path(source).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"The suite {source} cannot be read as JSON: {error}.") from error
    if not _is_suite(suite):
        raise InputError(
            'A suite needs "expectations": a list of objects, each with a "type" and "kwargs". '
            "Save one with json.dump(suite.to_json_dict(), file)."
        )
    return dict(json.loads(json.dumps(suite)))


def clauses_of(suite: Suite) -> list[Clause]:
    return [*suite["expectations"], *(suite.get("meta") or {}).get(AFTER_PARSING, ())]


def _is_suite(suite: object) -> bool:
    if not isinstance(suite, dict):
        return False
    meta, parameters = suite.get("meta") or {}, suite.get("suite_parameters") or {}
    if not (isinstance(meta, dict) and isinstance(parameters, dict)):
        return False
    lists = suite.get("expectations"), meta.get(AFTER_PARSING, ())
    return all(isinstance(each, list | tuple) and all(map(_is_clause, each)) for each in lists)


def _is_clause(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("type"), str)
        and isinstance(entry.get("kwargs"), dict)
        and isinstance(entry.get("meta") or {}, dict)
    )


def run_clauses(
    clauses: Sequence[Clause], frame: pd.DataFrame, parameters: dict[str, Any] | None = None
) -> list[dict[str, Any]]:
    """Great Expectations' result for each clause, in order, as JSON."""
    if not clauses:
        return []
    load_great_expectations()
    import great_expectations as gx

    results: list[dict[str, Any]] = [{}] * len(clauses)
    with _own_context() as context:
        asset = context.data_sources.add_pandas("outfold").add_dataframe_asset("table")
        whole = asset.add_batch_definition_whole_dataframe("all rows")
        for start in range(0, len(clauses), _AT_ONCE):
            part = clauses[start : start + _AT_ONCE]
            expectations = [_expectation(each, at) for at, each in enumerate(part, start)]
            batch = whole.get_batch({"dataframe": _needed(frame, part)})
            suite = gx.ExpectationSuite("contract", expectations)
            try:
                # Validating a batch passes over the suite's own `suite_parameters`.
                outcome = batch.validate(suite, expectation_parameters=parameters)
            except gx.exceptions.SuiteParameterError as error:
                raise InputError(
                    f'The suite lacks a parameter: {error} Add it to its "suite_parameters".'
                ) from error
            # Results do not come back in the order given.
            for result in outcome.to_json_dict()["results"]:
                at = result["expectation_config"]["meta"]["position"]
                results[at] = {**result, "expectation_config": clauses[at]}
    return results


@contextmanager
def _own_context() -> Iterator[Any]:
    """A context in memory. Making one replaces the user's own, so that is put back afterwards."""
    import great_expectations as gx
    from great_expectations.data_context.data_context.context_factory import project_manager
    from great_expectations.data_context.types import base
    from great_expectations.exceptions import DataContextRequiredError

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    with _ONE_CONTEXT:
        try:
            users = project_manager.get_current_project()
        except DataContextRequiredError:
            users = None
        try:
            yield gx.get_context(project_config=config, mode="ephemeral")
        finally:
            project_manager.set_project(users)


def run_on_columns(
    clauses: Sequence[Clause], columns: Sequence[pd.Series | None]
) -> list[dict[str, Any]]:
    """Each clause on its own column, under a number: Great Expectations ignores a name's case."""
    numbered = [
        each | {"kwargs": each["kwargs"] | {"column": str(at)}} for at, each in enumerate(clauses)
    ]
    named = {str(at): column for at, column in enumerate(columns) if column is not None}
    results = run_clauses(numbered, pd.DataFrame(named, copy=False))
    return [
        result | {"expectation_config": each} for result, each in zip(results, clauses, strict=True)
    ]


def _needed(frame: pd.DataFrame, clauses: Sequence[Clause]) -> pd.DataFrame:
    """Only the columns in question, unless a clause might look at others."""
    if not all("check" in (each.get("meta") or {}) for each in clauses):
        return frame
    named = dict.fromkeys(each["kwargs"].get("column") for each in clauses)
    return frame[[name for name in named if name in frame]]


def _expectation(clause: Clause, position: int) -> Any:
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations.registry import get_expectation_impl

    kwargs = {key: value for key, value in clause["kwargs"].items() if key != "batch_id"}
    try:
        return get_expectation_impl(clause["type"])(
            **kwargs, severity=clause.get("severity", "critical"), meta={"position": position}
        )
    except (GreatExpectationsError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"The suite's {clause['type']} is not valid: {cause}. Correct or remove it."
        ) from error
