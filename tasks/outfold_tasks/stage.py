"""The one way in which a function becomes a task: timed, shown as progress, and never hashed."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import opaque

from outfold.adapters.runtime.faults import is_transient
from outfold.adapters.runtime.run import timed

P = ParamSpec("P")
R = TypeVar("R")

_RETRY_DELAYS: list[float] = [1, 4, 15]


class _Stage(Task[P, R]):
    """Prefect would walk through every column and level of each argument, in search of futures."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call: Any = super().__call__
        return call(*map(opaque, args), **kwargs)

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        submit: Any = super().submit
        return submit(*map(opaque, args), **kwargs)


def stage(title: str, retry: bool = False) -> Callable[[Callable[P, R]], Task[P, R]]:
    """With `retry`, a failure that may pass is tried again. Bad input never is."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def body(*args: P.args, **kwargs: P.kwargs) -> R:
            with timed(function.__name__, title):
                return function(*args, **kwargs)

        return _Stage(
            body,
            task_run_name=title,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(_RETRY_DELAYS) if retry else 0,
            retry_delay_seconds=_RETRY_DELAYS,
            retry_condition_fn=_may_pass,
        )

    return decorate


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    return is_transient(state.result(raise_on_failure=False))
