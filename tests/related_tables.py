"""A made-up shop, and its features computed the slow way."""

import numpy as np
import pandas as pd

from outfold.core.bags import BAG_END, BAG_SEPARATOR, BAG_START
from outfold.core.settings.related import RelatedSettings
from outfold.data.reading import read_table
from outfold.data.related.aggregates import COMMONEST_LEVELS, LATEST_LEVELS
from outfold.data.related.building import build_candidates
from outfold.data.related.joiner import Joiner

START = pd.Timestamp("2024-01-01")


def shop(seed=0, rows=60, orders=900, customers=25):
    """Times fall on a coarse grid, so that many orders tie with each other and with a visit."""
    random = np.random.default_rng(seed)

    def times(count):
        return START + pd.to_timedelta(12 * random.integers(0, 400, count), unit="h")

    visits = pd.DataFrame({"customer": random.integers(0, customers + 3, rows), "at": times(rows)})
    amounts = np.round(random.lognormal(3, 1, orders) * random.choice([1, 1, -1], orders), 2)
    bought = pd.DataFrame(
        {
            "customer": (customers * random.random(orders) ** 2).astype(int),
            "placed": times(orders),
            "amount": np.where(random.random(orders) < 0.1, np.nan, amounts),
            "channel": random.choice(["web", "shop", "phone", None], orders),
            "product": random.choice([f"p{number}" for number in range(40)], orders),
        }
    )
    return visits.assign(y=random.normal(size=rows)), bought


def _settings(related, as_of):
    blocks = {name: block | {"data": name} for name, block in related.items()}
    return RelatedSettings(related=blocks, as_of=as_of), lambda name: related[name]["data"]


def candidates(main, related, as_of=None, **options):
    settings, resolve = _settings(related, as_of)
    return build_candidates(read_table(main), settings, ["y"], resolve=resolve, **options)


def joined(built, main, **tables):
    """The features of later rows, and the findings that were raised."""
    blocks = {name: t if isinstance(t, dict) else {"data": t} for name, t in tables.items()}
    with Joiner(built.related, *_settings(blocks, None)) as join:
        table = join(read_table(main, schema=built.table.schema))
    raised = {finding.code: finding for finding in join.findings if finding.raised}
    return table.frame[list(table.schema.derived)], raised


def slowly(feature, rows, now=None):
    """One feature of one main row, from all of its related rows. `known` is when each arrived."""

    def within(ticks):
        return rows[rows.known >= now - pd.Timedelta(microseconds=ticks)] if ticks else rows

    if now is not None:
        rows = rows[rows.known < now]
    seen, column = within(feature.window), feature.column
    match feature.statistic:
        case "count":
            return len(seen)
        case "sum" | "mean" | "min" | "max":
            return seen[column].agg(feature.statistic)
        case "distinct":
            return seen[column].nunique()
        case "share":
            return (seen[column] == feature.level).mean()
        case "since_last" | "since_first":
            end = seen.placed.max() if feature.statistic == "since_last" else seen.placed.min()
            return (now - end) / pd.Timedelta(days=1)
        case "trend" if column:
            return seen[column].mean() - within(feature.against)[column].mean()
        case "trend":
            return len(seen) / (len(within(feature.against)) or np.nan)
    filled = seen.dropna(subset=column)
    if filled.empty:
        return np.nan
    if now is None:
        levels = filled[column].value_counts().sort_index().nlargest(COMMONEST_LEVELS).index
    else:
        levels = filled.sort_values(["known", column])[column].to_numpy()[-LATEST_LEVELS:]
    if feature.statistic == "latest":
        return levels[-1]
    return BAG_START + BAG_SEPARATOR.join(sorted(set(levels))) + BAG_END


def assert_as_slowly(built, name, rows_of, nows):
    features = [each for each in built.related.features if each.table == name]
    for feature in features:
        expected = pd.Series([slowly(feature, *pair) for pair in zip(rows_of, nows, strict=True)])
        found = built.table.frame[feature.name]
        if found.dtype == float:
            np.testing.assert_allclose(
                found, expected.astype(float), 1e-9, 1e-9, err_msg=feature.name
            )
        else:
            assert found.astype("str").fillna("").tolist() == expected.fillna("").tolist(), (
                feature.name
            )
    return {feature.statistic for feature in features}


def busy_shop(seed=0, rows=900):
    """The target follows last month's spending, the customer's tier and a few risky products."""
    visits, orders = shop(seed, rows, 6 * rows, rows // 6)
    random = np.random.default_rng(seed)
    visits = visits.sort_values("at", ignore_index=True).assign(basket=random.normal(size=rows))
    customers = pd.DataFrame({"customer": range(rows // 6 + 3)})
    customers["tier"] = random.choice(["gold", "plain"], len(customers))
    pairs = visits.reset_index().merge(orders, on="customer")
    age = (pairs["at"] - pairs.placed).dt.total_seconds() / 86_400
    recent = pairs[(age > 0) & (age <= 30)].groupby("index")
    spent = np.tanh(recent.amount.sum() / 100).reindex(visits.index, fill_value=0)
    gold = visits.merge(customers, how="left").tier == "gold"
    return visits.assign(y=2 * spent + gold + 0.3 * visits.y), orders, customers
