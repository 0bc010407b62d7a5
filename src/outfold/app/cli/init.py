"""`outfold init`"""

import json
import os
import shlex
from pathlib import Path

from outfold.adapters.terminal import printable
from outfold.app.cli.flags import add_flags
from outfold.app.cli.parser import Parser
from outfold.core import ownership
from outfold.core.errors import InputError
from outfold.core.settings.data import FormatSettings, ReadSettings, TargetSettings
from outfold.core.settings.parsing import parse_settings
from outfold.data.sources.address import real_path, refuse_secret

_TEMPLATE = """\
# Start it with: outfold run {name}
# Any flag of `outfold train --help` can be a key here. Paths are relative to this file.
flow: train
data: {data}
target: {target}  # {task}, from {rows:,} rows and {features:,} columns
out: {out}
{reading}{left_out}
# drop: [a_column]         # what will not be known when the prediction is needed
# group: customer          # score on customers that the model has not met
# time: date               # score on later rows than it learnt from
# costs: {{rare: {{usual: 10}}}}  # what missing a class costs; it sets the threshold
# budget: 120              # seconds for the whole run; more buys a better model
# against: next_batch.csv  # test for drift, and estimate the score there
# register: my_model       # add the model to MLflow's registry, if the gates pass
# fail_on: [leak, no_signal]  # findings that end the run with exit code 3
"""


def init(parser: Parser) -> None:
    parser.usage = "%(prog)s DATA --target COL [options]"
    parser.add_argument("data", metavar="DATA", help="the table to learn from")
    parser.add_argument("--target", metavar="COL", required=True, help="the column to predict")
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="the config to write (default: outfold.yaml)"
    )
    add_flags(parser, FormatSettings)
    arguments = parser.parse()
    data, target = arguments.pop("data"), arguments.pop("target")
    path = arguments.pop("out", Path("outfold.yaml")).expanduser()
    reading = parse_settings(FormatSettings, arguments)
    if os.path.lexists(path) or real_path(path).exists():
        raise InputError(f"{path} exists already. Name another file with --out.")

    from outfold.adapters.run.output import check_apart, check_writable
    from outfold.data.reading import read_table
    from outfold.data.targets import build_problem

    refuse_secret("query", reading.query)
    check_apart(path, [data])
    check_writable(real_path(path).parent)
    table = read_table(data, reading.part(ReadSettings))
    problem = build_problem(table, TargetSettings(target=target))
    overrides = reading.model_dump(mode="json", exclude_defaults=True)
    text = _TEMPLATE.format(
        name=shlex.quote(path.name),
        data=_quoted(
            data if ":/" in data or Path(data).is_absolute() else os.path.relpath(data, path.parent)
        ),
        target=_quoted(problem.target.name),
        task=problem.target.task,
        rows=len(problem),
        features=problem.features.shape[1],
        out=_quoted(f"out/{table.name}"),
        reading="".join(f"{key}: {_quoted(value)}\n" for key, value in overrides.items()),
        left_out="".join(
            f"# keep: [{_quoted(name)}]  # else left out: {reason}\n"
            for name, reason in list(problem.dropped.items())[:5]
        ),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    ownership.write_text(path, text)
    print(printable(f"Wrote {path}. Start it with: outfold run {shlex.quote(str(path))}"))


def _quoted(value: object) -> str:
    """JSON is YAML too, and always fits on one line."""
    return json.dumps(value, ensure_ascii=False)
