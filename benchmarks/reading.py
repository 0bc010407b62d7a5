"""Time and peak memory of reading and typing, each in a process of its own.

python benchmarks/reading.py make FOLDER      writes the tables (1 GB)
python benchmarks/reading.py csv FOLDER       1M rows of mixed and of numeric CSV against pandas
python benchmarks/reading.py parquet FOLDER   10M x 20 of Parquet, whole and streamed
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from outfold.analysis.validation.profile import SAMPLE_ROWS, profile_batches
from outfold.core.settings.data import TargetSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.targets import build_problem


def mixed(rows: int, random: np.random.Generator) -> pa.Table:
    """12 decimals (4 with gaps), 7 integers, 6 categories, 2 booleans, 2 dates and a text ID."""
    columns = {"id": pa.array(random.permutation(rows) + 10**8).cast(pa.string())}
    columns["id"] = pa.compute.utf8_replace_slice(columns["id"], 0, 1, "C")
    for at in range(12):
        gaps = random.random(rows) < 0.05 * (at < 4)
        columns[f"x{at}"] = pa.array(random.normal(50, 20, rows).round(2 + at % 4), mask=gaps)
    for at in range(7):
        columns[f"n{at}"] = pa.array(random.integers(0, 10 ** (1 + at % 5), rows))
    for at, levels in enumerate((3, 5, 12, 50, 400, 5000)):
        names = pa.array([f"level_{each}" for each in range(levels)])
        columns[f"c{at}"] = names.take(random.integers(0, levels, rows))
    for at in range(2):
        columns[f"b{at}"] = pa.array(random.random(rows) < 0.3)
    columns["day"] = pa.array(np.datetime64("2020-01-01") + random.integers(0, 2000, rows))
    columns["seen"] = pa.array(
        np.datetime64("2020-01-01T00:00:00") + random.integers(0, 10**8, rows)
    )
    return pa.table(columns)


def make(folder: Path) -> None:
    folder.mkdir(exist_ok=True, parents=True)
    table = mixed(10**6, np.random.default_rng(0))
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    for rows in (10**5, 10**6):
        pyarrow.csv.write_csv(table.slice(0, rows), folder / f"{rows}.csv", options)
    numbers = table.select([name for name in table.column_names if name[0] in "xn"])
    pyarrow.csv.write_csv(numbers, folder / "numbers.csv", options)
    part = table.select([*table.column_names[1:16], "c0", "c3", "c5", "day", "b0"])
    for copies in (1, 10):
        pq.write_table(pa.concat_tables([part] * copies), folder / f"{copies * 10**6}.parquet")


def streamed(file: Path) -> None:
    schema = next(read_batches(file)).schema
    for _ in read_batches(file, schema=schema):
        pass


def typed_by_pandas(file: Path) -> None:
    """Told the type of every column, which the first letter of its name gives."""
    types = {"x": "float64", "n": "int64", "c": "category", "b": "bool", "i": "str"}
    names = pd.read_csv(file, nrows=0).columns
    dates = [name for name in names if name[0] not in types]
    dtype = {name: types[name[0]] for name in names if name[0] in types}
    pd.read_csv(file, dtype=dtype, parse_dates=dates)


JOBS = {
    "pandas.read_csv": pd.read_csv,
    "pandas, typed": typed_by_pandas,
    # Every line is split, but only one column is kept.
    "Arrow, splitting": lambda file: pyarrow.csv.read_csv(
        file, convert_options=pyarrow.csv.ConvertOptions(include_columns=["b0"])
    ),
    "read_table": read_table,
    "build_problem": lambda file: build_problem(read_table(file), TargetSettings(target="b0")),
    "read_batches": streamed,
    "profile": lambda file: profile_batches(read_batches(file, rows=SAMPLE_ROWS)),
}


def measure(job: str, file: Path) -> None:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    wall, cpu = time.perf_counter(), time.process_time()
    JOBS[job](file)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    memory = f"peak {peak / 1024:5.0f} MiB, {(peak - before) / 1024:5.0f} above the start"
    print(f"{job:16} {file.name:17} {wall:6.2f} s, {cpu:6.2f} s of CPU, {memory}", flush=True)


def main(command: str, folder: Path) -> None:
    runs = {
        "csv": [("read_table", "100000.csv")] * 3
        + [
            (job, "1000000.csv")
            for job in ("read_table", "pandas.read_csv", "pandas, typed", "Arrow, splitting") * 3
        ]
        + [(job, "numbers.csv") for job in ("read_table", "pandas, typed") * 3],
        "parquet": [("build_problem", "1000000.parquet")]
        + [(job, "10000000.parquet") for job in ("build_problem", "read_batches", "profile")],
    }
    if command == "make":
        make(folder)
    elif command in JOBS:
        measure(command, folder)
    else:
        for job, name in runs[command]:
            subprocess.run([sys.executable, __file__, job, folder / name], check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
