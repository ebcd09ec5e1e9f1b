"""Which attribute each column gets: what the knowledge states, or what its values suggest."""

import re
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from simlearn.base.limits import check_limit
from simlearn.base.wording import near_names
from simlearn.cases.kinds import Attribute, Partners, Place, class_of
from simlearn.cases.kinds.place import MOST_DEGREES, as_pair
from simlearn.cases.kinds.vocabulary import Vocabulary
from simlearn.cases.query_values import plain_values
from simlearn.cases.texts import default_comparison, is_free_text
from simlearn_filters import AttributeKnowledge, Knowledge
from simlearn_filters.expert import naming

SHORT_VECTOR = 10  # a longer one is taken for an embedding, whose length means little

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "timedelta", "time"}
_DATES = {"datetime", "datetime64", "date"}
_MOSTLY = 0.8
_SLIP = 0.8  # how alike two names are when one is the other mistyped
_CELLS_LOOKED_AT = 100
_COORDINATES = re.compile(
    r"coord|location|position|geo|gps|lat(itude)?_?l(on|ng)|l(on|ng)\w*lat|(^|_)(loc|place)(_|$)"
)
_LATITUDE = re.compile(r"(?<![a-z])lat(itude)?(?![a-z])")
_LONGITUDE = re.compile(r"(?<![a-z])(lon|long|lng|longitude)(?![a-z])")


def infer_attributes(
    cases: pd.DataFrame, knowledge: Knowledge, queries: pd.DataFrame | None
) -> list[Attribute]:
    """The default measure's attributes. `queries` add the symbols that only they have."""
    check_limit("attributes", cases.shape[1])
    if cases.empty:
        raise ValueError(f"the cases have {len(cases)} rows and {cases.shape[1]} columns")
    _check_names(cases, knowledge)
    cases = cases.rename(columns=_plain_name)
    longitudes = _longitudes(cases, knowledge)
    attributes: list[Attribute] = []
    for label, values in cases.items():
        name = _plain_name(label)
        known = knowledge.attributes.get(str(name), AttributeKnowledge())
        if name in longitudes:
            attributes.append(Place.from_columns(cases, name, longitudes[name]))
        elif name not in longitudes.values() and known.kind != "ignore":
            asked = queries[name] if queries is not None and name in queries else values[:0]
            attributes.append(_attribute(name, values, plain_values(asked), known))
    return attributes


def kind_of(values: pd.Series, asked: pd.Series | None = None) -> str:
    """The kind that a column has when the knowledge states none. `asked` is the queries' column."""
    values = plain_values(values)
    kind = _kind_by_type(values)
    if kind in ("symbol", "set", "vector") and _holds_places(values):
        return "place"
    return "text" if kind == "symbol" and is_free_text(values, asked) else kind


def _attribute(
    name: str | int, values: pd.Series, asked: pd.Series, known: AttributeKnowledge
) -> Attribute:
    kind: str | None = known.stated_kind
    options = known.options
    if kind is None:
        telling = values if values.notna().any() else asked
        kind = kind_of(telling, asked)
        entries = known.estimates + known.bounds + known.hints
        if kind == "text" and (known.closer or any(e.query is not None for e in entries)):
            kind = "symbol"  # what is said of single values needs a table
        options = _default_options(kind, telling)
    if kind in ("symbol", "taxonomy") and _kind_by_type(values) == "set":
        kind = "set"
        options["partners"] = "query"
    made = class_of(kind, options)
    if kind == "symbol" and len(asked):
        asked = Vocabulary.of(values).unseen(asked)
    lists_items = made is Partners and "tree" not in options
    if (kind in ("symbol", "text") or lists_items) and len(asked):
        values = pd.concat([values.astype(object), asked.astype(object)])
    attribute = made.from_column(name, values, **options)
    with naming(f"attributes.{name}"):
        return attribute.knowing(known) if isinstance(attribute, Partners) else attribute


def _default_options(kind: str, values: pd.Series) -> dict[str, Any]:
    if kind == "text":
        return default_comparison(values)
    if kind == "vector" and len(values.dropna().iloc[0]) <= SHORT_VECTOR:
        return {"distance": "euclidean"}
    return {}


def _plain_name(name: Any) -> str | int:
    if not isinstance(name, str | Integral):
        raise ValueError(f"column names must be text or whole numbers, not {name!r}")
    return name if isinstance(name, str) else int(name)


