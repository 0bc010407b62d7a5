"""How often the contract fails a fresh sample, and how often it catches a broken one.

python benchmarks/contract.py [SAMPLES]

Each sample has a contract of its own, learnt from other rows of the same public table.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from tables import TUNING

from outfold.adapters.validation import contract
from outfold.analysis.validation import screening, suites
from outfold.analysis.validation.learning import learn_contract
from outfold.data.reading import read_table

TRAINING_ROWS = (100, 300, 2000)
BATCH_ROWS = (10, 30, 100, 300, 1000)


def faults(
    batch: pd.DataFrame, column: str, number: str
) -> dict[str, tuple[pd.DataFrame, str, str]]:
    """For each fault: the batch, the code that should fail, and the column it should name."""
    return {
        "renamed": (batch.rename(columns={column: "other"}), "missing_column", column),
        "blank": (batch.assign(**{column: None}), "blank_column", column),
        "times 100": (batch.assign(**{number: batch[number] * 100}), "unit_change", number),
        "over 100": (batch.assign(**{number: batch[number] / 100}), "unit_change", number),
    }


def main(samples: int = 200) -> None:
    # Great Expectations then sees only what is in doubt, as on a large table. A test shows that
    # the findings are the same.
    screening._MAX_EXPECTATIONS = 0
    random = np.random.default_rng(0)
    frames = [(each.load(), each.target) for each in TUNING]
    fresh: Counter[str] = Counter()
    caught, tried = Counter(), Counter()
    for sample in range(samples):
        frame, target = frames[sample % len(frames)]
        order = random.permutation(len(frame))
        cut = min(int(random.choice(TRAINING_ROWS)), len(frame) // 2)
        batch = frame.iloc[order[cut:][: random.choice(BATCH_ROWS)]]
        table = read_table(frame.iloc[order[:cut]])
        suite = learn_contract(table, target)
        used = [name for name in table.frame if name != target]

        def held(rows, table=table, suite=suite, used=used):
            return contract.validate_table(
                suite, read_table(rows, schema=table.schema), used
            ).findings

        statuses = {finding.status for finding in held(batch)}
        fresh[
            "failed" if "failed" in statuses else "warned" if "warned" in statuses else "clean"
        ] += 1
        if sample >= samples // 2:
            continue
        numbers = [name for name in used if table.schema.types[name] == "number"]
        numbers = [name for name in numbers if batch[name].abs().sum() > 0]
        size = "100 rows or more" if len(batch) >= 100 else "10 or 30 rows"
        broken = faults(batch, random.choice(used), random.choice(numbers))
        for fault, (rows, code, name) in broken.items():
            # The other columns were judged above.
            findings = held(
                rows[[each for each in (name, target) if each in rows]],
                used=[name],
                suite=only(suite, name),
            )
            tried[size, fault] += 1
            mine = [each for each in findings if name in each.columns]
            if any(each.code == code and each.status == "failed" for each in mine):
                caught[size, fault] += 1
            elif len(batch) >= 100:
                print(
                    f"missed: {fault} in {name}, {cut} and {len(batch)} rows;",
                    [f.code for f in mine],
                )
    print(f"{samples} fresh samples: {dict(fresh)}")
    for key in sorted(tried):
        print(f"{key[0]}, {key[1]}: caught {caught[key]} of {tried[key]}")


def only(suite: dict, name: str) -> dict:
    about = [each for each in suites.expectations_of(suite) if suites.column_of(each) == name]
    return {"expectations": about}


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
