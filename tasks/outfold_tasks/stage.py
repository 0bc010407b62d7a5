"""The one way in which a function becomes a task: timed, shown as progress, and never hashed."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from outfold.runtime.faults import is_transient
from outfold.runtime.run import timed

P = ParamSpec("P")
R = TypeVar("R")

_RETRY_DELAYS: list[float] = [1, 4, 15]


def stage(title: str, retry: bool = False) -> Callable[[Callable[P, R]], Task[P, R]]:
    """With `retry`, a failure that may pass is tried again. Bad input never is."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def body(*args: P.args, **kwargs: P.kwargs) -> R:
            with timed(function.__name__, title):
                return function(*args, **kwargs)

        return task(
            task_run_name=title,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(_RETRY_DELAYS) if retry else 0,
            retry_delay_seconds=_RETRY_DELAYS,
            retry_condition_fn=_may_pass,
        )(body)

    return decorate


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    return is_transient(state.result(raise_on_failure=False))
