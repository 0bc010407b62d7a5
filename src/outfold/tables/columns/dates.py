"""Dates and times in their common spellings, as instants in UTC."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.arrays import Floats, Ints
from outfold.tables.columns.cells import GAP_WORDS, Distinct, compatible, mask, matches
from outfold.tables.columns.numbers import parse_numbers
from outfold.tables.columns.outcome import Outcome, Style
from outfold.tables.schema import ColumnFormat

_MONTHS = [
    "jan january januar janvier janv enero ene",
    "feb february februar février févr febrero",
    "mar march märz mär mrz mars marzo",
    "apr april avril avr abril abr",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet juil julio",
    "aug august août agosto ago",
    "sep sept september septembre septiembre",
    "oct october oktober okt octobre octubre",
    "nov november novembre noviembre",
    "dec december dezember dez décembre déc diciembre dic",
]
_MONTH_OF = {name: month for month, names in enumerate(_MONTHS, 1) for name in names.split()}
_NAME = "[a-zäéû]{3,10}"
# Spellings that are rewritten as three parts and a time before they are parsed.
_REWRITES = [
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (r"^((?:19|20)\d\d)[-/](\d\d)$", r"\1-\2-01"),
    (rf"^({_NAME}|\d\d)[-/ ]((?:19|20)\d\d)$", r"\2-\1-01"),
    (rf"^(\d\d?)({_NAME})(\d{{4}}|\d\d)\b", r"\1 \2 \3"),
    (r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (rf"^({_NAME} +\d\d?) (\d\d:\d\d:\d\d) (\d{{4}})$", r"\1 \3 \2"),
]
_WRITTEN = (
    rf"^(?P<a>\d{{1,4}}|{_NAME})(?P<joint>[-/., ]+)(?P<b>\d\d?|{_NAME})[-/., ]+(?P<c>\d{{1,4}})\.?"
    r"(?:(?:t|,? +|:| at )(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d)(?:[.,](?P<fraction>\d{1,9}))?)? ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_TWO_PARTS = r"\d\D+\d|^\D{3,10} ?\d{4}$"
_NOT_A_TIME = np.datetime64("NaT", "us")
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def parse_dates(texts: pa.Array) -> tuple[dict[str, Floats], Ints]:
    """Each text under each order, NaT where it does not fit; and which can be year first.

    A text that tells its own order, by a month's name or a year in front, is the same under all.
    """
    texts = pc.utf8_lower(compatible(texts))
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    found = pc.extract_regex(texts, _WRITTEN)
    part = {f.name: each.fill_null("") for f, each in zip(found.type, found.flatten(), strict=True)}
    a, b, c = (_whole(part[key]) for key in "abc")
    a_width, b_width, c_width = (pc.utf8_length(part[key]).to_numpy() for key in "abc")
    a_month, b_month = _month(part["a"]), _month(part["b"])
    first_year, last_year = _year(a, a_width), _year(c, c_width)
    month = np.where(b_month > 0, b_month, b)
    days = {
        "dmy": _day(last_year, month, a),
        "mdy": _day(last_year, np.where(a_month > 0, a_month, a), b),
        "ymd": _day(first_year, month, np.where(c_width <= 2, c, 0)),
    }
    told = {"ymd": (a_width == 4) & (a > 0), "mdy": a_month > 0, "dmy": b_month > 0}
    own = np.select(list(told.values()), [days[order] for order in told], _NOT_A_TIME)
    tells = np.logical_or.reduce(list(told.values()))
    # 1.2.10 is the number of a version.
    version = matches(part["joint"], r"^\.$") & (c_width <= 2) & (a_width + b_width < 4) & ~tells
    time = np.where(version, np.timedelta64("NaT", "us"), _time_of_day(part))
    instants = {order: np.where(tells, own, day) + time for order, day in days.items()}
    return instants, ~tells & matches(part["joint"], "^-$")


def _whole(texts: pa.Array) -> Ints:
    digits = pc.if_else(pc.ascii_is_decimal(texts), texts, pa.scalar("0", texts.type))
    return digits.cast(pa.int64()).to_numpy()


def _month(texts: pa.Array) -> Ints:
    position = pc.index_in(texts, pa.array(list(_MONTH_OF), texts.type)).fill_null(-1)
    return np.array([*_MONTH_OF.values(), 0])[position.to_numpy()]


def _year(number: Ints, width: Ints) -> Ints:
    """Two digits stand for 1969 to 2068, as in POSIX. Zero where there is no year."""
    return np.select([width == 4, width == 2], [number, (number - 69) % 100 + 1969], 0)


def _day(year: Ints, month: Ints, day: Ints) -> Floats:
    start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = start.astype("datetime64[D]") + (day - 1)
    real = (year > 0) & (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == start)
    return np.where(real, date.astype("datetime64[us]"), _NOT_A_TIME)


def _time_of_day(part: dict[str, pa.Array]) -> Floats:
    hour = _whole(part["hour"])
    morning, evening = (mask(pc.equal(part["half"], half)) for half in ("am", "pm"))
    clock = np.where((morning | evening) & (hour <= 12), hour % 12 + 12 * evening, hour)
    zone = 60 * _whole(part["zone_hour"]) + _whole(part["zone_minute"])
    zone = np.where(mask(pc.equal(part["sign"], "-")), -zone, zone)
    seconds = 60 * (60 * clock + _whole(part["minute"]) - zone) + _whole(part["second"])
    micros = seconds * 10**6 + _whole(pc.ascii_rpad(part["fraction"], 9, "0")) // 1000
    return np.where(hour <= 24, micros.astype("timedelta64[us]"), np.timedelta64("NaT", "us"))


def dates_from_numbers(number: Floats) -> Floats:
    """Dates as 20260403, a spreadsheet's day numbers, or seconds or milliseconds since 1970."""
    number = np.where(abs(number) < 1e13, number, 0)
    whole = number.astype(np.int64)
    millis = np.select(
        [(number >= 1e4) & (number < 1e5), (number >= 1e8) & (number < 1e10), abs(number) >= 1e10],
        [np.round((number - 25569) * 86400) * 1000, number * 1000, number],
        np.nan,
    )
    compact = _day(whole // 10_000, whole // 100 % 100, whole % 100)
    counted = np.round(millis).astype("datetime64[ms]").astype("datetime64[us]")
    return np.where((number >= 1e7) & (number < 3e7), compact, counted)


def read_dates(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    """The column as instants or, when guessing, None if it is something else."""
    gaps = column.gaps(GAP_WORDS | {"0000-00-00", "0000-00-00 00:00:00"}, style.missing)
    filled = ~column.blank & ~gaps
    if guessing and not _may_be_dates(column.texts.take(column.sample(filled))):
        return None
    instants, dashed = parse_dates(column.texts)
    fits = {order: filled & ~np.isnat(values) for order, values in instants.items()}
    settled = style.date_order or (known.date_order if known else None)
    order = settled or max(fits, key=lambda order: _support(column, fits, order, dashed))
    values = np.where(filled, instants[order], _NOT_A_TIME)
    strays = filled & ~fits[order]
    readable = fits["dmy"] | fits["mdy"] | fits[order]
    bad, good = column.cells(filled & ~readable), column.cells(readable)
    if guessing and bad > 0.1 * (good + bad) and not (bad == 1 and good >= 2):
        return None
    marks = {"missing_words": gaps}
    if not guessing and strays.any():
        values[strays] = dates_from_numbers(parse_numbers(column.texts.filter(strays)).by_mark["."])
        marks["numeric_dates"] = strays & ~np.isnat(values)
    marks["unreadable"] = filled & np.isnat(values)
    fault = None
    rivals = [other for other in fits if other != order and (other != "ymd" or dashed.any())]
    differs = {other: fits[order] & (instants[other] != instants[order]) for other in rivals}
    if (against := strays & readable).any():
        fault = (
            f"is read {_ORDERS[order]}, which does not fit {column.first(against)}. Write all "
            "dates in one order, and name it with --date-order dmy or --date-order mdy."
        )
    elif not settled:
        for other in rivals:
            if differs[other].any() and fits[other][fits[order]].all():
                fault = (
                    f"holds dates such as {column.first(differs[other])}, which all fit both "
                    f"{_ORDERS[order]} and {_ORDERS[other]}. Say which with --date-order {order} "
                    f"or --date-order {other}."
                )
                break
    decided = settled or (order if any(each.any() for each in differs.values()) else None)
    return Outcome(values[column.codes], ColumnFormat("datetime", date_order=decided), marks, fault)


def _support(column: Distinct, fits: dict[str, Ints], order: str, dashed: Ints) -> int:
    """How many cells fit. A short year goes first only where nothing else explains the column."""
    cells = column.cells(fits[order])
    return cells if order != "ymd" or dashed.any() else int(0.9 * cells)


def _may_be_dates(sample: pa.Array) -> bool:
    if not len(sample) or matches(sample, _TWO_PARTS).mean() < 0.5:
        return False
    instants, _ = parse_dates(sample)
    return bool((~np.isnat(np.stack(list(instants.values())))).any(axis=0).mean() >= 0.5)
