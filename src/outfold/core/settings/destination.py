"""The type of a setting that says where results go: a path, or an address in an object store."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter, WithJsonSchema

from outfold.core.stores import Place, place_of


def _as_place(value: Any) -> Place:
    is_named = isinstance(value, str | Place)
    return place_of(value if is_named else TypeAdapter(Path).validate_python(value))


Destination = Annotated[
    Place,
    PlainValidator(_as_place),
    PlainSerializer(str, when_used="json"),
    WithJsonSchema({"type": "string", "format": "path"}),
]
