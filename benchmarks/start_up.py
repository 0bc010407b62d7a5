"""What the quick commands cost, beside importing the libraries that they cannot do without.

python benchmarks/start_up.py MODEL [REPEATS], with the model that `make demo` writes.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from outfold.core.process import settle_environment

DATA = Path(__file__).parents[1] / "data"


def seconds(*words: object) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - began


def compare(name: str, ours: list[object], floor: str, repeats: int) -> None:
    pairs = [(seconds("-m", "outfold", *ours), seconds("-c", floor)) for _ in range(repeats)]
    own, other = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{name}: {own:.2f} s, {own / other:.2f} times the {other:.2f} s of `{floor}`", flush=True
    )


if __name__ == "__main__":
    model, repeats = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 5
    settle_environment()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(OUTFOLD_HOME=f"{folder}/workspace", PREFECT_HOME=f"{folder}/prefect")
        row = Path(folder, "row.csv")
        row.write_text("".join((DATA / "credit_later.csv").read_text().splitlines(True)[:2]))
        compare("--help", ["--help"], "import pandas", repeats)
        compare("train --help", ["train", "--help"], "import pandas", repeats)
        predict = ["predict", model, row, "--out", f"{folder}/out.csv"]
        compare("predict one row", predict, "import pandas, sklearn.ensemble", repeats)
        drift = ["drift", DATA / "credit.csv", DATA / "credit_later.csv"]
        empty = "import prefect; prefect.flow(lambda: None, name='empty')()"
        # Once each beforehand, so that neither pays for a new database.
        seconds("-m", "outfold", *drift), seconds("-c", empty)
        compare("drift", drift, empty, repeats)
