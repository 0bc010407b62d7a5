"""The installed distributions. Lookups read files and a run repeats them, so they are cached."""

from functools import cache
from importlib import metadata

version = cache(metadata.version)


@cache
def providers(package: str) -> tuple[str, ...]:
    """The distributions that hold a top-level package. Finding them takes about a second."""
    return tuple(metadata.packages_distributions().get(package, ()))
