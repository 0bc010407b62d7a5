"""The time and memory of the whole `outfold drift` process.

    python benchmarks/drift_speed.py ROWS [csv | parquet]    two tables of ROWS x 30
    python benchmarks/drift_speed.py small | wide            two tables of a shape in shapes.py
    python benchmarks/drift_speed.py empty                   a Prefect flow that does nothing

The tables stay in benchmarks/.cache, for `drift_peers.py preset`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CACHE = Path(__file__).parent / ".cache"
EMPTY_FLOW = "from prefect import flow\n@flow\ndef nothing(): pass\nnothing()"


def write_table(path, rows, seed):
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    generator, writer = np.random.default_rng(seed), None
    for start in range(0, rows, 250_000):
        count = min(rows - start, 250_000)
        columns = {
            f"x{at}": generator.normal(0.3 * seed * (at == 0), size=count).round(4)
            for at in range(25)
        }
        levels = pa.array([f"level {at}" for at in range(8)])
        columns |= {f"c{at}": levels.take(generator.integers(8, size=count)) for at in range(5)}
        part = pa.table(columns)
        writer = writer or (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(
            path, part.schema
        )
        writer.write_table(part)
    writer.close()


def timed(command):
    """The first run sets up a workspace, and the second finds it ready."""
    with tempfile.TemporaryDirectory() as home:
        places = {"OUTFOLD_HOME": home, "PREFECT_HOME": f"{home}/profiles"}
        quiet = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        for run in ("first", "second"):
            began = time.perf_counter()
            hidden = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, env=os.environ | places | quiet, **hidden)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, command
            seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
            print(
                f"{run} run: {seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB"
            )


def write_shape(path, name, seed):
    from shapes import SHAPES

    SHAPES[name].draw(seed).to_csv(path, index=False)


def main(size, ending="parquet"):
    if size == "empty":
        return timed([sys.executable, "-c", EMPTY_FLOW])
    CACHE.mkdir(exist_ok=True)
    ending = ending if size.isdigit() else "csv"
    paths = [CACHE / f"drift-{size}-{seed}.{ending}" for seed in (0, 1)]
    for seed, path in enumerate(paths):
        if not path.exists():
            write_table(path, int(size), seed) if size.isdigit() else write_shape(path, size, seed)
    return timed([Path(sys.executable).with_name("outfold"), "drift", *paths])


if __name__ == "__main__":
    main(*sys.argv[1:])
