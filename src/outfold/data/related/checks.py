"""Findings about keys: how many match, how they are spelt, and whether they repeat."""

from scipy.special import bdtr

from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.data.notes import counted
from outfold.data.related.database import Database
from outfold.data.related.definitions import Link
from outfold.data.related.joins import Indexed, Matches
from outfold.data.related.keys import shown

# As in the contract: a share warns once it has moved by ten points, or by half if that is less,
# and fails below a tenth of what it was, where a fresh batch would do so once in a thousand.
_MOVED, _COLLAPSED, _BY_CHANCE = 0.1, 0.1, 1e-3
# Fewer rows may well all be of new customers, so they only warn.
_ROWS_TO_FAIL = 20
# If fewer of a table's keys than this repeat, it was probably meant to be a lookup.
_STRAY_REPEATS = 0.02


def key_name(link: Link) -> str:
    parent = f" of {link.to!r}" if link.to else ""
    return f"{listing(link.left_on)}{parent}"


def repeated_keys(database: Database, table: Indexed) -> tuple[int, int, str | None]:
    """How many keys there are, how many have several rows, and one of those."""
    return database.row(
        f"""SELECT count(*), count(*) FILTER (size > 1), min(spelt) FILTER (size > 1) FROM (
            SELECT min(spelt) AS spelt, sum(size) AS size FROM {table.keys} GROUP BY k)"""
    )


def repeat_findings(database: Database, link: Link, table: Indexed, new: bool) -> list[Finding]:
    """In training, where the link is `new`, repeats decide whether it is a lookup."""
    keys, repeated, example = repeated_keys(database, table)
    found = (
        f"In the related table {link.name!r}, {repeated:,} of {counted(keys, 'key')} in "
        f"{listing(link.right_on)} have several rows, such as {shown(example)}"
    )
    if repeated and link.lookup:
        message = f"{found}. In training each had one, to be looked up. Remove the extra rows."
        return [Finding("repeated_key", "failed", message, link.left_on, value=repeated)]
    if new and not link.time and 0 < repeated < _STRAY_REPEATS * keys:
        message = (
            f"{found}. So its rows are aggregated, not looked up. If each key should have one "
            "row, remove the others."
        )
        return [Finding("repeated_key", "warned", message, link.left_on, value=repeated)]
    return []


def spelling_findings(link: Link, matches: Matches) -> list[Finding]:
    if not matches.respelt:
        return []
    ours, theirs = map(shown, matches.spellings)
    message = (
        f"{key_name(link)} and the related table {link.name!r} spell the key of "
        f"{counted(matches.respelt, 'row')} differently, as in {ours} and {theirs}. They were "
        "joined as one key. Spell them alike, to be sure."
    )
    return [Finding("key_spelling", "warned", message, link.left_on, value=matches.respelt)]


def match_findings(link: Link, matches: Matches, least: float | None) -> list[Finding]:
    """A later batch against training. `least` is the user's own limit."""
    usual, rows, rate = link.match_rate, matches.rows, matches.rate
    found = (
        f"{matches.matched:,} of {counted(rows, 'row')} ({rate:.0%}) have "
        f"{'an earlier row' if link.time else 'a match'} in the related table {link.name!r} by "
        f"{key_name(link)}, against {usual:.0%} in training."
    )
    collapsed = rows >= _ROWS_TO_FAIL and _is_below(
        matches.matched, rows, _COLLAPSED * usual, usual
    )
    failed = collapsed if least is None else rows > 0 and rate < least
    fell = _is_below(matches.matched, rows, max(usual - _MOVED, usual / 2), usual)
    if not (failed or fell or (rows and not matches.matched and usual > 0.5)):
        return [Finding("match_rate", "passed", found, link.left_on, value=rate)]
    lost = f" It lacks {shown(matches.lost)}, for one." if matches.lost else ""
    message = f"{found}{lost} Check that the table is up to date, and how it spells its keys."
    message += " If such a batch is expected, lower its min_match_rate, say to 0." * failed
    return [
        Finding("match_rate", "failed" if failed else "warned", message, link.left_on, value=rate)
    ]


def stale_findings(link: Link, matches: Matches, age: str) -> list[Finding]:
    usual, rows = 1 - link.stale_rate, matches.rows
    if not matches.stale or not _is_below(rows - matches.stale, rows, usual - _MOVED, usual):
        return []
    message = (
        f"The related table {link.name!r} ends more than {age} before the as_of of "
        f"{counted(matches.stale, 'row')}, so they seem to have no recent history, and the "
        "model's score does not hold for them. Give the table as it is now."
    )
    return [Finding("stale_table", "warned", message, value=matches.stale)]


def _is_below(count: int, rows: int, bound: float, usual: float) -> bool:
    """Whether a share is below the bound, and further below the usual one than chance explains."""
    return bool(count < bound * rows and bdtr(count, rows, usual) < _BY_CHANCE)
