"""How many cores the current call may use, for the code that starts threads."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache

from outfold.core.process import setting

_limit: ContextVar[int | None] = ContextVar("cores", default=None)


def limited_to(cores: int | None) -> AbstractContextManager[None]:
    """Without a number, all."""
    return setting(_limit, cores)


def limit() -> int | None:
    return _limit.get()


def usable() -> int:
    return _limit.get() or _all()


@cache
def _all() -> int:
    from joblib import cpu_count

    return int(cpu_count())
