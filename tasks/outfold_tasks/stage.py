"""The one way in which a function becomes a task: timed, shown as progress, and never hashed."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import opaque

from outfold.adapters.failures import is_transient
from outfold.adapters.run.current import active_run
from outfold.adapters.run.progress import watcher

P = ParamSpec("P")
R = TypeVar("R")

# Seconds before each retry, growing so that a longer outage can pass too.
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
    """With `retry`, a transient failure is retried. Bad input never is."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def body(*args: P.args, **kwargs: P.kwargs) -> R:
            watcher().started(title)
            began = time.perf_counter()
            result = function(*args, **kwargs)
            watcher().finished(title, seconds := time.perf_counter() - began)
            if run := active_run.get():
                run.seconds[function.__name__] = run.seconds.get(function.__name__, 0) + seconds
            return result

        return _Stage(
            body,
            task_run_name=title,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(_RETRY_DELAYS) if retry else 0,
            retry_delay_seconds=_RETRY_DELAYS,
            retry_condition_fn=lambda _, __, end: is_transient(end.result(raise_on_failure=False)),
        )

    return decorate
