"""Rules from frequent itemsets: tested against everything searched, and each part needed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.analysis.mining.association.fisher import log_p_values
from outfold.analysis.mining.association.itemsets import Level
from outfold.core.arrays import Floats, Ints

COLUMNS = ["antecedent", "consequent", "support", "confidence", "lift", "p_value"]
COLUMNS += ["adjusted_p_value", "baskets"]


@dataclass(frozen=True)
class Rules:
    table: pd.DataFrame
    # How many rules were left after each filter, in turn.
    searched: int
    frequent: int
    confident: int
    significant: int


def find_rules(
    levels: list[Level],
    names: tuple[str, ...],
    baskets: int,
    min_confidence: float,
    significance: float,
) -> Rules:
    """Rules with one consequent, the highest lift first."""
    tallies, found = np.zeros(4, np.int64), []
    # For each itemset and each of its items as the consequent: that item's own count, and the
    # best confidence of the rule or of any rule with a part of its antecedent.
    alone = levels[0].counts[:, None] if levels else np.empty((0, 1))
    best = alone / baskets
    for size, (below, level) in enumerate(zip(levels, levels[1:], strict=False), start=2):
        confidence = level.counts[:, None] / below.counts[level.subsets]
        alone, simpler = _inherit(alone, level), _inherit(best, level)
        best = np.maximum(confidence, simpler)

        # Every frequent antecedent with every frequent item counts as searched, whether or not
        # the two are frequent together: that filter looks at the very overlap that is tested.
        searched = len(below) * (len(levels[0]) - size + 1)
        # Each length gets half the share of the one before, so the shares sum to less than 1.
        log_correction = np.log(searched) + (size - 1) * np.log(2)
        cut = np.log(significance) - log_correction

        sets, ends = np.nonzero(confidence >= min_confidence)
        antecedents = below.counts[level.subsets[sets, ends]]
        log_p = log_p_values(level.counts[sets], antecedents, alone[sets, ends], baskets, cut)
        tallies += [searched, confidence.size, len(sets), int(np.count_nonzero(log_p))]
        keep = np.flatnonzero((log_p < 0) & (confidence > simpler)[sets, ends])
        if size > 2:
            keep = keep[_every_item_helps(levels[:size], sets[keep], ends[keep], cut)]
        sets, ends, log_p = sets[keep], ends[keep], log_p[keep]
        columns = (
            joined(below.items[level.subsets[sets, ends]], names),
            joined(level.items[sets, ends][:, None], names),
            level.counts[sets] / baskets,
            confidence[sets, ends],
            level.counts[sets] / alone[sets, ends] * baskets / antecedents[keep],
            np.exp(log_p),
            np.exp(log_p + log_correction),
            level.counts[sets],
        )
        if len(sets):
            found.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    table = pd.concat(found) if found else pd.DataFrame(columns=COLUMNS)
    table = table.sort_values(["lift", "confidence"], ascending=False, ignore_index=True)
    return Rules(table, *tallies.tolist())


def joined(itemsets: Ints, names: tuple[str, ...]) -> list[str]:
    return [" & ".join(names[item] for item in itemset) for itemset in itemsets.tolist()]


def _inherit(values: Floats, level: Level) -> Floats:
    """For each rule, the largest value among the rules with one item less in the antecedent."""
    size = level.items.shape[1]
    largest = np.zeros(level.items.shape, values.dtype)
    for dropped in range(size):
        others = np.arange(size) != dropped
        largest[:, others] = np.maximum(largest[:, others], values[level.subsets[:, dropped]])
    return largest


def _every_item_helps(levels: list[Level], sets: Ints, ends: Ints, cut: float) -> Ints:
    """Whether each antecedent item is tied to the consequent among the baskets with the others."""
    two_below, below, level = levels[-3:]
    helps = np.ones(len(sets), bool)
    for dropped in range(level.items.shape[1]):
        rules = np.flatnonzero(helps & (ends != dropped))
        itemset, end = sets[rules], ends[rules]
        shorter = level.subsets[itemset, dropped]
        log_p = log_p_values(
            level.counts[itemset],
            below.counts[level.subsets[itemset, end]],
            below.counts[shorter],
            two_below.counts[below.subsets[shorter, end - (dropped < end)]],
            cut,
        )
        helps[rules] = log_p < 0
    return helps
