"""`outfold predict`"""

import argparse
import sys
from pathlib import Path
from typing import Any

from outfold.adapters.runtime.terminal import printable
from outfold.app.cli.flags import add_flags
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.serving import PredictSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA --out FILE [options]"
    parser.add_argument("model", metavar="MODEL", help="a model folder or an MLflow URI")
    parser.add_argument("data", metavar="DATA", help="the rows to predict")
    parser.add_argument(
        "--out", metavar="FILE", type=Path, required=True, help="a CSV, Parquet or Excel file"
    )
    add_flags(parser, PredictSettings)


def execute(arguments: dict[str, Any]) -> int:
    source, data, out = (arguments.pop(key) for key in ("model", "data", "out"))
    settings = parse_settings(PredictSettings, arguments)

    from outfold.adapters.runtime.output import check_predictions_file, model_folders
    from outfold.adapters.tracking.locate import open_model
    from outfold.data.writing import write_table

    model = open_model(source)
    check_predictions_file(out, [data, *model_folders(source)], clusters=model.target is None)
    scorer = model.scorer(settings)
    write_table(map(scorer.score, model.batches(data, settings)), out)
    for finding in scorer.findings:
        print(printable(f"Warning ({finding.code}): {finding.message}"), file=sys.stderr)
    print(printable(f"Wrote {scorer.rows:,} prediction{'s' * (scorer.rows != 1)} to {out}"))
    return 0
