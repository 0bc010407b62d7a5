"""Flags made from a settings class, so that they can never differ from the YAML keys."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo

from outfold.errors import InputError
from outfold.settings.base import Settings
from outfold.settings.config import load_yaml
from outfold.settings.parsing import fields_of, holds
from outfold.settings.reading import ReadSettings


def add_flags(
    parser: argparse.ArgumentParser, kind: type[Settings], positional: Sequence[str] = ()
) -> None:
    """Values stay text here. The settings class converts and checks them."""
    fields = fields_of(kind)
    for name in positional:
        parser.add_argument(name, metavar=name.upper(), help=_help(fields.pop(name)))
    required = [f"--{name} NAME" for name, field in fields.items() if field.is_required()]
    if positional:
        parser.usage = " ".join(["%(prog)s", *map(str.upper, positional), *required, "[options]"])
    reading = parser.add_argument_group("reading the table, where a guess is wrong")
    for name, field in sorted(fields.items(), key=lambda pair: not pair[1].is_required()):
        group = reading if name in ReadSettings.model_fields else parser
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
        return {"action": _Pairs, "metavar": "KEY=VALUE"}
    if holds(kind, tuple):
        return {"action": "append", "metavar": "NAME"}
    for option in (kind, *get_args(kind)):
        if get_origin(option) is Literal:
            return {"metavar": "|".join(map(str, get_args(option)))}
    if holds(kind, int) or holds(kind, float):
        return {"metavar": "N"}
    return {"metavar": "PATH" if holds(kind, Path) else "NAME"}


def _help(field: FieldInfo) -> str:
    text = field.description or ""
    if not field.is_required() and field.default and "default" not in text:
        shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        text += f" (default: {shown})"
    if holds(field.annotation, tuple):
        text += "; may be repeated"
    return text.replace("%", "%%")


class _Pairs(argparse.Action):
    """Takes KEY=VALUE any number of times, or a whole mapping as JSON or YAML."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        key, equals, value = values.rpartition("=")
        try:
            pairs = {key: value} if equals and not values.startswith("{") else load_yaml(values)
        except yaml.YAMLError:
            pairs = None
        if not isinstance(pairs, dict):
            raise InputError(f"{option_string} takes KEY=VALUE or {{KEY: VALUE}}, not {values!r}.")
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | pairs)
