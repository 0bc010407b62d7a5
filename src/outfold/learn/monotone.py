"""Monotone constraints: the columns that may have one, and the candidates that can keep it.

An ensemble is monotone by construction. A constrained column reaches each member as one number,
through increasing transforms alone, and nothing else is derived from it. Each member is monotone
in that number, and members are added up with non-negative weights.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from outfold.core.errors import InputError, listing
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.data.columns.words import is_boolean
from outfold.data.names import find_column, fold
from outfold.learn.candidate import Candidate
from outfold.learn.models.registry import FAMILIES

# The others fill a missing value from the rest of its row.
_INDEPENDENT_IMPUTER = "simple"


def with_constraints(problem: Problem, settings: SearchSettings) -> Problem:
    """The problem, with the constraints that the settings name on its target."""
    target, signs = problem.target, dict[str, int]()
    known = dict.fromkeys([*problem.features, *problem.context, *problem.dropped, target.name])
    for flag, names, sign in (
        ("--increasing", settings.increasing, 1),
        ("--decreasing", settings.decreasing, -1),
    ):
        for name in (find_column(name, known, flag) for name in names):
            if signs.setdefault(name, sign) != sign:
                raise InputError(
                    f"{name!r} is named in both --increasing and --decreasing. Choose one, or use "
                    "--drop if it is to have no effect."
                )
            _check_column(problem, name, flag)
    if signs and target.classes and target.positive is None:
        raise InputError(
            f"{target.name!r} has {len(target.classes)} classes, so there is no one probability "
            "to keep monotone. If they are ordered, write them as numbers and pass --task "
            "regression. Otherwise leave out --increasing and --decreasing."
        )
    return replace(problem, target=replace(target, monotone=signs)) if signs else problem


def _check_column(problem: Problem, name: str, flag: str) -> None:
    if name not in problem.features:
        reason = problem.dropped.get(name, "target")
        raise InputError(
            f"{flag} names {name!r}, which is no feature ({reason}). Leave it out of {flag}, or "
            "make it one: take it out of the other setting that names it, or name it in --keep."
        )
    column = problem.features[name]
    if column.dtype.kind not in "fM" and not is_boolean(column):
        raise InputError(
            f"{flag} names {name!r}, whose values have no order. It takes numbers, dates and "
            "booleans. Write ordered levels as numbers, or if they are, pass "
            f"--types '{name}=number'."
        )


def is_constrained(columns: Iterable[str], settings: SearchSettings) -> bool:
    named = set(map(fold, (*settings.increasing, *settings.decreasing)))
    return not named.isdisjoint(map(fold, columns))


def column_signs(target: Target, sources: Sequence[str]) -> dict[int, int]:
    """The constraints on a matrix whose columns come from these sources, as a family needs them.

    A source's first column is its value. A later one can only mark where that is missing.
    """
    # Families model the second class, which need not be the positive one.
    turn = -1 if target.positive == 0 else 1
    return {sources.index(n): turn * sign for n, sign in target.monotone.items() if n in sources}


def monotone_candidates(
    candidates: list[Candidate], target: Target, named: bool, stored: bool = False
) -> list[Candidate]:
    """Those that keep the constraints. A `named` family must, as must a `stored` recipe."""
    if not target.monotone:
        return candidates
    unable = [each.family for each in candidates if not FAMILIES[each.family].monotone]
    kept = [c for c in candidates if c.family not in unable and c.imputer == _INDEPENDENT_IMPUTER]
    if stored and (lost := [each.name for each in candidates if each not in kept]):
        raise InputError(
            f"The model to refit holds {listing(lost)}, which cannot be made monotone. Leave out "
            "--refit, to search afresh."
        )
    if named and unable:
        able = [name for name, family in FAMILIES.items() if family.monotone]
        raise InputError(
            f"{listing(list(dict.fromkeys(unable)))} cannot be made monotone. With --increasing or "
            f"--decreasing, choose --models from {', '.join(able)}."
        )
    return kept
