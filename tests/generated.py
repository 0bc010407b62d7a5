"""Seeded tables with awkward columns, and the formats that people save them in."""

import pandas as pd


def _dates(random, rows):
    return pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D")


def _choice(*levels):
    return lambda random, rows: random.choice(levels, rows)


# Typed columns that every format can hold.
PORTABLE = {
    "weight": lambda random, rows: random.uniform(1, 9, rows).round(3),
    "price": lambda random, rows: random.lognormal(7, 1, rows).round(2),
    "change": lambda random, rows: random.normal(size=rows).round(4),
    "visits": lambda random, rows: random.poisson(3, rows),
    "day": _dates,
    "member": lambda random, rows: random.random(rows) < 0.4,
    "region": _choice("NA", "EU", "APAC"),
    "plan": _choice("None", "Basic", "Gold, annual", "größe"),
    "code": _choice("007", "07", "7", "120"),
    "ver": _choice("1.1", "1.10", "2.0", "2.0.1"),
}
AWKWARD = PORTABLE | {
    "Skew.Maxis": lambda random, rows: random.uniform(60, 130, rows),
    "Skew.maxis": lambda random, rows: random.uniform(0.1, 3, rows),
    "|price|": lambda random, rows: random.uniform(0, 1e-3, rows),
    'say "a" [0]': lambda random, rows: -random.exponential(5, rows),
    "huge": lambda random, rows: random.normal(size=rows) * 10.0 ** random.integers(100, 308),
    "tiny": lambda random, rows: random.random(rows) * 1e-300,
    "stamp": lambda random, rows: 1.7e15 + random.integers(0, 9, rows),
    "two sizes": _choice(1e-4, 1e5),
    "mostly zero": lambda random, rows: random.exponential(9, rows) * (random.random(rows) < 0.1),
    "constant": _choice(4.25),
    "money": lambda random, rows: [f"${x:,.2f}" for x in random.lognormal(7, 1, rows)],
    "rate": lambda random, rows: [f"{x}%" for x in random.integers(2, 90, rows)],
    "spaced": _choice("eu", "eu ", "EU", "asia"),
    "worded gaps": _choice("1.5", "2.5", "3.5", "7", "9", "?"),
    "answer": _choice("yes", "no", "Yes"),
    "long tail": lambda random, rows: [f"shop {x}" for x in random.zipf(2, rows)],
    "wait": lambda random, rows: pd.to_timedelta(random.integers(1, 9999, rows), "s"),
    "zoned": lambda random, rows: _dates(random, rows).tz_localize("America/New_York"),
}


def generated(random, rows, names, gaps=0.05):
    frame = pd.DataFrame({name: AWKWARD[name](random, rows) for name in names})
    for name in names[1:]:
        if name != "member" and random.random() < 0.5:
            frame[name] = frame[name].mask(random.random(rows) < gaps)
    return frame


def _csv(**options):
    return lambda frame, path: frame.to_csv(path, index=False, **options)


FORMATS = {
    "iso.csv": _csv(),
    "us.csv": _csv(date_format="%m/%d/%Y"),
    "uk.csv": _csv(date_format="%d/%m/%Y", encoding="utf-8-sig", lineterminator="\r\n"),
    "de.csv": _csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "fr.csv": _csv(decimal=",", date_format="%d/%m/%Y"),
    "tab.tsv": _csv(sep="\t"),
    "a.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
}


def saved(frame, folder, name):
    FORMATS[name](frame, folder / name)
    return folder / name
