"""Association rules, kept by Fisher's exact test with a Bonferroni correction (Webb 2007)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaln

from outfold.analysis.mining.association.itemsets import FrequentItemsets
from outfold.core.arrays import Floats, Ints
from outfold.core.settings.analysis import RuleSearchSettings

_COLUMNS = ["antecedent", "consequent", "support", "confidence", "lift", "p_value"]
_COLUMNS += ["adjusted_p_value", "baskets"]


@dataclass(frozen=True)
class Rules:
    table: pd.DataFrame
    # How many rules were left after each filter, in turn.
    searched: int
    frequent: int
    confident: int
    significant: int


def find_rules(
    levels: list[FrequentItemsets],
    names: tuple[str, ...],
    baskets: int,
    settings: RuleSearchSettings,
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
        cut = np.log(settings.significance) - log_correction

        sets, ends = np.nonzero(confidence >= settings.min_confidence)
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
            found.append(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))))
    table = pd.concat(found) if found else pd.DataFrame(columns=_COLUMNS)
    table = table.sort_values(["lift", "confidence"], ascending=False, ignore_index=True)
    return Rules(table, *tallies.tolist())


def joined(itemsets: Ints, names: tuple[str, ...]) -> list[str]:
    return [" & ".join(names[item] for item in itemset) for itemset in itemsets.tolist()]


def _inherit(values: Floats, level: FrequentItemsets) -> Floats:
    """For each rule, the largest value among the rules with one item less in the antecedent."""
    size = level.items.shape[1]
    largest = np.zeros(level.items.shape, values.dtype)
    for dropped in range(size):
        others = np.arange(size) != dropped
        largest[:, others] = np.maximum(largest[:, others], values[level.subsets[:, dropped]])
    return largest


def _every_item_helps(levels: list[FrequentItemsets], sets: Ints, ends: Ints, cut: float) -> Ints:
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


def log_p_values(both: Ints, first: Ints, second: Ints, total: Ints | int, cut: float) -> Floats:
    """Fisher's test: the log chance that two sets drawn from `total` rows share `both` or more.

    Exact where it is at most `cut`. The rest are given as 0, which spares summing their tails;
    SciPy's hypergeometric tail takes up to milliseconds for each table of this size.
    """
    both, first, second, total = np.array(np.broadcast_arrays(both, first, second, total), float)
    log_mass = _log_choose(first, both) + _log_choose(total - first, second - both)
    log_mass -= _log_choose(total, second)
    small = np.flatnonzero((log_mass <= cut) & (both * total > first * second))
    log_p = np.zeros(len(both))
    tables = (margin[small] for margin in (both, first, second, total))
    log_p[small] = log_mass[small] + np.log(_tail_over_mass(*tables))
    return np.where(log_p <= cut, log_p, 0)


def _tail_over_mass(both: Floats, first: Floats, second: Floats, total: Floats) -> Floats:
    sums, active = np.ones(len(both)), np.arange(len(both))
    # The four cells of each table, and the term that they add to the sum.
    cells = np.stack([both, first - both, second - both, total - first - second + both])
    term = np.ones(len(both))
    while len(active):
        term = term * cells[1] * cells[2] / ((cells[0] + 1) * (cells[3] + 1))
        sums[active] += term
        going = term > 1e-12
        active, term, cells = active[going], term[going], cells[:, going] + [[1], [-1], [-1], [1]]
    return sums


def _log_choose(n: Floats, k: Floats) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
