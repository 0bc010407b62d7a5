"""Evidently and NannyML on the cases that benchmarks/drift.py leaves, each in its own venv.

python benchmarks/drift_peers.py evidently [SPLITS] | nannyml | preset SOURCE TARGET
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

os.environ.update(DO_NOT_TRACK="1", ITERATIVE_DO_NOT_TRACK="1", NML_DISABLE_USAGE_LOGGING="1")
CACHE = Path(__file__).parent / ".cache"


def drifted_columns(source, batch):
    from evidently import Report
    from evidently.presets import DataDriftPreset

    result = Report([DataDriftPreset()]).run(current_data=batch, reference_data=source)
    return result.dict()["metrics"][0]["value"]


def evidently(count="200"):
    found = []
    for case in pd.read_csv(CACHE / "drift-splits.csv")[: int(count)].itertuples():
        frame = pd.read_parquet(CACHE / f"drift-{case.table}.parquet")
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))
        order = np.random.default_rng(case.seed).permutation(len(frame))
        found.append(
            drifted_columns(frame.take(order[case.size :]), frame.take(order[: case.size]))
        )
    flagged, halves = (sum(each["share"] >= least for each in found) for least in (1e-9, 0.5))
    print(f"Of {len(found)} splits, {flagged} flag a column and {halves} flag half of the columns")


def preset(source, target):
    print(drifted_columns(pd.read_parquet(source), pd.read_parquet(target)))


def nannyml():
    """Its estimator for classes has no log loss, so those are compared by accuracy."""
    for path in sorted(CACHE.glob("drift-estimate-*.parquet")):
        frame = pd.read_parquet(path)
        outputs = list(frame.filter(like="_output"))
        classes = len(outputs) > 1
        frame["_predicted"] = (
            frame[outputs].to_numpy().argmax(axis=1) if classes else frame[outputs[0]]
        )

        def score(rows, classes=classes):
            errors = rows["_y"] - rows["_predicted"]
            return np.mean(errors == 0) if classes else np.sqrt(np.mean(errors**2))

        reference, *batches = (rows.reset_index(drop=True) for _, rows in frame.groupby("_batch"))
        estimator = _estimator(frame, outputs).fit(reference)
        errors = []
        for batch in batches:
            estimator.chunker.chunk_size = len(batch)
            result = estimator.estimate(batch.drop(columns="_y")).filter(period="analysis").to_df()
            theirs = result["accuracy" if classes else "rmse"]["value"].iloc[-1]
            errors.append(
                np.abs(np.array([batch["_ours"][0], theirs, score(reference)]) - score(batch))
            )
        ours, theirs, unchanged = np.mean(errors, axis=0)
        name = path.stem.removeprefix("drift-estimate-")
        print(f"{name}: Outfold {ours / unchanged:.2f}, NannyML {theirs / unchanged:.2f}")


def _estimator(frame, outputs):
    import nannyml

    shared = {"y_pred": "_predicted", "y_true": "_y", "chunk_size": 250}
    if len(outputs) == 1:
        features = [name for name in frame if not name.startswith("_")]
        return nannyml.DLE(feature_column_names=features, metrics=["rmse"], **shared)
    binary = len(outputs) == 2
    return nannyml.CBPE(
        y_pred_proba=outputs[1] if binary else dict(enumerate(outputs)),
        problem_type="classification_binary" if binary else "classification_multiclass",
        metrics=["accuracy"],
        **shared,
    )


if __name__ == "__main__":
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        {f.__name__: f for f in (evidently, nannyml, preset)}[sys.argv[1]](*sys.argv[2:])
