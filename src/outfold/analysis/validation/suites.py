"""Expectation suites, in Great Expectations' JSON form."""

from collections.abc import Collection
from typing import Any

from outfold.core.findings import CATALOGUE

Suite = dict[str, Any]
Expectation = dict[str, Any]

# Where, in its `meta`, a learnt suite keeps the expectations that hold only of parsed values.
AFTER_PARSING = "expectations_after_parsing"
_CODES = [code for code, entry in CATALOGUE.items() if entry.phrase and not entry.counts]


def meta_of(owner: Suite | Expectation) -> dict[str, Any]:
    return owner.get("meta") or {}


def expectations_of(suite: Suite) -> list[Expectation]:
    return [*suite["expectations"], *meta_of(suite).get(AFTER_PARSING, ())]


def code_of(expectation: Expectation) -> str:
    """The code of its finding, which is "expectation" for one that a user wrote."""
    code = meta_of(expectation).get("check")
    return str(code) if code in _CODES and "column" in expectation["kwargs"] else "expectation"


def column_of(expectation: Expectation) -> str | None:
    # Some stored contracts test a derived column, and name its source under "of".
    name = meta_of(expectation).get("of") or expectation["kwargs"].get("column")
    return name if isinstance(name, str) else None


def needs_every_row(contract: Suite | None, extra_suite: object) -> bool:
    """A sample answers the learnt expectations, but not a user's own, such as one of uniqueness."""
    expectations = expectations_of(contract) if contract else ()
    return bool(extra_suite) or any(code_of(each) == "expectation" for each in expectations)


def without_values(suite: Suite, columns: Collection[str]) -> Suite:
    """The suite with nothing that was learnt of these columns but their names."""

    def kept(expectations: list[Expectation]) -> list[Expectation]:
        return [
            each
            for each in expectations
            if column_of(each) not in columns or code_of(each) in ("missing_column", "expectation")
        ]

    meta = suite["meta"] | {AFTER_PARSING: kept(suite["meta"][AFTER_PARSING])}
    return suite | {"expectations": kept(suite["expectations"]), "meta": meta}
