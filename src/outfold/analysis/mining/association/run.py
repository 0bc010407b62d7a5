"""From a table to its rules, at a support that keeps the search within bounds."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.mining.association.baskets import Baskets
from outfold.analysis.mining.association.itemsets import (
    LIMITS,
    Level,
    Limits,
    SearchTooLarge,
    frequent_itemsets,
)
from outfold.analysis.mining.association.rules import Rules, find_rules, joined
from outfold.core.errors import InputError
from outfold.core.settings.mining import DEFAULT_LENGTH, DEFAULT_SUPPORT, RuleSearchSettings

_SUPPORTS = [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]
_SUPPORTS += [round(step / 10**power, 8) for power in range(1, 7) for step in (2, 1, 0.5)]
# Supports are tried within a tenth of the limits, so that trying them is quick.
_TRIAL = Limits(LIMITS.itemsets // 10, LIMITS.candidates // 10)


@dataclass(frozen=True)
class Associations:
    baskets: Baskets
    # The settings as used, with the support and the length filled in.
    settings: RuleSearchSettings
    support_was_raised: bool
    itemsets: pd.DataFrame
    rules: Rules


def mine_rules(baskets: Baskets, settings: RuleSearchSettings) -> Associations:
    if len(baskets) < 2:
        raise InputError("There is only one basket, and rules compare many. Check --basket.")
    support, length = settings.min_support, settings.max_length
    if support is None:
        length = length or DEFAULT_LENGTH
        # An itemset seen once or twice can never pass the test.
        wanted = min(1.0, max(DEFAULT_SUPPORT, 3 / len(baskets)))
        try:
            support, levels = wanted, frequent_itemsets(baskets.matrix, wanted, length, _TRIAL)
        except SearchTooLarge as error:
            if not (workable := _lowest_workable(baskets, wanted, length)):
                raise _refusal(baskets, wanted, length, error.args[0]) from None
            support, levels = workable
    else:
        wanted = support
        try:
            levels = frequent_itemsets(baskets.matrix, support, length)
        except SearchTooLarge as error:
            raise _refusal(baskets, support, length, error.args[0]) from None
    return Associations(
        baskets,
        settings.model_copy(update={"min_support": support, "max_length": length}),
        support > wanted,
        _itemset_table(levels, baskets),
        find_rules(
            levels, baskets.items, len(baskets), settings.min_confidence, settings.significance
        ),
    )


def _lowest_workable(
    baskets: Baskets, above: float, length: int | None
) -> tuple[float, list[Level]] | None:
    """Come down from the top, where searches are small, until one is too large."""
    lowest = None
    with suppress(SearchTooLarge):
        for support in (support for support in _SUPPORTS if support > above):
            lowest = support, frequent_itemsets(baskets.matrix, support, length, _TRIAL)
    return lowest


def _refusal(baskets: Baskets, support: float, length: int | None, size: int) -> InputError:
    remedies = [f"--max-length {size - 1}"] if size > 2 else []
    if workable := _lowest_workable(baskets, support, length):
        remedies.insert(0, f"--min-support {np.format_float_positional(workable[0], trim='-')}")
    remedy = " or ".join(remedies) or "a table without the items that every basket holds"
    return InputError(
        f"At a support of {support:g} the search explodes: there are too many itemsets of "
        f"{size} items to count. It would work with {remedy}."
    )


def _itemset_table(levels: list[Level], baskets: Baskets) -> pd.DataFrame:
    counts = np.concatenate([np.empty(0, int), *(level.counts for level in levels)])
    table = pd.DataFrame(
        {
            "items": [name for level in levels for name in joined(level.items, baskets.items)],
            "size": np.repeat(np.arange(len(levels)) + 1, [len(level) for level in levels] or 0),
            "support": counts / len(baskets),
            "baskets": counts,
        }
    )
    return table.sort_values("baskets", ascending=False, kind="stable", ignore_index=True)
