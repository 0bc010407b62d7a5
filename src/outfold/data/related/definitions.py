"""What a model stores of its related tables: how they link, and how each feature is computed."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from outfold.core.storage import storable
from outfold.data.schema import Schema

Statistic = Literal[
    "value",
    "count",
    "sum",
    "mean",
    "min",
    "max",
    "distinct",
    "share",
    "latest",
    "since_last",
    "since_first",
    "trend",
    "levels",
    "words",
]

# Times are whole numbers of ticks, which compare exactly. A date's ticks are microseconds.
DAY = 86_400_000_000


@storable("related_feature")
@dataclass(frozen=True)
class Feature:
    name: str
    table: str
    statistic: Statistic
    # None for a statistic of the rows themselves, such as their count.
    column: str | None = None
    # In ticks before `as_of`. None is the whole history.
    window: int | None = None
    # The longer window that a trend compares with.
    against: int | None = None
    # The level whose share is taken.
    level: str | None = None
    # Sums are exact, in whole numbers of 10 to the power of minus this.
    decimals: int = 0
    # A second column, with whose value each level of a bag is crossed.
    crossed: str | None = None


@storable("related_link")
@dataclass(frozen=True)
class Link:
    name: str
    # The related table that it hangs from, or None for the main table.
    to: str | None
    left_on: tuple[str, ...]
    right_on: tuple[str, ...]
    time: str | None
    # In days, or in the units of a time that is a number.
    delay: float
    # The formats of the columns that are read.
    schema: Schema
    # Whether each key had one row, whose values are then joined as they are.
    lookup: bool = False
    # Whether 007 and 7, or ab and AB, are different keys, as one of the two tables showed.
    exact_keys: bool = False
    # Whether its times are dates alone. A row may then be from any hour of its day.
    whole_days: bool = False
    # The share of the training rows that had a match.
    match_rate: float = 1.0
    # A row is stale if the table ends this many ticks before its `as_of`. This share were.
    stale_after: int | None = None
    stale_rate: float = 0.0


@storable("related_features")
@dataclass(frozen=True)
class RelatedFeatures:
    """Without links, those of a model that has no related table."""

    as_of: str | None = None
    # The ticks in a day, or in one unit of a time that is a number.
    ticks: int = 1
    # Each after the one that it hangs from.
    links: dict[str, Link] = field(default_factory=dict)
    features: tuple[Feature, ...] = ()
    # Words that stand for no key in the main table.
    missing_keys: tuple[str, ...] = ()

    @property
    def is_dated(self) -> bool:
        return self.ticks == DAY

    @property
    def needed(self) -> list[Link]:
        """The links of the tables that have a feature, and of those that lead to one."""
        names: set[str | None] = {feature.table for feature in self.features}
        for link in reversed(self.links.values()):
            names |= {link.to} if link.name in names else set()
        return [link for link in self.links.values() if link.name in names]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The main table's columns that the features are computed from."""
        keys = [name for link in self.needed if link.to is None for name in link.left_on]
        return tuple(dict.fromkeys([*keys, self.as_of] if keys and self.as_of else keys))

    @property
    def elapsed(self) -> list[str]:
        """The features that grow with `as_of` while nothing happens."""
        return [f.name for f in self.features if f.statistic in ("since_last", "since_first")]

    def columns_of(self, link: Link) -> list[str]:
        """Its keys, its time, the keys of the tables that hang from it, and what features read."""
        onward = (name for each in self.needed if each.to == link.name for name in each.left_on)
        read = (n for f in self.features if f.table == link.name for n in (f.column, f.crossed))
        return list(dict.fromkeys(filter(None, (*link.right_on, link.time, *onward, *read))))

    def select(self, names: Collection[str]) -> Self:
        """With only these features, and the formats of only the columns that they need."""
        kept = replace(self, features=tuple(each for each in self.features if each.name in names))
        needed = {link.name: kept.columns_of(link) for link in kept.needed}
        links = {
            name: replace(link, schema=link.schema.select(needed.get(name, ())))
            for name, link in self.links.items()
        }
        return replace(kept, links=links)
