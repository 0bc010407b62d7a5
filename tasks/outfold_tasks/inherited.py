"""What a refit or a challenger inherits: quantiles, constraints, a deviance and its exposure."""

from typing import Any

from outfold.core.errors import InputError
from outfold.core.problem import Target
from outfold.core.problem_types.quantile import QUANTILE
from outfold.core.settings.runs import TrainSettings
from outfold.data.names import fold


def inherited_settings(earlier: Target, settings: TrainSettings) -> dict[str, Any]:
    """A column keeps its constraint, unless the settings now give it another or drop it."""
    named = set(map(fold, (*settings.increasing, *settings.decreasing, *settings.drop)))
    kept = {name: sign for name, sign in earlier.monotone.items() if fold(name) not in named}
    changes: dict[str, Any] = {
        "increasing": (*settings.increasing, *(name for name in kept if kept[name] > 0)),
        "decreasing": (*settings.decreasing, *(name for name in kept if kept[name] < 0)),
    }
    if earlier.quantiles and settings.task in (None, earlier.task):
        changes |= {"task": earlier.task, "quantiles": settings.quantiles or earlier.quantiles}
    if earlier.deviance and settings.task in (None, earlier.task):
        changes |= {"task": earlier.task, "tweedie_power": settings.tweedie_power or earlier.power}
    changes["exposure"] = settings.exposure or earlier.exposure
    if earlier.events and settings.positive is None:
        changes["positive"] = earlier.events[1]
    return changes


def check_comparable(champion: Target, settings: TrainSettings) -> None:
    """A champion stays unless it is beaten, so it must already be what the settings ask for."""
    remedy = "Train such a model with `outfold train --register`, and `outfold promote` it first."
    other_kind = settings.task and (settings.task == QUANTILE.name) != bool(champion.quantiles)
    if other_kind or settings.quantiles not in ((), champion.quantiles):
        own = ",".join(map(str, champion.quantiles)) or "none"
        raise InputError(
            f"The champion's quantiles ({own}) are not those of the settings. {remedy}"
        )
    if settings.exposure and fold(settings.exposure) != fold(champion.exposure or ""):
        raise InputError(f"The champion predicts no rate per {settings.exposure!r}. {remedy}")
    signs = {fold(name): sign for name, sign in champion.monotone.items()}
    for names, sign in ((settings.increasing, 1), (settings.decreasing, -1)):
        if lacking := [name for name in names if signs.get(fold(name)) != sign]:
            raise InputError(f"The champion lacks the constraint on {lacking[0]!r}. {remedy}")
