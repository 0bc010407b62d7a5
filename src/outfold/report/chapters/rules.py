"""Association rules: the strongest, how many were sifted out, and the itemsets behind them."""

import pandas as pd

from outfold.analysis.mining.association.run import Associations
from outfold.core.rounding import number, p_text, percent
from outfold.report.blocks import Bars, Block, Chapter, Grid, Plot, Points

_HEADINGS = {"adjusted_p_value": "adjusted p"}


def rules_chapter(found: Associations) -> Chapter:
    rules, settings = found.rules.table, found.settings
    longest = f"up to {settings.max_length}" if settings.max_length else "any number of"
    blocks: list[Block] = [
        f"{found.baskets.layout} There are {len(found.baskets):,} baskets and "
        f"{len(found.baskets.items):,} items. The search covered sets of {longest} items with a "
        f"support of at least {settings.min_support:.3g}."
    ]
    if len(rules):
        blocks += _rule_blocks(rules)
    blocks.append(_filter_counts(found))
    if len(found.itemsets):
        blocks += _itemset_blocks(found.itemsets)
    counts = {"baskets": len(found.baskets), "itemsets": len(found.itemsets), "rules": len(rules)}
    summary = counts | {
        "items": len(found.baskets.items),
        "searched": found.rules.searched,
        "min_support": settings.min_support,
        "min_confidence": settings.min_confidence,
        "max_length": settings.max_length,
        "top": rules.head(10).to_dict("records"),
    }
    return Chapter(
        "patterns",
        "Association rules",
        blocks,
        found.findings,
        verdict=[_verdict(rules)] if len(rules) else [],
        summary={"associations": summary},
        metrics=counts,
        files={"rules.csv": rules, "itemsets.csv": found.itemsets},
    )


def _verdict(rules: pd.DataFrame) -> str:
    best = rules.iloc[0]
    return (
        f"The highest lift is {number(best.lift, 2)}: {percent(best.confidence)} of the baskets "
        f"with {best.antecedent} also have {best.consequent}."
    )


def _rule_blocks(rules: pd.DataFrame) -> list[Block]:
    meaning = (
        "Support is the share of baskets with every item of the rule. Confidence is the share of "
        "those with the antecedent that also have the consequent. Lift is the confidence over "
        "the consequent's support. The p-value is Fisher's, adjusted for the whole search. Of a "
        "rule and its reverse only the more confident is shown"
    )
    shown = _one_way(rules.assign(adjusted_p_value=rules["adjusted_p_value"].map(p_text)))
    meaning += f", which leaves {len(shown):,} of the {len(rules):,} in rules.csv."
    marks = [Points(rules.support.to_numpy(float), rules.lift.to_numpy(float))]
    caption = "A rare rule's lift is the least certain, and selection biases it upwards."
    return [
        Grid("Rules, the highest lift first", shown, meaning),
        Plot("Lift against support", "support", "lift", marks, caption, log_x=True),
    ]


def _one_way(rules: pd.DataFrame) -> pd.DataFrame:
    """A rule and its reverse have the same support, lift and p-value."""
    surest = rules.sort_values("confidence", ascending=False, kind="stable")
    pairs = pd.Series(map(frozenset, zip(surest.antecedent, surest.consequent, strict=True)))
    shown = surest[~pairs.duplicated().to_numpy()].sort_index().reset_index(drop=True)
    shares = {name: shown[name].map(percent) for name in ("support", "confidence")}
    return shown.assign(**shares).drop(columns="p_value").rename(columns=_HEADINGS)


def _filter_counts(found: Associations) -> Grid:
    rules = found.rules
    steps = {
        "searched": rules.searched,
        "with enough support": rules.frequent,
        "with enough confidence": rules.confident,
        "significant, allowing for the whole search": rules.significant,
        "and significantly better than each shorter rule": len(rules.table),
    }
    return Grid.of("Rules left after each filter", ["rules", "count"], steps.items())


def _itemset_blocks(itemsets: pd.DataFrame) -> list[Block]:
    singles, sets = itemsets[itemsets["size"] == 1].head(15), itemsets[itemsets["size"] > 1]
    bars = Bars(singles["items"].tolist(), singles.support.tolist())
    blocks: list[Block] = [Plot("The commonest items", "support", "", [bars])]
    if len(sets):
        blocks.append(Grid("Frequent itemsets", sets, "All are in itemsets.csv."))
    return blocks
