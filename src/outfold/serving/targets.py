"""As preflight still calls them."""

from typing import Any

from outfold.learn import targets


def build_problems(table: Any, settings: Any) -> Any:
    return targets.build_problems(table, settings, settings.also, settings)


def for_further_target(settings: Any, name: str) -> Any:
    return settings.for_further_target(name)
