"""The entries of `--models` that name no family, as candidates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from outfold.core import user_code
from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.core.process import quiet
from outfold.core.settings.learn import SearchSettings
from outfold.learn.candidate import Candidate
from outfold.learn.models.own.columns import dtype_record
from outfold.learn.models.own.estimator import OwnEstimator
from outfold.learn.models.own.fitted import described
from outfold.learn.models.own.fitting import OWN
from outfold.learn.models.own.stored import StoredEstimator
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.scheduler import SkippedCandidate


def is_own(name: str) -> bool:
    family, colon, _ = name.partition(":")
    return name in user_code.given().by_name or (bool(colon) and family not in FAMILIES)


def without_own(settings: SearchSettings) -> SearchSettings:
    """If only the user's models are named, they are compared with the default portfolio."""
    families = tuple(name for name in settings.models if not is_own(name))
    return settings.model_copy(update={"models": families})


def own_candidates(
    models: Sequence[str], problem: Problem
) -> tuple[list[Candidate], list[SkippedCandidate]]:
    """Those that can be tried, and those already known to be undeliverable."""
    dtypes = user_code.given().dtypes
    records = {name: dtype_record(dtypes[name]) for name in problem.features if name in dtypes}
    candidates, skipped = [], []
    for name in filter(is_own, dict.fromkeys(models)):
        estimator = _estimator(name)
        _check_kind(name, estimator, problem)
        if problem.target.monotone:
            detail = "nothing can ensure that it is monotone, so it cannot join the ensemble"
            skipped.append(SkippedCandidate(name, "failed", detail))
            continue
        try:
            own = OwnEstimator(_stored(estimator), records).sendable()
            candidates.append(Candidate(name, OWN.name, {"estimator": own}))
        except Exception as error:
            detail = f"it cannot be stored without pickle ({described(error)})"
            skipped.append(SkippedCandidate(name, "failed", detail))
    return candidates, skipped


def for_refit(candidate: Candidate) -> Candidate:
    """A stored recipe's candidate, able to reach the workers."""
    if candidate.family != OWN.name:
        return candidate
    return replace(
        candidate, parameters={"estimator": candidate.parameters["estimator"].sendable()}
    )


def trust_own(models: Sequence[str]) -> None:
    """Naming a model names the code within it, so a stored model may use that too."""
    for name in filter(is_own, models):
        user_code.trust([] if name in user_code.given().by_name else [name])
        estimator = _estimator(name)
        with suppress(Exception):  # the search will report it
            _stored(estimator)


def _stored(estimator: Any) -> StoredEstimator:
    stored = StoredEstimator.of(estimator)
    stored.load()
    return stored


def _estimator(name: str) -> Any:
    """An unfitted copy. The name may be that of an estimator, its class or a function."""
    from sklearn.base import clone

    if name in FAMILIES:
        raise InputError(f"{name!r} is one of Outfold's families. Give your model another name.")
    found = user_code.resolve(name, "model")
    try:
        with quiet(), user_code.current_folder_importable():
            made = found() if isinstance(found, type) or not hasattr(found, "fit") else found
            if not hasattr(made, "predict") and not hasattr(made, "predict_proba"):
                raise TypeError(f"this {type(made).__name__} cannot predict")
            return clone(made)
    except Exception as error:
        raise InputError(
            f"The model {name!r} gives no scikit-learn estimator ({described(error)}). Give an "
            "estimator, or a function that takes no arguments and returns one."
        ) from error


def _check_kind(name: str, estimator: Any, problem: Problem) -> None:
    from sklearn.utils import get_tags

    target = problem.target
    try:
        kind = get_tags(estimator).estimator_type
    except AttributeError:  # it does not inherit from BaseEstimator
        return
    if kind == ("regressor" if target.classes else "classifier"):
        raise InputError(
            f"The model {name!r} is a {kind}, but {target.name!r} is a {target.task} target. Give "
            "another model, or set the task."
        )
