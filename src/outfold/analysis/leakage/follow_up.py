"""Follow-up time as a leak: it ends at the event, so it is known only once the outcome is.

Under right censoring the events have the shorter times, begin soon after zero, and are scarce among
the longest times. A customer's tenure looks the same and is known beforehand, so the names of the
column and of the target decide how plain that pattern must be.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.core.problem import Problem, Target
from outfold.core.rounding import percent
from outfold.data.structure.columns import inspected_rows
from outfold.data.structure.names import words_of

_EVENTS = (
    r"cens\w*|status|stat|events?|evt|delta|deaths?|dead|died?|deceased|alive|mortality|surviv\w+"
    r"|relapsed?|recur\w*|progress\w+|fail\w*|arrest"
)
_EVENT = re.compile(rf"\b([a-z]{{0,3}}(status|stat|event|cens)|{_EVENTS})\b|^d$")
_NO_EVENT = re.compile(r"alive|living|surviv|cens")
# A name is made of these words alone, so `time_to_work` and `follow_up_calls` are no follow-up.
_TIME = re.compile(
    r"[a-z]{0,3}times?|t|days?|weeks?|wks?|months?|mos?|years?|yrs?|hours?|dur|durat\w*|length"
    r"|spell|t?stop|exit"
)
_FOLLOW_UP = re.compile(
    rf"(follow(ed|up)?|fup?|surv\w*|obs(erved|ervation)?|os|pfs|dfs|rfs|efs|risk|person|{_EVENTS})"
    r"(time|days|months|years)?|lenfol|tte"
)
_ALONE = re.compile(r"follow ?up|fup?|tte|lenfol|surv(ival)?|os|pfs|dfs|rfs|efs")
_FILLERS = {"to", "until", "till", "at", "in", "of", "up", "or", "last", "total", "overall", "free"}

_MAX_STATES = 4  # censored, and a few competing events
_MIN_EACH = 5  # rows with an event, and without
# Events fall on any day. The term of a loan takes a few round values.
_MIN_TIMES, _MAX_HEAPED = 10, 0.4
# The first tenth of the events comes before this share of the censored rows' median time.
_EARLY = 0.6
# Of a rank test. The second is for a column and a target that are both named for the part.
_Z, _Z_IF_NAMED = 4.0, 1.96
# Where the names say little, the time must all but tell the event, and the longest tenth of the
# times must have under this share of the usual event rate.
_PLAIN_AUC, _SCARCE = 0.8, 0.2
# A mere risk factor, such as a tumour's grade, shortens follow-up less than this.
_CLEAR_AUC = 0.65


@dataclass(frozen=True)
class Censoring:
    """How a column's values differ between the rows with an event and the others."""

    # The chance that a row with an event has the shorter time, and its z-score.
    auc: float
    z: float
    # Event rates among the shortest and the longest tenth of the times, and in all rows.
    first: float
    last: float
    overall: float
    # Whether the events' times are spread as times to an event are.
    spread: bool


def follow_up_findings(problem: Problem, keep: Collection[str] = ()) -> list[Finding]:
    target = problem.target
    if not 2 <= len(target.classes) <= (_MAX_STATES if _names_an_event(target) else 2):
        return []
    rows, found = inspected_rows(len(problem)), dict[str, Censoring]()
    for name, column in problem.features.select_dtypes("float").items():
        if name in keep or not (hint := _hint(str(name), target)):
            continue
        times, y = column.to_numpy()[rows], problem.y[rows]
        for censored in _censored_classes(target):
            pattern = censoring(times, y != censored)
            if pattern and _is_follow_up(pattern, hint, _names_an_event(target)):
                found.setdefault(str(name), pattern)
    return [_finding(found, target)] if found else []


