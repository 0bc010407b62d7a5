"""The one place where Great Expectations runs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from outfold.analysis.validation.suites import Expectation, meta_of
from outfold.core.errors import InputError
from outfold.core.libraries import load_great_expectations

# Great Expectations takes more than twice as long over twice as many, so they go in parts.
_AT_ONCE = 60
_ONE_CONTEXT = threading.Lock()


def run_expectations(
    expectations: Sequence[Expectation],
    frame: pd.DataFrame,
    parameters: dict[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """The validation result of each expectation, in order, as JSON."""
    if not expectations:
        return []
    load_great_expectations()
    import great_expectations as gx

    results: list[dict[str, Any]] = [{}] * len(expectations)
    with _own_context() as context:
        asset = context.data_sources.add_pandas("outfold").add_dataframe_asset("table")
        whole = asset.add_batch_definition_whole_dataframe("all rows")
        for start in range(0, len(expectations), _AT_ONCE):
            part = expectations[start : start + _AT_ONCE]
            objects = [_instantiate(each, at) for at, each in enumerate(part, start)]
            batch = whole.get_batch({"dataframe": _needed(frame, part)})
            suite = gx.ExpectationSuite("contract", objects)
            try:
                # Validating a batch ignores the suite's own `suite_parameters`.
                outcome = batch.validate(suite, expectation_parameters=parameters)
            except gx.exceptions.SuiteParameterError as error:
                raise InputError(
                    f'The suite lacks a parameter: {error} Add it to its "suite_parameters".'
                ) from error
            # Results do not come back in the order given.
            for result in outcome.to_json_dict()["results"]:
                at = result["expectation_config"]["meta"]["position"]
                results[at] = {**result, "expectation_config": expectations[at]}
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
    expectations: Sequence[Expectation], columns: Sequence[pd.Series | None]
) -> list[dict[str, Any]]:
    """Each on its own column, under a number, as Great Expectations ignores a name's case."""
    numbered = [
        each | {"kwargs": each["kwargs"] | {"column": str(at)}}
        for at, each in enumerate(expectations)
    ]
    named = {str(at): column for at, column in enumerate(columns) if column is not None}
    results = run_expectations(numbered, pd.DataFrame(named, copy=False))
    return [
        result | {"expectation_config": each}
        for result, each in zip(results, expectations, strict=True)
    ]


def _needed(frame: pd.DataFrame, expectations: Sequence[Expectation]) -> pd.DataFrame:
    """Only the columns in question, unless an expectation might look at others."""
    if not all("check" in meta_of(each) for each in expectations):
        return frame
    named = dict.fromkeys(each["kwargs"].get("column") for each in expectations)
    return frame[[name for name in named if name in frame]]


def _instantiate(expectation: Expectation, position: int) -> Any:
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations.registry import get_expectation_impl

    kwargs = {key: value for key, value in expectation["kwargs"].items() if key != "batch_id"}
    try:
        return get_expectation_impl(expectation["type"])(
            **kwargs, severity=expectation.get("severity", "critical"), meta={"position": position}
        )
    except (GreatExpectationsError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"The suite's {expectation['type']} is not valid: {cause}. Correct or remove it."
        ) from error
