"""The peak memory of a life cycle's process, as its archive grows.

    python benchmarks/lifecycle_memory.py [ROWS...]    archives of ROWS x 20

The first night trains on a window of 50,000 rows, and the second only monitors.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PART = 250_000


def write_orders(path, first, count):
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(first)
    frame = pd.DataFrame(random.normal(size=(count, 17)).round(4)).add_prefix("x")
    frame["shop"] = random.choice(["north", "south", "east"], count)
    frame["amount"] = 2 * frame["x0"] - frame["x1"] + random.normal(size=count).round(4)
    frame.assign(order=np.arange(first, first + count)).to_parquet(path)


def write_tables(folder, rows):
    (folder / "archive").mkdir()
    for first in range(0, rows, PART):
        write_orders(folder / "archive" / f"{first:012}.parquet", first, min(PART, rows - first))
    for night in (1, 2):
        write_orders(folder / f"{night}.parquet", rows + 2_000 * night, 2_000)


def night(folder, number):
    settings = {"flow": "lifecycle", "register": "orders", "target": "amount", "id": "order"}
    settings |= {"archive": "archive", "window": "50000 rows", "models": "linear", "cores": 1}
    (folder / "night.yaml").write_text(json.dumps(settings | {"data": f"{number}.parquet"}))
    command = [sys.executable, "-m", "outfold", "run", "night.yaml", "--json"]
    environment, began = os.environ | {"OUTFOLD_HOME": str(folder / "home")}, time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    decision = json.load(process.stdout)["lifecycle"]["decision"]
    usage = os.wait4(process.pid, 0)[2]
    return (
        f"{decision}: {usage.ru_maxrss / 1024:,.0f} MiB, {time.perf_counter() - began:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU"
    )


if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or (500_000, 4_000_000)):
        with tempfile.TemporaryDirectory() as place:
            write_tables(Path(place), rows)
            print(f"{rows:,} rows", *(night(Path(place), n) for n in (1, 2)), sep="; ", flush=True)
