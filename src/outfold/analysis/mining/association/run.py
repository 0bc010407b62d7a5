"""From a table to its rules, at a support that keeps the search within bounds."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.mining.association.baskets import Baskets
from outfold.analysis.mining.association.itemsets import (
    MAX_ITEMSETS,
    FrequentItemsets,
    SearchTooLarge,
    frequent_itemsets,
)
from outfold.analysis.mining.association.rules import Rules, find_rules, joined
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.settings.analysis import DEFAULT_LENGTH, DEFAULT_SUPPORT, RuleSearchSettings

_SUPPORTS = [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]
_SUPPORTS += [round(step / 10**power, 8) for power in range(1, 7) for step in (2, 1, 0.5)]
_TRIAL = MAX_ITEMSETS // 10  # the limit when trying a support, so that trying is quick


@dataclass(frozen=True)
class Associations:
    baskets: Baskets
    # The settings as used, with the support and the length filled in.
    settings: RuleSearchSettings
    itemsets: pd.DataFrame
    rules: Rules
    findings: list[Finding]


def mine_rules(baskets: Baskets, settings: RuleSearchSettings) -> Associations:
    if len(baskets) < 2:
        raise InputError("There is only one basket, and rules compare many. Check --basket.")
    given = settings.min_support is not None
    length = settings.max_length or (None if given else DEFAULT_LENGTH)
    # An itemset seen once or twice can never pass the test.
    support = wanted = settings.min_support or min(1.0, max(DEFAULT_SUPPORT, 3 / len(baskets)))
    try:
        levels = frequent_itemsets(
            baskets.matrix, wanted, length, MAX_ITEMSETS if given else _TRIAL
        )
    except SearchTooLarge as error:
        workable = _lowest_workable(baskets, wanted, length)
        if given or not workable:
            raise _refusal(wanted, workable[0] if workable else None, error.args[0]) from None
        support, levels = workable
    used = settings.model_copy(update={"min_support": support, "max_length": length})
    rules, findings = find_rules(levels, baskets.items, len(baskets), used), [*baskets.findings]
    if support > wanted:
        message = (
            f"The support was raised to {support:g} to keep the search small, so "
            "rarer rules were not looked for. To reach them, give --min-support and --max-length."
        )
        findings.append(Finding("support_raised", "warned", message, value=support))
    findings.append(_no_rules_finding(rules, used))
    return Associations(baskets, used, _itemset_table(levels, baskets), rules, findings)


def _no_rules_finding(rules: Rules, settings: RuleSearchSettings) -> Finding:
    if len(rules.table):
        message = (
            "Every rule is significant by Fisher's exact test, with the family-wise error rate "
            f"over the whole search held to {settings.significance:.3g}."
        )
        return Finding("no_rules", "passed", message, value=len(rules.table))
    if not rules.frequent:
        why = f"no two items share {settings.min_support:.3g} of the baskets. Lower --min-support"
    elif not rules.confident:
        why = f"none reaches a confidence of {settings.min_confidence:g}. Lower --min-confidence"
    else:
        why = f"none of the {rules.confident:,} candidates is significant, allowing for the search"
    return Finding("no_rules", "warned", f"No rule was found: {why}.", value=0)


def _lowest_workable(
    baskets: Baskets, above: float, length: int | None
) -> tuple[float, list[FrequentItemsets]] | None:
    """Come down from the top, where searches are small, until one is too large."""
    lowest = None
    with suppress(SearchTooLarge):
        for support in (support for support in _SUPPORTS if support > above):
            lowest = support, frequent_itemsets(baskets.matrix, support, length, _TRIAL)
    return lowest


def _refusal(support: float, workable: float | None, size: int) -> InputError:
    remedies = [f"--max-length {size - 1}"] if size > 2 else []
    if workable:
        remedies.insert(0, f"--min-support {np.format_float_positional(workable, trim='-')}")
    remedy = " or ".join(remedies) or "a table without the items that every basket holds"
    return InputError(
        f"At a support of {support:g} the search explodes: there are too many itemsets of "
        f"{size} items to count. It would work with {remedy}."
    )


def _itemset_table(levels: list[FrequentItemsets], baskets: Baskets) -> pd.DataFrame:
    counts = np.concatenate([np.empty(0, int), *(level.counts for level in levels)])
    items = [name for level in levels for name in joined(level.items, baskets.items)]
    sizes = np.repeat(np.arange(len(levels)) + 1, [len(level) for level in levels] or 0)
    supports = counts / len(baskets)
    table = pd.DataFrame({"items": items, "size": sizes, "support": supports, "baskets": counts})
    return table.sort_values("baskets", ascending=False, kind="stable", ignore_index=True)
