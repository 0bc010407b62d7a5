"""Coverage and width of 90% intervals on test rows: python benchmarks/intervals.py [TABLE]..."""

import sys
import time

import numpy as np
from fitting import default_model
from tables import BY_NAME, TUNING

from outfold.analysis.explanation.conformal import ConformalPredictor
from outfold.analysis.explanation.conformal_calibration import calibrate_conformal


def measure(name: str) -> float:
    tested = default_model(BY_NAME[name])
    trained, y = tested.trained, tested.y
    start = time.process_time()
    conformal = calibrate_conformal(trained)
    seconds = time.process_time() - start
    predictions = trained.ensemble.predict(tested.features)
    bounds = conformal.columns(tested.features, predictions, 0.9)
    covered = (bounds["low"] <= y) & (y <= bounds["high"])
    thirds = [covered[rows].mean() for rows in np.array_split(np.argsort(predictions[:, 0]), 3)]

    errors = np.abs(trained.problem.y[trained.scored] - trained.held_out[:, 0])
    constant = ConformalPredictor(conformal.target, np.sort(errors), floor=conformal.floor)
    low, high = constant.bounds(predictions[:, 0], np.ones(len(y)), 0.9)
    ratio = np.mean(bounds["high"] - bounds["low"]) / np.mean(high - low)
    print(
        f"{name:12} {len(y):6} rows  covered {covered.mean():.1%}  "
        f"thirds {' '.join(f'{share:.1%}' for share in thirds)}  width / constant {ratio:.3f}  "
        f"(constant covers {np.mean((low <= y) & (y <= high)):.1%})  {seconds:.2f} s of CPU"
    )
    return ratio


if __name__ == "__main__":
    names = sys.argv[1:] or [table.item for table in TUNING if table.regression]
    print(f"mean width / constant: {np.mean([measure(name) for name in names]):.3f}")