def censoring(times: Floats, event: Ints) -> Censoring | None:
    """None if these cannot be times, or there are too few rows to tell."""
    times, event = times[~np.isnan(times)], event[~np.isnan(times)]
    events, others = int(event.sum()), int((~event).sum())
    if min(events, others) < _MIN_EACH or times.min() < 0:
        return None
    ranks = pd.Series(times).rank().to_numpy()
    auc = (ranks[~event].mean() - (others + 1) / 2) / events
    counts = np.sort(np.unique(times[event], return_counts=True)[1])
    low, high = np.quantile(times, [0.1, 0.9])
    return Censoring(
        float(auc),
        float((auc - 0.5) / np.sqrt((len(times) + 1) / (12 * events * others))),
        float(event[times <= low].mean()),
        float(event[times >= high].mean()),
        events / len(times),
        len(counts) >= _MIN_TIMES
        and counts[-2:].sum() <= _MAX_HEAPED * events
        and np.quantile(times[event], 0.1) <= _EARLY * np.median(times[~event]),
    )


def _is_follow_up(pattern: Censoring, hint: str, names_an_event: bool) -> bool:
    if hint == "follow-up" and names_an_event:
        return abs(pattern.z) >= _Z_IF_NAMED
    if not pattern.spread or pattern.last >= pattern.overall:
        return False
    if names_an_event:
        return pattern.z >= _Z_IF_NAMED
    plain = pattern.auc >= _PLAIN_AUC and pattern.last <= _SCARCE * pattern.overall
    return pattern.z >= _Z and (pattern.auc >= _CLEAR_AUC if hint == "follow-up" else plain)


def _hint(name: str, target: Target) -> str | None:
    """Whether it is named as follow-up or as the time of the target, or just as a time."""
    words, own = [w for w in words_of(name) if w not in _FILLERS], words_of(target.name)
    if not words or all(map(_TIME.fullmatch, own or [""])):
        return None
    if _ALONE.fullmatch(" ".join(words_of(name))):
        return "follow-up"
    # As `churn` is to `churned`, or `rel` to `relstat`.
    of_target = [w for w in words if len(w) > 2 and any(each.startswith(w) for each in own)]
    specific = of_target + [w for w in words if _FOLLOW_UP.fullmatch(w)]
    if not all(w in specific or _TIME.fullmatch(w) for w in words):
        return None
    is_time = any(
        _TIME.fullmatch(w) or w.endswith(("time", "days", "months", "years")) for w in words
    )
    if is_time:
        return "follow-up" if specific else "time"
    return "time" if of_target == words and _names_an_event(target) else None


def _names_an_event(target: Target) -> bool:
    """By its labels if they are words, since `status` may as well be good or bad."""
    labels = " ".join(words_of(" ".join(map(str, target.classes))))
    is_flag = set(labels.split()) <= {"yes", "no", "y", "n", "true", "false"}
    return bool(_EVENT.search(" ".join(words_of(target.name)) if is_flag else labels))


def _censored_classes(target: Target) -> list[int]:
    """The classes that may stand for no event: by its label, or else the lowest code."""
    labels = [str(label).lower() for label in target.classes]
    if named := [at for at, label in enumerate(labels) if _NO_EVENT.search(label)]:
        return named
    either = _NO_EVENT.search(target.name.lower()) or len(labels) > 2
    lowest = [at for at, label in enumerate(labels) if label in ("0", "no", "n", "false")]
    lowest = lowest or [at for at, label in enumerate(labels) if label == "1"]
    return lowest if lowest and not either else list(range(len(labels)))


def _finding(found: dict[str, Censoring], target: Target) -> Finding:
    names = sorted(found, key=lambda name: -found[name].auc)
    name, pattern = names[0], found[names[0]]
    message = (
        f"{listing(names)} {'looks' if len(names) == 1 else 'look'} like follow-up time, which "
        f"ends at the event and so gives {target.name!r} away: {percent(pattern.first)} of the "
        f"rows with the shortest {name!r} have the event, and {percent(pattern.last)} of those "
        f"with the longest. To fit an event rate, pass --exposure {name}"
        + (" and name the others in --drop" if len(names) > 1 else "")
        + ". If a column is known beforehand, name it in --keep. Until then the model is not "
        "registered."
    )
    return Finding("leak", "warned", message, tuple(names), value=pattern.auc)
