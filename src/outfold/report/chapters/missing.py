"""The gaps in a table: how many, in what patterns, and what they depend on."""

import numpy as np
import pandas as pd

from outfold.diagnostics.missing import Missing
from outfold.report.blocks import Bars, Block, Chapter, Grid, Heat, Plot

_SHOWN = 15


def missing_chapter(missing: Missing) -> Chapter:
    names = list(missing.shares)[:_SHOWN]
    shares = 100 * np.array([missing.shares[name] for name in names])
    blocks: list[Block] = [
        f"Columns with gaps: {len(missing.shares):,}. Complete rows: {missing.complete:.1%}. "
        "No row is dropped for a gap.",
        Plot("Gaps in each column", "% of rows", "", [Bars(names, shares)]),
    ]
    if len(names) > 1:
        lacking = [[100.0 * s * (name in p) for name in names] for p, s in missing.patterns.items()]
        labels = [
            f"{share:.1%} of rows" + ("" if pattern else ", complete")
            for pattern, share in missing.patterns.items()
        ]
        values = np.array(lacking)
        heat = Heat(np.where(values > 0, values, np.nan), labels, names, "% of rows")
        caption = "Each line is one pattern. Its filled cells are the columns missing together."
        blocks.append(Plot("Commonest patterns of gaps", "", "", [heat], caption))
    if missing.mechanisms:
        frame = pd.DataFrame(
            {
                "column": one.column,
                "% explained by other columns": round(100 * one.to_columns.share, 1),
                "p (columns)": one.to_columns.p_value,
                "most by": one.strongest if one.to_columns.real else "",
                "% more by the target": round(100 * one.to_target.share, 1),
                "p (target)": one.to_target.p_value,
            }
            for one in missing.mechanisms
        )
        caption = (
            "The p-values allow for the number of columns. No test can tell whether a value is "
            "missing because of what it would have been."
        )
        blocks.append(Grid("What being missing depends on", frame, caption))
    return Chapter("diagnostics", "Missing values", blocks, missing.findings)
