"""What the page needs to lay out a query and a case."""

import random
from typing import Any

import pandas as pd

from simlearn.service.fields import Field
from simlearn.service.service import Service
from simlearn.service.values import as_json
from simlearn.structure.editing import symbols_of

_MOST_OPTIONS = 200
_SAMPLE = 2000


def form(service: Service) -> dict[str, Any]:
    """The fields, the heaviest first, each with its usual values; and a query to try."""
    live = service.live
    fields = service.fields
    with service.store.reading() as tables:
        cases = list(tables.some_cases(_SAMPLE).values())
        queries = list(tables.some_queries(_SAMPLE).values())
    schema = live.measure.schema
    weights = live.measure.weights.to_dict()
    weights |= {c: weights[a.column] for a in schema.attributes for c in a.case_columns}
    declared = {attribute.name: symbols_of(attribute) for attribute in schema.attributes}
    declared |= {levels.column: levels.symbols for levels in schema.contexts}

    def describe(field: Field) -> dict[str, Any]:
        values = [row[field.name] for row in [*cases, *queries] if row.get(field.name) is not None]
        plain = [value for value in values if not isinstance(value, dict | list)]
        entry = {
            "name": field.name,
            "type": field.type,
            "kind": field.kind,
            "unit": fields.notation.units.get(field.name),
            "in_cases": field.in_cases,
            "asked": field.column in [*schema.query_columns, *schema.tested_query_columns],
            "weight": weights.get(field.column, 0),
        }
        if field.type in ("number", "date") and plain:
            entry["range"] = [as_json(min(plain)), as_json(max(plain))]
        elif field.type == "text" and field.kind != "text":
            options = pd.unique(pd.Series([*declared.get(field.column, ()), *sorted(plain)]))
            entry["options"] = options[:_MOST_OPTIONS].tolist()
        return entry

    described = sorted(map(describe, fields.by_name.values()), key=lambda entry: -entry["weight"])
    return {
        "measure": live.number,
        "cases": len(live.cases),
        "fields": described,
        "example": random.choice(queries or cases or [{}]),
        "predicts": service.model is not None,
    }
