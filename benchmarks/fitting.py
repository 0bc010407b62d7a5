"""The default model of a benchmark table, with its test rows, for the scripts that study it."""

import pickle
from dataclasses import dataclass

import pandas as pd
from tables import CACHE, Benchmark

from outfold.core.arrays import Floats
from outfold.core.settings.data import TargetSettings
from outfold.data.reading import read_table
from outfold.data.targets import build_problem, code_labels
from outfold.learn.resampling.plan import make_folds
from outfold.learn.trained import TrainingResult
from outfold.learn.training import train_model


@dataclass(frozen=True)
class Tested:
    trained: TrainingResult
    features: pd.DataFrame
    y: Floats


def default_model(benchmark: Benchmark) -> Tested:
    """Trained once and kept. Delete benchmarks/.cache after a change to the engine."""
    path = CACHE / f"{benchmark.item}-model.pickle"
    if not path.exists():
        train, test = benchmark.files()
        table = read_table(train)
        problem = build_problem(table, TargetSettings(target=benchmark.target))
        later = read_table(test, schema=table.schema)
        rows, y = code_labels(later, problem.target)
        features = later.frame[problem.features.columns].take(rows).reset_index(drop=True)
        tested = Tested(train_model(problem, make_folds(problem)), features, y)
        path.write_bytes(pickle.dumps(tested))
    return pickle.loads(path.read_bytes())
