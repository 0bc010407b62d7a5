"""Settings in words: for `--help`, and for the signatures and docstrings of the Python API."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo

from outfold.core.settings.base import Settings
from outfold.core.settings.data import FormatSettings, TargetSettings
from outfold.core.settings.learn import FoldSettings, RecheckSettings
from outfold.core.settings.parsing import fields_of
from outfold.core.settings.runs import RunSettings

F = TypeVar("F", bound=Callable[..., Any])


# A field goes under the first of these classes that has it.
_HEADINGS: dict[str, type[Settings]] = {
    "what is learnt, and from what": TargetSettings,
    "the run": RunSettings,
    "how rows are held out": FoldSettings,
    "the search for a model": RecheckSettings,
    "reading the table, where a guess is wrong": FormatSettings,
}
_OTHERS = "settings"


def sections(kind: type[Settings]) -> dict[str, dict[str, FieldInfo]]:
    """The fields under headings, the required ones first. Reading, seldom needed, comes last."""
    headings = {title: group for title, group in _HEADINGS.items() if issubclass(kind, group)}
    titles = [*headings, _OTHERS] if issubclass(kind, TargetSettings) else [_OTHERS, *headings]
    titles.sort(key=lambda title: headings.get(title) is FormatSettings)
    found: dict[str, dict[str, FieldInfo]] = {title: {} for title in titles}
    for name, field in sorted(fields_of(kind).items(), key=lambda pair: _place(kind, *pair)):
        title = next((t for t, group in headings.items() if name in group.model_fields), _OTHERS)
        found[title][name] = field
    return {title: fields for title, fields in found.items() if fields}


def _place(kind: type[Settings], name: str, field: FieldInfo) -> tuple[bool, int]:
    """A class's own fields come before those that it inherits."""
    owners = (at for at, base in enumerate(kind.__mro__) if name in inspect.get_annotations(base))
    return not field.is_required(), next(owners, 0)


def described(field: FieldInfo) -> str:
    text = field.description or ""
    is_shown = field.default or type(field.default) in (int, float)
    if not field.is_required() and is_shown and "default" not in text:
        shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        text += f" (default: {shown})"
    return text


def choices_of(field: FieldInfo) -> tuple[Any, ...]:
    options = (field.annotation, *get_args(field.annotation))
    return next((get_args(each) for each in options if get_origin(each) is Literal), ())


def taking(kind: type[Settings]) -> Callable[[F], F]:
    """Spell out a function's `**settings`, so that help() and a notebook's completion show them."""

    def document(function: F) -> F:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        lines = [inspect.getdoc(function) or ""]
        for title, fields in sections(kind).items():
            if own := {k: v for k, v in fields.items() if k not in signature.parameters}:
                lines += ["", f"{title.capitalize()}:", *(_entry(*pair) for pair in own.items())]
                parameters += [_keyword(*pair) for pair in own.items()]
        function.__doc__ = "\n".join(lines)
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return document


def _entry(name: str, field: FieldInfo) -> str:
    choices = f"; one of {', '.join(map(repr, found))}" if (found := choices_of(field)) else ""
    text = f"{name}: {described(field)}{choices}"
    return textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)


def _keyword(name: str, field: FieldInfo) -> inspect.Parameter:
    default = inspect.Parameter.empty if field.is_required() else field.default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
