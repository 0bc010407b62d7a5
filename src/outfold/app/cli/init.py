"""`outfold init`"""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from outfold.adapters.terminal import printable
from outfold.app.cli.flags import add_flags
from outfold.app.cli.parser import Parser
from outfold.core import ownership
from outfold.core.errors import InputError
from outfold.core.settings.data import FormatSettings, ReadSettings, TargetSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.stores import is_in_store
from outfold.data.sources.address import real_path, refuse_secret

if TYPE_CHECKING:
    from outfold.data.related.discovery import Found, Proposal

_TEMPLATE = """\
# Start it with: outfold run {name}
# Any flag of `outfold train --help` can be a key here. Paths are relative to this file.
flow: train
data: {data}
target: {target}  # {task}, from {rows:,} rows and {features:,} columns
out: {out}
{reading}{related}{left_out}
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
    parser.add_argument(
        "data", metavar="DATA", help="the table to learn from, or a folder or database of several"
    )
    parser.add_argument("--target", metavar="COL", required=True, help="the column to predict")
    parser.add_argument(
        "--table", metavar="NAME", help="the main one of several (default: the one with the target)"
    )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="the config to write (default: outfold.yaml)"
    )
    add_flags(parser, FormatSettings)
    arguments = parser.parse()
    data, target = arguments.pop("data"), arguments.pop("target")
    path = arguments.pop("out", Path("outfold.yaml")).expanduser()
    main = arguments.pop("table", None)
    reading = parse_settings(FormatSettings, arguments)
    if is_in_store(path):
        raise InputError("A config is a local file. Give --out a path.")
    if os.path.lexists(path) or real_path(path).exists():
        raise InputError(f"{path} exists already. Name another file with --out.")

    from outfold.adapters.run.output import check_apart, check_writable
    from outfold.data.reading import read_table
    from outfold.data.related import discovery
    from outfold.data.targets import build_problem

    refuse_secret("query", reading.query)
    check_writable(real_path(path).parent)
    tables, unread = ({}, {}) if reading.query else discovery.tables_in(data)
    related = ""
    keys: tuple[str, ...] = ()
    if tables:
        main = discovery.main_table(tables, target, main)
        data, reading = tables[main].data, reading.model_copy(update={"query": tables[main].query})
        links = discovery.propose_links(tables, main, target)
        keys = tuple(key for link in links if link.to is None for key in link.left_on)
        related = _related_block(tables, main, links, unread, path.parent)
    elif main is not None:
        raise InputError(f"--table chooses among several tables, and {data} is one. Leave it out.")
    check_apart(path, [data, *(each.data for each in tables.values())])
    table = read_table(data, reading.part(ReadSettings))
    # A table of nothing but keys and the target is enough, if others hang from it.
    problem = build_problem(table, TargetSettings(target=target, keep=keys))
    overrides = reading.model_dump(mode="json", exclude_defaults=True)
    text = _TEMPLATE.format(
        name=shlex.quote(path.name),
        data=_place(data, path.parent),
        related=related,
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


def _related_block(
    tables: Mapping[str, "Found"],
    main: str,
    links: Sequence["Proposal"],
    unread: Mapping[str, str],
    folder: Path,
) -> str:
    from outfold.data.related.discovery import event_dates

    lines, moments = [], event_dates(tables[main].sample)
    if links and moments:
        others = _others(moments)
        lines.append(f"as_of: {_quoted(moments[0])}  # check: when each row is predicted{others}")
        lines.append("# gap: 30  # check: the days until a target is known, or folds see it early")
    lines += ["related:  # proposed: check each link"] * bool(links)
    for link in links:
        lines += [f"  {_quoted(link.name)}:", f"    data: {_place(tables[link.name].data, folder)}"]
        lines += [f"    to: {_quoted(link.to)}"] * bool(link.to)
        kind = "one row for each key" if link.lookup else "several rows for a key"
        lines.append(f"    left_on: {_quoted(link.left_on)}  # {kind}; by {link.evidence}")
        lines += [f"    right_on: {_quoted(link.right_on)}"] * (link.right_on != link.left_on)
        if link.dates and moments:
            note = f"check: when a row became known{_others(link.dates)}"
            lines.append(f"    time: {_quoted(link.dates[0])}  # {note}")
        elif link.dates:
            lines.append(
                f"    # time: {_quoted(link.dates[0])}  # needs as_of, or the future leaks"
            )
    linked = {main, *(link.name for link in links)}
    lines += [f"# No link was found to {_quoted(name)}." for name in tables if name not in linked]
    lines += [f"# {_quoted(name)} was not read: {_quoted(why)}" for name, why in unread.items()]
    return "".join(f"{line}\n" for line in lines)


def _others(names: Sequence[str]) -> str:
    return f"; or {', '.join(map(_quoted, names[1:]))}" if names[1:] else ""


def _place(data: str, folder: Path) -> str:
    return _quoted(
        data if ":/" in data or Path(data).is_absolute() else os.path.relpath(data, folder)
    )


def _quoted(value: object) -> str:
    """JSON is YAML too, and always fits on one line."""
    return json.dumps(value, ensure_ascii=False)
