"""The OpenAPI document, with the attributes' own names and types."""

from collections.abc import Iterable, Mapping
from typing import Any

from simlearn.service.bodies import Refused
from simlearn.service.fields import Field, Fields
from simlearn.service.values import Type

Schema = dict[str, Any]

_JSON_TYPES: dict[Type, Schema] = {
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "anyOf": [{"format": "date"}, {"format": "date-time"}]},
    "list": {"type": ["array", "string"], "items": {"type": ["string", "number"]}},
    "text": {"type": "string"},
}


def complete(document: Schema, fields: Fields, *, needs_token: bool) -> None:
    """Add what FastAPI cannot know from the routes."""
    units = fields.notation.units
    components = document["components"]
    components["schemas"] |= {
        "Query": _row(fields.by_name.values(), units, several=True),
        "Case": _row(fields.of_cases.values(), units, several=False),
        "HTTPValidationError": Refused.model_json_schema(),
    }
    del components["schemas"]["ValidationError"]
    if needs_token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]


def _row(fields: Iterable[Field], units: Mapping[str, str], *, several: bool) -> Schema:
    properties = {}
    for field in fields:
        about = "not compared" if field.kind == "ignore" else field.kind
        if unit := units.get(field.name):
            about += f", in {unit}"
        properties[field.name] = {"anyOf": _forms(field, several=several), "description": about}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _forms(field: Field, *, several: bool) -> list[Schema]:
    one = _JSON_TYPES[field.type]
    single = [one, {"type": "null"}]
    if not several:
        return single
    forms = [*single, _array_under("any_of", items=one, minItems=1)]
    if field.type in ("number", "date") or field.kind in ("ordinal", "cyclic"):
        forms.append(_array_under("between", items={"anyOf": single}, minItems=2, maxItems=2))
    return forms


def _array_under(key: str, **array: Any) -> Schema:
    return {"type": "object", "properties": {key: {"type": "array", **array}}, "required": [key]}
