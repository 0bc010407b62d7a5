"""The settings of related tables: where each one is, and how it links to the main table."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_serializer, model_validator

from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, suggestion
from outfold.core.settings.base import Settings
from outfold.core.settings.data import FormatSettings
from outfold.core.settings.parsing import parse_settings

_DELAY = re.compile(r"(\d+(?:\.\d+)?) *(?:(second|minute|hour|day|week)s?)?")
_DAYS = {"second": 1 / 86_400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, None: 1}


class RelatedTable(FormatSettings):
    """One entry of `related`. After training, `data` is enough: the model knows the link."""

    data: str = Field(description="the table: a file, a folder or a database URL")
    left_on: tuple[str, ...] = Field(default=(), description="the key in the table it hangs from")
    right_on: tuple[str, ...] = Field(default=(), description="its own key (default: left_on)")
    to: str | None = Field(default=None, description="the related table that it hangs from")
    time: str | None = Field(default=None, description="the column that says when a row happened")
    delay: str | None = Field(default=None, description="how late its rows arrive, as '2 days'")
    drop: tuple[str, ...] = Field(default=(), description="a column to leave out")
    keep: tuple[str, ...] = Field(default=(), description="a column that is known beforehand")
    min_match_rate: float | None = Field(
        default=None, ge=0, le=1, description="the share of keys that must match in a later batch"
    )

    @property
    def delay_length(self) -> float:
        """In days, or in the time column's own units if that holds numbers."""
        parts = _DELAY.fullmatch((self.delay or "0").strip().lower())
        if parts is None:
            raise InputError(
                f"The delay cannot be {self.delay!r}. Give a number of seconds, minutes, hours, "
                "days or weeks, such as '2 days'."
            )
        return float(parts[1]) * _DAYS[parts[2]]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.delay_length and not self.time:
            raise ValueError("delay has no effect without time: name the time column too.")
        if self.left_on and self.right_on and len(self.left_on) != len(self.right_on):
            raise ValueError("left_on and right_on must name the same number of columns.")
        return self

    @model_serializer(mode="wrap", when_used="json")
    def _masked(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        values = serialize(self).items()
        return {key: without_secrets(v) if isinstance(v, str) else v for key, v in values}


class RelatedSettings(Settings):
    related: dict[str, RelatedTable] = Field(
        default={},
        description="a related table: NAME=DATA for a stored model, and to train, "
        "{NAME: {data: DATA, left_on: COL}}",
    )
    as_of: str | None = Field(
        default=None,
        description="the column that says when each row is predicted: it sees only earlier "
        "related rows",
    )

    @field_validator("related", mode="before")
    @classmethod
    def _each_table(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError("related takes a name for each table, as in {orders: {data: a.csv}}.")
        return {name: _parsed(name, block) for name, block in given.items()}

    @property
    def related_sources(self) -> list[str]:
        return [table.data for table in self.related.values()]

    def check_links(self) -> None:
        """For training, where the settings have to say how the tables link."""
        if self.as_of and not self.related:
            raise InputError("as_of has no effect without related. For folds by time, set time.")
        for name, table in self.related.items():
            if not table.left_on:
                raise InputError(
                    f"The related table {name!r} needs left_on: the column of keys in the table "
                    "that it hangs from. `outfold init` on the folder or database proposes one."
                )
            if table.time and not self.as_of:
                raise InputError(
                    f"The related table {name!r} has a time, so as_of is needed: the column that "
                    "says when each row is predicted."
                )
        self.parents_first()

    def parents_first(self) -> list[str]:
        """The tables' names, each after the one that it hangs from."""
        ordered: list[str] = []
        while waiting := [name for name in self.related if name not in ordered]:
            if not (ready := [n for n in waiting if self.related[n].to in (None, *ordered)]):
                name = next((n for n in waiting if self.related[n].to not in waiting), waiting[0])
                parent = str(self.related[name].to)
                hint = "They form a circle." if parent in waiting else suggestion(parent, ordered)
                raise InputError(
                    f"The related table {name!r} cannot hang from {parent!r}. {hint} For the main "
                    "table, leave out `to`."
                )
            ordered += ready
        return ordered


def _parsed(name: str, block: Any) -> RelatedTable:
    if isinstance(block, RelatedTable):
        return block
    values = {str(key).replace("-", "_"): value for key, value in _as_block(block).items()}
    if isinstance(values.get("data"), Path):
        values["data"] = str(values["data"])
    try:
        return parse_settings(RelatedTable, values)
    except InputError as error:
        raise InputError(f"In the related table {name!r}: {error}") from None


def _as_block(block: Any) -> Mapping[str, Any]:
    if isinstance(block, RelatedTable):
        return block.model_dump(exclude_defaults=True)
    return block if isinstance(block, Mapping) else {"data": block}


def with_sources(related: Any, change: Callable[[str, Any], Any]) -> Any:
    """The setting as the user gave it, with `change(name, data)` in place of each table's data."""
    if not isinstance(related, Mapping):
        return related
    blocks = {str(name): _as_block(block) for name, block in related.items()}
    return {name: {**b, "data": change(name, b.get("data"))} for name, b in blocks.items()}
