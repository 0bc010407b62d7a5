"""Itemsets against mlxtend's (install it first), and how often independent items give a rule.

python benchmarks/rules.py itemsets | independent
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pandas as pd
from scipy import sparse

from outfold.analysis.mining.association.baskets import Baskets, from_columns
from outfold.analysis.mining.association.itemsets import frequent_itemsets
from outfold.analysis.mining.association.run import mine_rules
from outfold.core.settings.analysis import RuleSearchSettings

SUPPORT = 0.002
PEER_SECONDS = 25


def shop(baskets: int = 200_000, items: int = 500) -> pd.DataFrame:
    """About ten items a basket: a few popular, most rare, and 40 bundles bought together."""
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(10, items + 10) ** 0.8
    held = np.array([random.random(baskets) < p for p in 8 * popularity / popularity.sum()])
    for _ in range(40):
        bundle = random.choice(items, random.integers(2, 7), replace=False)
        held[bundle] |= random.random(baskets) < random.uniform(0.003, 0.02)
    return pd.DataFrame(held.T)


def by_mlxtend(method: str, options: dict) -> tuple[float, dict]:
    from mlxtend import frequent_patterns

    frame = shop()
    start = time.process_time()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (round(start) + PEER_SECONDS,) * 2)
    resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
    found = getattr(frequent_patterns, method)(frame, min_support=SUPPORT, **options)
    seconds = time.process_time() - start
    counts = (found.support.astype(float) * len(frame)).round()
    return seconds, dict(zip(found.itemsets, counts, strict=True))


def itemsets() -> None:
    frame = shop()
    start = time.process_time()
    # From the same dense frame that mlxtend is given, so the conversion counts.
    levels = frequent_itemsets(from_columns(frame, 4).matrix, SUPPORT)
    seconds = time.process_time() - start
    ours = {
        frozenset(itemset): count
        for level in levels
        for itemset, count in zip(level.items.tolist(), level.counts, strict=True)
    }
    print(f"outfold: {len(ours):,} itemsets of up to {len(levels)} items, {seconds:.2f} s of CPU")
    peers = [("fpgrowth", {}), ("apriori", {"low_memory": True}), ("apriori", {}), ("hmine", {})]
    for method, options in peers:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                taken, theirs = pool.submit(by_mlxtend, method, options).result()
            except (BrokenProcessPool, MemoryError) as error:
                limit = "3 GB" if isinstance(error, MemoryError) else f"{PEER_SECONDS} s"
                print(f"{method} {options}: stopped at {limit}")
                continue
        print(f"{method} {options}: {taken:.2f} s, {taken / seconds:.1f}x, equal: {theirs == ours}")


def independent(runs: int = 100) -> None:
    fooled = 0
    for seed in range(runs):
        random = np.random.default_rng(seed)
        count, items = random.choice([100, 1000, 10_000]), random.choice([5, 20, 50])
        held = random.random((count, items)) < random.uniform(0.01, 0.4, items)
        baskets = Baskets(sparse.csc_array(held), tuple(map(str, range(items))))
        fooled += len(mine_rules(baskets, RuleSearchSettings(min_confidence=0)).rules.table) > 0
    print(f"no rule in {runs - fooled} of {runs} runs")


if __name__ == "__main__":
    {"itemsets": itemsets, "independent": independent}[sys.argv[1]]()
