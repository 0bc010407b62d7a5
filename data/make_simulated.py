"""Write policies.csv and the tables of shop/, which are simulated for the manual's examples."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def policies(rng, rows=4000):
    table = pd.DataFrame({"policy": [f"P{number:04}" for number in range(rows)]})
    table["age"], table["power"] = rng.integers(18, 85, rows), rng.integers(40, 200, rows)
    table["area"] = rng.choice(["city", "town", "country"], rows)
    table["years"] = np.minimum(rng.uniform(0.1, 1.5, rows), 1).round(2)
    by_area = table["area"].map({"city": 0.5, "town": 0, "country": -0.4})
    rate = np.exp(-2.4 + 1.2 * np.exp((18 - table["age"]) / 10) + table["power"] / 150 + by_area)
    table["claims"] = rng.poisson(rate * table["years"])
    table["cost"] = rng.gamma(2 * table["claims"], 400 + 2 * table["power"]).round().astype(int)
    return table


def shop(rng, count=800):
    """Customers who are about to leave have been ordering less, and are asked about once."""
    customers = pd.DataFrame({"id": [f"C{number:03}" for number in range(count)]})
    customers["plan"] = rng.choice(["basic", "plus"], count)
    asked = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 180, count)), "D")
    churned = rng.random(count) < np.where(customers["plan"] == "basic", 0.35, 0.2)
    who = np.repeat(np.arange(count), rng.poisson(9, count))
    days = rng.integers(-180, 30, len(who))
    orders = pd.DataFrame({"customer": customers["id"].to_numpy()[who]})
    orders["placed_on"] = asked[who] + pd.to_timedelta(days, "D")
    orders["amount"] = rng.gamma(3, 15, len(who)).round(2)
    lost = churned[who] & ((days >= 0) | ((days > -60) & (rng.random(len(who)) < 0.7)))
    reviews = pd.DataFrame({"customer": customers["id"], "reviewed_on": asked, "churned": churned})
    return {
        "reviews": reviews[:-100],
        "reviews_later": reviews[-100:].drop(columns="churned"),
        "customers": customers,
        "orders": orders[~lost].sort_values("placed_on", kind="stable"),
    }


policies(np.random.default_rng(0)).to_csv(HERE / "policies.csv", index=False)
(HERE / "shop").mkdir(exist_ok=True)
for name, table in shop(np.random.default_rng(0)).items():
    table.to_csv(HERE / "shop" / f"{name}.csv", index=False)