def _check_names(cases: pd.DataFrame, knowledge: Knowledge) -> None:
    columns = [str(_plain_name(name)) for name in cases.columns]
    unmentioned = [name for name in columns if name not in knowledge.attributes]
    for name in sorted(knowledge.attributes.keys() - set(columns)):
        # What is to be ignored may be gone already, unless its name looks like a slip.
        slip = name not in cases.index.names and near_names(name, unmentioned, _SLIP)
        if slip or knowledge.attributes[name].kind != "ignore":
            hint = near_names(name, columns)
            raise ValueError(f"the knowledge names an unknown attribute {name!r}{hint}")


def _kind_by_type(values: pd.Series) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "ordinal" if values.cat.ordered else "symbol"
    if types.is_bool_dtype(values) or isinstance(values.dtype, pd.StringDtype):
        return "symbol"
    if types.is_numeric_dtype(values) or values.dtype.kind == "m":
        return "number"
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return "date"
    present = values.dropna().astype(object)
    inferred = types.infer_dtype(present)
    if inferred in _NUMBERS or inferred in _DATES:
        return "number" if inferred in _NUMBERS else "date"
    if len(present) and types.is_list_like(present.iloc[0]):
        return "vector" if any(map(_holds_floats, present.iloc[:_CELLS_LOOKED_AT])) else "set"
    # A stray word among numbers is a mistake, which encoding then names.
    mixed = inferred.startswith("mixed") and present.map(types.is_number).mean() >= _MOSTLY
    return "number" if mixed else "symbol"


def _holds_floats(cell: Any) -> bool:
    ordered = types.is_list_like(cell, allow_sets=False) and len(cell) > 0
    return ordered and types.infer_dtype(cell) in ("floating", "mixed-integer-float")


def _snake_case(name: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", str(name)).lower()


def _holds_places(values: pd.Series) -> bool:
    """Whether a column is named like coordinates, and holds pairs that can be degrees."""
    if not _COORDINATES.search(_snake_case(values.name)):
        return False
    cells = values.dropna().astype(object)
    if cells.empty or not types.is_list_like(as_pair(cells.iloc[0]), allow_sets=False):
        return False
    try:
        Place.from_column(str(values.name), cells)
    except ValueError:
        return False
    return True


def _longitudes(cases: pd.DataFrame, knowledge: Knowledge) -> dict[Any, Any]:
    """For each column of latitudes, the column of longitudes that makes a place with it."""
    columns = {str(name): name for name in cases.columns}
    stated = {}
    for name, known in knowledge.attributes.items():
        if known.longitude is not None and known.kind != "ignore":
            if str(known.longitude) not in columns.keys() - {name}:
                hint = near_names(known.longitude, columns)
                raise ValueError(f"the longitude of {name!r} must be another column{hint}")
            _check_unmentioned(str(known.longitude), name, knowledge)
            stated[columns[name]] = columns[str(known.longitude)]
    # What the knowledge speaks of on its own stays a number.
    separate = {name for name, known in knowledge.attributes.items() if known.kind != "place"}
    separate |= {name for names in knowledge.weights.order for name in names}
    separate |= set(map(str, [*stated, *stated.values()]))
    free = [name for text, name in columns.items() if text not in separate]
    latitudes = _named_coordinates(cases, free, _LATITUDE, MOST_DEGREES["latitude"])
    longitudes = _named_coordinates(cases, free, _LONGITUDE, MOST_DEGREES["longitude"])
    return stated | {name: longitudes[of] for of, name in latitudes.items() if of in longitudes}


def _check_unmentioned(longitude: str, latitude: str, knowledge: Knowledge) -> None:
    known = knowledge.attributes.get(longitude, AttributeKnowledge())
    if known not in (AttributeKnowledge(), AttributeKnowledge(kind="place")):
        raise ValueError(
            f"{longitude!r} is part of the place {latitude!r}: state what is known of it there"
        )


def _named_coordinates(
    cases: pd.DataFrame, columns: list[Any], word: re.Pattern[str], most: float
) -> dict[str, Any]:
    """The columns of degrees that have `word` in their names, by the rest of the name."""
    found = {}
    for name in columns:
        rest, mentions = word.subn("", _snake_case(name))
        if mentions and cases[name].dtype.kind in "iuf" and np.abs(cases[name]).max() <= most:
            found[rest] = name
    return found
