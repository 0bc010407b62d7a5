"""Flags made from a settings class, so that they can never differ from the YAML keys."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic.fields import FieldInfo

from outfold.app.settings_help import choices_of, described, sections
from outfold.core.errors import InputError
from outfold.core.settings.base import Settings
from outfold.core.settings.config import load_yaml
from outfold.core.settings.parsing import fields_of, holds

# What the value of a flag stands for, where its type does not say.
_PLACEHOLDERS = {
    name: placeholder
    for placeholder, names in {
        "COL": "target drop keep weight group time coordinates also id basket item "
        "increasing decreasing audit as_of series",
        "DATA": "against archive labels future",
        "NAME=DATA": "related",
        "MODULE": "trust",
        "MODEL": "model refit",
        "SQL": "query archive_query labels_query future_query",
        "TEXT": "missing separator item_separator window",
        "CODE": "fail_on",
        "N": "horizon",
        "DAYS": "keep_days keep_record_days",
        "SECONDS": "budget",
        "CLASS": "positive",
        "0.1,0.9": "quantiles",
    }.items()
    for name in names.split()
}


def add_flags(
    parser: argparse.ArgumentParser, kind: type[Settings], positional: Sequence[str] = ()
) -> None:
    """Values stay text here. The settings class converts and checks them."""
    fields = fields_of(kind)
    for name in positional:
        parser.add_argument(name, metavar=name.upper(), help=_help(fields.pop(name)))
    required = [
        f"--{name} {_PLACEHOLDERS.get(name, 'NAME')}"
        for name, field in fields.items()
        if field.is_required()
    ]
    if positional:
        parser.usage = " ".join(["%(prog)s", *map(str.upper, positional), *required, "[options]"])
    for title, members in sections(kind).items():
        group = parser.add_argument_group(title)
        for name, field in members.items():
            if name not in positional:
                flag = f"--{name.replace('_', '-')}"
                group.add_argument(flag, help=_help(field), **_behaviour(name, field))


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the summary and nothing else")


def _behaviour(name: str, field: FieldInfo) -> dict[str, Any]:
    kind = field.annotation
    if holds(kind, bool):
        return {
            "action": "store_true" if field.default is False else argparse.BooleanOptionalAction
        }
    if holds(kind, dict):
        nested = str(kind).count("dict[") > 1
        pair = _PLACEHOLDERS.get(name, "KEY=VALUE")
        return {"action": _Pairs, "metavar": "'{KEY: {KEY: N}}'" if nested else pair}
    if holds(kind, tuple):
        return {"action": "append", "metavar": _PLACEHOLDERS.get(name, "NAME")}
    if choices := choices_of(field):
        return {"metavar": "|".join(map(str, choices))}
    if name in _PLACEHOLDERS:
        return {"metavar": _PLACEHOLDERS[name]}
    if holds(kind, int) or holds(kind, float):
        return {"metavar": "N"}
    return {"metavar": "PATH" if holds(kind, Path) else "NAME"}


def _help(field: FieldInfo) -> str:
    text = described(field)
    if holds(field.annotation, tuple):
        text += "; may be repeated"
    return text.replace("%", "%%")


class _Pairs(argparse.Action):
    """Takes KEY=VALUE any number of times, or a whole mapping as JSON or YAML."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        # A column's name may hold the sign, and so may the address of a related table.
        key, equals, value = (values.partition if self.dest == "related" else values.rpartition)(
            "="
        )
        try:
            pairs = {key: value} if equals and not values.startswith("{") else load_yaml(values)
        except yaml.YAMLError:
            pairs = None
        if not isinstance(pairs, dict):
            raise InputError(f"{option_string} takes KEY=VALUE or {{KEY: VALUE}}, not {values!r}.")
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | pairs)
