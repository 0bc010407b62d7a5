"""`outfold predict` and `check`, which answer at once, without a flow."""

import sys

from outfold.adapters.terminal import printable
from outfold.app.cli.flags import add_flags, add_json_flag
from outfold.app.cli.parser import Parser
from outfold.core import cores, user_code
from outfold.core.settings.data import FormatSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.serving import CheckSettings, OutputSettings, PredictSettings
from outfold.core.stores import place_of


def predict(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL DATA --out FILE [options]"
    parser.add_argument("model", metavar="MODEL", help="a model folder or an MLflow URI")
    parser.add_argument("data", metavar="DATA", help="the rows to predict")
    parser.add_argument("--out", metavar="FILE", required=True, help="a CSV, Parquet or Excel file")
    add_flags(parser, PredictSettings)
    arguments = parser.parse()
    source, data = arguments.pop("model"), arguments.pop("data")
    out = place_of(arguments.pop("out"))
    settings = parse_settings(PredictSettings, arguments)

    from outfold.adapters.run import output
    from outfold.adapters.tracking.model_uris import open_model
    from outfold.serving.parallel import ParallelScorer

    user_code.trust(settings.trust)
    model = open_model(source)
    inputs = [data, *settings.related_sources, *output.model_folders(source)]
    output.check_predictions_file(out, inputs, model.target is None, len(settings.id))
    workers = ParallelScorer(model, settings.part(OutputSettings))
    batches = model.batches(data, settings.part(FormatSettings))
    with cores.limited_to(settings.cores), workers, model.joiner(settings) as join:
        output.write_predictions(workers.map(join.strictly(batches)), out)
    scorer = workers.scorer
    for finding in (*join.warnings, *scorer.findings):
        print(printable(f"Warning ({finding.code}): {finding.message}"), file=sys.stderr)
    print(printable(f"Wrote {scorer.rows:,} prediction{'s' * (scorer.rows != 1)} to {out}"))


def check(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA [options]"
    parser.add_argument("data", metavar="DATA", help="the table to check")
    add_flags(parser, CheckSettings)
    add_json_flag(parser)
    arguments = parser.parse()
    data, as_json = arguments.pop("data"), arguments.pop("json", False)
    settings = parse_settings(CheckSettings, arguments)

    from outfold.app.checking import run_check
    from outfold.app.cli.verdict import tell

    tell(lambda: run_check(data, settings), as_json)
