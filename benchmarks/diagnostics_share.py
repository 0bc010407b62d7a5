"""The share of a default `train` that its diagnostics take, by the clock.

python benchmarks/diagnostics_share.py [TABLE]...
"""

import sys
import time

from tables import BY_NAME

import outfold
from outfold.adapters.tracking.store import connect

if __name__ == "__main__":
    for name in sys.argv[1:] or ["credit_data", "ames"]:
        table, start = BY_NAME[name], time.perf_counter()
        result = outfold.train(table.files()[0], target=table.target)
        total = time.perf_counter() - start
        ours = connect().get_run(result["run_id"]).data.metrics["seconds/run_diagnostics"]
        print(f"{name}: {ours:.2f} s of {total:.1f} s ({ours / total:.1%})", flush=True)
