"""The candidates to try and their hyperparameters: from the table's shape, never from the clock."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from outfold.core.errors import InputError, suggestion
from outfold.core.settings.learn import SearchSettings
from outfold.learn.candidate import Candidate
from outfold.learn.models.portfolio import (
    FOR_GENERATED_FEATURES,
    GENERATED_VARIANTS,
    ON_TRANSFORMED_TARGET,
    PREPROCESSING_PROBE,
    REPRESENTATIVES,
    ROW_VARIANT,
    SCREENED_COLUMNS,
    TableShape,
    budget_portfolio,
    default_portfolio,
)
from outfold.learn.models.registry import FAMILIES, get_family
from outfold.learn.search.splits import max_search_rows

# The numbers of features that selection tries: about evenly spaced on a log scale.
_COUNTS = (1, 2, 3, 5, 8, 12, 20, 35, 60, 100)
# Draws of hyperparameters: more than any budget has time for.
_RANDOM_SEARCH_DRAWS = 200
_DEFAULT_SELECTOR = "l1"
# Each of these budgets adds a bag: beyond them the default search has time to spare.
_BAG_SECONDS = (50, 100)


def plan(shape: TableShape, settings: SearchSettings, reweighted: bool = False) -> list[Candidate]:
    named = list(dict.fromkeys(name for model in settings.models for name in _names(model, shape)))
    plain = [_candidate(name, shape) for name in named or default_portfolio(shape)]
    if settings.fewest_features:
        return list(_on_fewer_columns(plain, shape, settings.selector or _DEFAULT_SELECTOR))
    candidates = list(_with_variants(plain, shape, settings))
    if reweighted:
        firsts = [c for c in candidates if c.name in REPRESENTATIVES] or candidates[:1]
        candidates += [replace(c, name=f"{c.name}+reweighted", reweighted=True) for c in firsts]
    if settings.budget is not None:
        candidates += _for_budget(candidates, named, shape, settings.seed)
        bags = 1 + sum(settings.budget >= seconds for seconds in _BAG_SECONDS)
        # The families that are tuned are also those whose fits vary with the seed.
        return [replace(c, bags=bags) if FAMILIES[c.family].search_space else c for c in candidates]
    return candidates


def repeats(shape: TableShape, settings: SearchSettings) -> int:
    """Repeats of cross-validation. A short table's choices are noisy, and cheap to repeat."""
    return int(np.clip((settings.budget or 0) * 20 // max(shape.rows, 600), 1, 3))


def _names(model: str, shape: TableShape) -> list[str]:
    """A family's candidates, or the one that is named as `family:candidate`."""
    family = get_family(model.partition(":")[0])
    if ("classes" if shape.classes else "numbers") not in family.predicts:
        raise InputError(
            f"The model {family.name!r} predicts {family.predicts[0]} only, which this target "
            "does not hold. Leave it out of models, or set the task."
        )
    names = [f"{family.name}:{suffix}" if suffix else family.name for suffix in family.candidates]
    if model == family.name:
        return names
    if model not in names:
        raise InputError(f"{model!r} is no candidate. {suggestion(model, names)}")
    return [model]


def _candidate(name: str, shape: TableShape) -> Candidate:
    family_name, _, suffix = name.partition(":")
    family = FAMILIES[family_name]
    columns = SCREENED_COLUMNS if shape.wide else shape.columns
    rows = min(shape.rows, max_search_rows(shape.columns))
    most = family.max_stages and family.max_stages(rows, columns, shape.classes)
    return Candidate(name, family_name, dict(family.candidates[suffix]), max_stages=most)


def _with_variants(
    plain: list[Candidate], shape: TableShape, settings: SearchSettings
) -> Iterator[Candidate]:
    """Selection, transformation, imputation and generated features compete with doing without."""
    selector = settings.selector or _DEFAULT_SELECTOR
    for candidate in plain:
        if shape.skewed_target and candidate.name in ON_TRANSFORMED_TARGET:
            transformed = replace(candidate, name=f"{candidate.name}+transformed", transformed=True)
            # A named family must be free to do without; the portfolio has others that do.
            if settings.models:
                yield candidate
            candidate = transformed
        screened = _selecting(candidate, selector, (SCREENED_COLUMNS,))
        if shape.wide and not FAMILIES[candidate.family].simple:
            yield screened
            continue
        if candidate.name == FOR_GENERATED_FEATURES and settings.store_rows and not shape.large:
            kinds, parameters = ROW_VARIANT
            name = f"{candidate.name}+rare_crosses"
            yield replace(
                candidate, name=name, parameters=parameters, generated=kinds, holds_rows=True
            )
        # These come first, as racing can drop only a candidate that adds nothing to earlier ones.
        if candidate.name == FOR_GENERATED_FEATURES and shape.suits_generation:
            for label, (kinds, parameters) in GENERATED_VARIANTS.items():
                name = f"{candidate.name}+{label}"
                yield replace(candidate, name=name, parameters=parameters, generated=kinds)
        yield candidate
        if candidate.name == FOR_GENERATED_FEATURES and shape.follows_time:
            name = f"{candidate.name}+trend{'+transformed' * shape.skewed_target}"
            yield replace(
                candidate, name=name, parameters={"trend": True}, transformed=shape.skewed_target
            )
        if settings.selector and candidate.name != PREPROCESSING_PROBE:
            yield screened
        if candidate.name == PREPROCESSING_PROBE and not shape.large:
            yield replace(candidate, name=f"{candidate.name}+transformed", transformed=True)
            if shape.columns > 1 and (settings.selector or not shape.sparse_target):
                yield _along_counts(candidate, shape, selector)
            if shape.incomplete >= 0.1 and 1 < shape.columns <= 100:
                for imputer in ("chained", "neighbours"):
                    yield replace(candidate, name=f"{candidate.name}+{imputer}", imputer=imputer)


def _selecting(candidate: Candidate, selector: str, counts: tuple[int, ...]) -> Candidate:
    return replace(candidate, name=f"{candidate.name}+{selector}", selector=selector, counts=counts)


def _counts(shape: TableShape) -> tuple[int, ...]:
    return tuple(sorted({min(count, shape.columns) for count in _COUNTS}))


def _along_counts(linear: Candidate, shape: TableShape, selector: str) -> Candidate:
    """One stage for each number of columns, which draws the curve of score against that number."""
    return replace(_selecting(linear, selector, _counts(shape)), parameters={"penalties": (3.0,)})


def _on_fewer_columns(
    plain: list[Candidate], shape: TableShape, selector: str
) -> Iterator[Candidate]:
    quick = [c for c in plain if c.name in REPRESENTATIVES]
    for candidate in quick or plain:
        if candidate.name == PREPROCESSING_PROBE:
            yield _along_counts(candidate, shape, selector)
            continue
        for count in _counts(shape):
            name = f"{candidate.name}+{selector}:{count}"
            yield replace(_selecting(candidate, selector, (count,)), name=name)


def _for_budget(
    planned: list[Candidate], named: list[str], shape: TableShape, seed: int
) -> list[Candidate]:
    """What a budget buys: other families, slower learning, then a random hyperparameter search."""
    taken = {candidate.name.partition("+")[0] for candidate in planned}
    extra = [_candidate(n, shape) for n in budget_portfolio(shape) if not (n in taken or named)]
    patient = [_varied(c, "patient", p) for c in planned if (p := FAMILIES[c.family].patient)]
    tunable = [c for c in planned + extra if FAMILIES[c.family].search_space]
    random = np.random.default_rng(seed)
    draws: dict[tuple, Candidate] = {}
    for number in range(_RANDOM_SEARCH_DRAWS if tunable else 0):
        parent = tunable[number % len(tunable)]
        search_space = FAMILIES[parent.family].search_space
        drawn = {key: values[random.integers(len(values))] for key, values in search_space.items()}
        draws.setdefault((parent.name, *drawn.values()), _varied(parent, str(number + 1), drawn))
    added = [*extra[:2], *patient, *extra[2:], *draws.values()]
    return [replace(candidate, for_budget=True) for candidate in added]


def _varied(parent: Candidate, label: str, parameters: Mapping[str, Any]) -> Candidate:
    return replace(
        parent,
        name=f"{parent.name}#{label}",
        parameters={**parent.parameters, **parameters},
        max_stages=parent.max_stages and parent.max_stages + 2,
    )
