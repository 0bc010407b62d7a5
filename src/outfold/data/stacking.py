"""Setting the columns of several tables end to end."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals


def filled_columns(frame: pd.DataFrame) -> list[str]:
    """Those that hold a value. A column that is blank throughout has no type to speak of."""
    return list(frame.columns[frame.notna().any().to_numpy(dtype=bool)])


def stacked_column(frames: Sequence[pd.DataFrame], name: str) -> pd.Series:
    """One column from all frames. Where it is absent or empty, it takes the type of the others."""
    parts = [frame[name] if name in frame else pd.Series(np.nan, frame.index) for frame in frames]
    return stacked(parts)


def stacked(parts: Sequence[pd.Series], typed: Sequence[bool] = ()) -> pd.Series:
    """A part that is not `typed` takes the type of the others. By default that is a blank one."""
    typed = typed or [bool(part.notna().any()) for part in parts]
    empty = parts[int(np.argmax(typed))][:0]
    parts = [p if t else empty.reindex(range(len(p))) for p, t in zip(parts, typed, strict=True)]
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return pd.Series(union_categoricals(parts))
    return pd.concat(parts, ignore_index=True)
