"""Which candidates are tried, and in what order: from the table's shape, never from the clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from outfold.core.errors import InputError, suggestion
from outfold.core.problem import Problem
from outfold.core.settings.search import SearchSettings
from outfold.learn.candidate import Candidate
from outfold.learn.models.registry import FAMILIES, get_family
from outfold.learn.models.target_transform import box_cox_power

_COUNTS = (1, 2, 3, 5, 8, 12, 20, 35, 60, 100)
_SCREENED_COLUMNS = 60
_LARGE_CELLS = 8_000_000
# These take a skewed target evened, and the rest take it as it is.
_TRANSFORMED = (
    "additive",
    "gaussian_process",
    "neural",
    "boosting:arithmetic",
    "boosting:shallow",
    "linear_boosting",
)
_TUNED_CANDIDATES = 200


@dataclass(frozen=True)
class TableShape:
    rows: int
    columns: int
    classes: int
    # The share of rows with a gap among the numbers.
    incomplete: float
    skewed_target: bool

    @classmethod
    def of(cls, problem: Problem) -> Self:
        numbers = problem.features[:: 1 + len(problem) // 5000].select_dtypes("number")
        classes = len(problem.target.classes)
        return cls(
            len(problem),
            problem.features.shape[1],
            classes,
            float(numbers.isna().any(axis=1).mean()),
            problem.target.task == "regression"
            and box_cox_power(problem.y[:: 1 + len(problem) // 100_000]) != 1,
        )

    @property
    def cells(self) -> int:
        return self.rows * self.columns * (self.classes if self.classes > 2 else 1)

    @property
    def wide(self) -> bool:
        return self.columns > 300 or self.columns > max(self.rows, _SCREENED_COLUMNS)


def plan(shape: TableShape, settings: SearchSettings, reweighted: bool = False) -> list[Candidate]:
    named = list(dict.fromkeys(name for model in settings.models for name in _names(model, shape)))
    plain = [_candidate(name, shape) for name in named or _portfolio(shape)]
    selector = settings.selector or "l1"
    if settings.fewest_features:
        return list(_on_fewer_columns(plain, shape, selector))
    candidates = list(_with_variants(plain, shape, selector, settings))
    if reweighted:
        firsts = [c for c in candidates if c.name in ("linear", "boosting")] or candidates[:1]
        candidates += [replace(c, name=f"{c.name}+reweighted", reweighted=True) for c in firsts]
    if settings.budget is not None:
        candidates += _further(candidates, named, shape, settings.seed)
    return candidates


def repeats(shape: TableShape, settings: SearchSettings) -> int:
    """How often the folds are dealt. A short table's choices are noisy, and cheap to repeat."""
    return int(np.clip((settings.budget or 0) * 20 // max(shape.rows, 600), 1, 3))


def _portfolio(shape: TableShape) -> list[str]:
    """What earns its time, the most dependable first."""
    network = "neural" if shape.rows <= 5000 else "neural:gentle"
    if shape.cells > _LARGE_CELLS:
        return ["linear", "boosting", network]
    names = ["linear", "boosting", "boosting:arithmetic", network, "additive"]
    if shape.rows <= 100_000:
        names += ["gaussian_process"]
    if shape.cells <= 300_000:
        names += ["boosting:shallow", "forest:random"]
    if shape.cells <= 60_000:
        names += ["boosting:random", "linear_boosting"]
    return names + ["lda"] * bool(shape.classes)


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
    columns = _SCREENED_COLUMNS if shape.wide else shape.columns
    most = family.max_stages and family.max_stages(shape.rows, columns, shape.classes)
    return Candidate(name, family_name, dict(family.candidates[suffix]), max_stages=most)


def _with_variants(
    plain: list[Candidate], shape: TableShape, selector: str, settings: SearchSettings
) -> Iterator[Candidate]:
    """Selection, transformation and imputation compete with doing without."""
    for candidate in plain:
        if shape.skewed_target and candidate.name in _TRANSFORMED:
            transformed = replace(candidate, name=f"{candidate.name}+transformed", transformed=True)
            # A named family must be free to do without; the portfolio has others that do.
            if settings.models:
                yield candidate
            candidate = transformed
        screened = _selecting(candidate, selector, (_SCREENED_COLUMNS,))
        if shape.wide and not FAMILIES[candidate.family].simple:
            yield screened
            continue
        yield candidate
        if settings.selector and candidate.name != "linear":
            yield screened
        if candidate.name == "linear" and shape.cells <= _LARGE_CELLS:
            yield replace(candidate, name="linear+transformed", transformed=True)
            if shape.columns > 1:
                yield _along_counts(candidate, shape, selector)
            if shape.incomplete >= 0.1 and 1 < shape.columns <= 100:
                for imputer in ("chained", "neighbours"):
                    yield replace(candidate, name=f"linear+{imputer}", imputer=imputer)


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
    quick = [c for c in plain if c.name in ("linear", "boosting")]
    for candidate in quick or plain:
        if candidate.name == "linear":
            yield _along_counts(candidate, shape, selector)
            continue
        for count in _counts(shape):
            name = f"{candidate.name}+{selector}:{count}"
            yield replace(_selecting(candidate, selector, (count,)), name=name)


def _further(
    planned: list[Candidate], named: list[str], shape: TableShape, seed: int
) -> list[Candidate]:
    """What a budget buys: other families, patient twins, then seeded draws of parameters."""
    others = ["boosting:shallow", "neural", "neural:gentle", "boosting:random"]
    if shape.rows <= 50_000:
        others += ["forest:random", "linear_boosting", "lasso", "svm"]
    taken = {candidate.name.partition("+")[0] for candidate in planned}
    extra = [_candidate(n, shape) for n in others if not (n in taken or named or shape.wide)]
    patient = [_varied(c, "patient", p) for c in planned if (p := FAMILIES[c.family].patient)]
    tunable = [c for c in planned + extra if FAMILIES[c.family].search_space]
    random = np.random.default_rng(seed)
    draws: dict[tuple, Candidate] = {}
    for number in range(_TUNED_CANDIDATES if tunable else 0):
        parent = tunable[number % len(tunable)]
        search_space = FAMILIES[parent.family].search_space
        drawn = {key: values[random.integers(len(values))] for key, values in search_space.items()}
        draws.setdefault((parent.name, *drawn.values()), _varied(parent, str(number + 1), drawn))
    return [*extra[:2], *patient, *extra[2:], *draws.values()]


def _varied(parent: Candidate, label: str, parameters: Mapping[str, Any]) -> Candidate:
    return replace(
        parent,
        name=f"{parent.name}#{label}",
        parameters={**parent.parameters, **parameters},
        max_stages=parent.max_stages and parent.max_stages + 2,
    )
