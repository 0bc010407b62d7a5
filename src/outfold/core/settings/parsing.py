"""From flags, YAML or keywords to checked settings, with one plain message for what is wrong."""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from outfold.core.errors import InputError, suggestion
from outfold.core.settings.base import S, Settings
from outfold.core.stores import StorePath

# Their items are the product's own names, which hold no comma. A column's name may.
_COMMA_SEPARATED = ("models", "fail_on", "quantiles")


def parse_settings(kind: type[S], values: Mapping[str, Any]) -> S:
    fields = fields_of(kind)
    for key in values:
        if key not in fields:
            raise InputError(f"There is no setting {key!r}. {suggestion(str(key), fields)}")
    given = {
        key: _as_declared(key, value, fields[key].annotation)
        for key, value in values.items()
        if value is not None
    }
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(_explain(kind, error.errors()[0])) from None


def fields_of(kind: type[Settings]) -> dict[str, FieldInfo]:
    """By the names that the user knows them by."""
    return {field.alias or name: field for name, field in kind.model_fields.items()}


def holds(annotation: Any, kind: type) -> bool:
    """Whether a field's type is `kind`, or `kind | None`."""
    if (get_origin(annotation) or annotation) is kind:
        return True
    options = get_args(annotation)
    if get_origin(annotation) is Annotated:
        return kind in get_args(options[0])
    return len(options) == 2 and options[1] is type(None) and holds(options[0], kind)


def _as_declared(key: str, value: Any, annotation: Any) -> Any:
    if holds(annotation, tuple):
        return _items(key, value)
    return _as_text(value) if holds(annotation, str) else _text_keys(value)


def _as_text(value: Any) -> Any:
    """A caller may give a frame's column label 2, or the missing value -999, as a number."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return str(value) if is_number or isinstance(value, StorePath) else value


def _items(key: str, value: Any) -> Any:
    items = [value] if isinstance(value, str | Real) else value
    if isinstance(items, Mapping) or not hasattr(items, "__iter__"):
        return value
    if key in _COMMA_SEPARATED:
        return [part.strip() for item in items for part in str(item).split(",") if part.strip()]
    return [_as_text(item) for item in items]


def _text_keys(value: Any) -> Any:
    """In Python a class may be the number 1, or True. Everywhere else it is written as text."""
    if isinstance(value, Mapping):
        return {str(key): _text_keys(item) for key, item in value.items()}
    return value


def _explain(kind: type[Settings], error: Mapping[str, Any]) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    key = str(error["loc"][0])
    if error["type"] == "missing" and len(error["loc"]) == 1:
        return f"The setting {key!r} is needed: {fields_of(kind)[key].description}."
    reason = error["msg"].replace("Input should", "it should")
    if hasattr(given := error["input"], "__array__") and hasattr(given, "__len__"):
        wanted = fields_of(kind)[key].description
        return f"The setting {key!r} cannot be this {type(given).__name__}. It is {wanted}."
    return f"The setting {key!r} cannot be {given!r}: {reason}."
