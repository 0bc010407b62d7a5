"""The parts of a model's predictor, as analysis/production still asks for them."""

from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.predictor import SAME_PERIOD
from outfold.core.arrays import Ints


def in_period(model: Any, frame: pd.DataFrame) -> Ints:
    return model.predictor.route(frame).get(SAME_PERIOD, np.arange(0))


def Routed(model: Any) -> Any:
    return model.predictor
