"""A bag of levels, such as the makes in a basket, written as one text: ⟦APPLE ¦ SONY⟧.

As text it passes through every stage that handles a table, and none of them stores its values.
"""

import pandas as pd

BAG_START, BAG_SEPARATOR, BAG_END = "⟦", " ¦ ", "⟧"


def is_bag(column: pd.Series) -> bool:
    texts = column.dropna() if isinstance(column.dtype, pd.StringDtype) else column[:0]
    return len(texts) > 0 and all(
        part.str.startswith(BAG_START).all() and part.str.endswith(BAG_END).all()
        for part in (texts[:10], texts)
    )
