"""Local measures as myCBR's attribute descriptions, each with its column as text."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pandas as pd
from pandas.api import types

from simlearn.base.limits import check_limit
from simlearn.cases.kinds import (
    Attribute,
    Column,
    Cyclic,
    Date,
    Number,
    Partners,
    Symbol,
    Taxonomy,
    Text,
)
from simlearn.cases.kinds.sets import items_of
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.exchange.mycbr.curves import END_MARGIN
from simlearn.exchange.mycbr.functions import JOINS, MATCHES, SIDES
from simlearn.structure.editing import symbols_of
from simlearn.tables.reading.mycbr.archive import SPECIAL_VALUES

FUNCTION = "simlearn"
_NOT_IN_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SET_MATCHING = {"mt": "PARTNER_QUERY", "r": "REUSE", "t": "MAX"}  # as myCBR saves every function
_TRUTHS = {"True": "true", "False": "false"}  # as Java writes them


class Described(NamedTuple):
    """A `<desc>`, and the value of each case, which is None where it is missing."""

    element: Element
    texts: np.ndarray

    @property
    def name(self) -> str:
        return self.element.attrib["name"]


def describe(
    attribute: Attribute, genes: np.ndarray, values: pd.Series, column: Column
) -> Described:
    """An attribute that myCBR scores as simlearn does. `column` is `values`, encoded."""
    if isinstance(attribute, Number | Date):
        name, offset = _scale(attribute)
        return _curve(name, np.array(attribute.points), genes[:-1], column.values + offset)
    if isinstance(attribute, Cyclic) and not attribute.order:
        return _unrolled(attribute, genes[:-1], column.values)
    if hasattr(attribute, "vocabulary"):
        return _symbolic(attribute, genes, values, column.values)
    if isinstance(attribute, Partners):
        return _multiple(attribute, genes, values)
    if isinstance(attribute, Text) and attribute.verbatim and attribute.metric != "jaro_winkler":
        if not np.allclose(genes[:-1], attribute.default_core(), rtol=0, atol=1e-9):
            raise ValueError("myCBR has no curve over a text; the knowledge can keep it `fixed`")
        return _string(str(attribute.name), values.mask(column.missing), attribute.ngram)
    refusal = f"myCBR has no function that scores a {attribute.kind} as simlearn does"
    if other := {"text": "symbol", "place": "number"}.get(attribute.kind):
        refusal += f", but it can hold the kind {other}"
    raise ValueError(refusal)


def describe_unused(name: str, values: pd.Series) -> Described:
    """A column that is kept with the cases and not compared, such as their solutions."""
    if types.is_any_real_numeric_dtype(values) and not (values.abs() >= 2**53).any():
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        return _curve(name, np.zeros(1), np.ones(1), numbers)
    if types.infer_dtype(values) == "boolean":
        values = values.map(lambda truth: _TRUTHS[str(truth)], na_action="ignore")
    return _string(name, values, ngram=3)


def _string(name: str, values: pd.Series, ngram: int | None) -> Described:
    element = Element("desc", name=name, type="String", mult="false")
    config = "NGRAM" if ngram else "LEVENSHTEIN"
    settings = {"type": "String", "symm": "true", "config": config, "n": str(ngram or 3)}
    SubElement(element, "fct", {"name": FUNCTION, **settings, **_SET_MATCHING})
    texts = [
        ";".join(map(symbol_text, value)) if types.is_list_like(value) else symbol_text(value)
        for value in values.astype(object)
    ]
    column = np.array(texts, dtype=object)
    column[values.isna().to_numpy()] = None
    return Described(element, column)


def writable(text: str) -> str:
    if _NOT_IN_XML.search(text):
        raise ValueError(f"{text!r:.60} has a control character, which XML cannot hold")
    return text


def exact_text(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def _scale(attribute: Number | Date) -> tuple[str, float]:
    """The name of the scale on which the curve is straight, and where the encoding's 0 lies."""
    name = str(attribute.name)
    if isinstance(attribute, Date):
        days = pd.Timestamp(attribute.origin).timestamp() / 86_400
        return f"{name} (days since 1970)", days
    if attribute.origin:
        name = f"{name} - {attribute.origin}"
    if attribute.scale == "log":
        shifted = f"{name} + {exact_text(attribute.shift)}" if attribute.shift else name
        name = f"ln({shifted})"
    return name, 0.0


def _padded(numbers: np.ndarray, reach: float) -> tuple[float, float]:
    """A range with room for queries beyond the cases, since myCBR takes any other for missing."""
    known = numbers[~np.isnan(numbers)]
    least, most = (known.min(), known.max()) if known.size else (0.0, 0.0)
    room = max(reach, most - least, abs(least), abs(most)) or 1.0
    return least - room, most + room


def _curve(
    name: str,
    points: np.ndarray,
    similarities: np.ndarray,
    numbers: np.ndarray,
    bounds: tuple[float, float] | None = None,
) -> Described:
    least, most = bounds or _padded(numbers, np.abs(points).max())
    element = Element(
        "desc",
        name=name,
        type="Double",
        min=exact_text(least),
        max=exact_text(most),
        mult="false",
    )
    function = SubElement(
        element, "fct", name=FUNCTION, type="AdvancedDouble", mode="DIFFERENCE", symm="false"
    )
    # myCBR drops points at ±(max − min), and scores −1 past the last: end just short of that.
    end = (most - least) * (1 - END_MARGIN)
    kept = np.concatenate([[-end], points[np.abs(points) < end], [end]])
    for x, y in zip(kept, _below_one(kept, np.interp(kept, points, similarities)), strict=True):
        SubElement(function, "point", x=exact_text(x), y=exact_text(y))
    texts = [None if value != value else exact_text(value) for value in numbers.tolist()]
    return Described(element, np.array(texts, dtype=object))


def _below_one(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Leave room for rounding: myCBR scores −1 where its slope × x + intercept comes above 1."""
    terms = np.abs(np.diff(y) / np.diff(x)) * np.maximum(np.abs(x[:-1]), np.abs(x[1:]))
    largest = np.maximum(np.append(terms, 0), np.append(0, terms))
    return np.minimum(y, 1 - 8 * np.finfo(float).eps * (1 + largest) * (largest > 0))


def _unrolled(attribute: Cyclic, core: np.ndarray, numbers: np.ndarray) -> Described:
    """A circle as a curve that repeats, over every difference that the range allows."""
    period = attribute.period
    half = attribute.period / 2
    least, most = bounds = _padded(numbers, period)
    # Half a turn counts as backwards, so the forward side ends just before it.
    inner = [point for point in attribute.points if abs(point) < half]
    turn = np.array([-half, *inner, half * (1 - 1e-10)])
    turns = int((most - least) / period) + 1
    check_limit("sampling points in one curve", (2 * turns + 1) * len(turn))
    points = (period * np.arange(-turns, turns + 1)[:, None] + turn).ravel()
    similarities = np.tile(np.interp(turn, attribute.points, core), 2 * turns + 1)
    return _curve(str(attribute.name), points, similarities, numbers, bounds)


def _symbolic(
    attribute: Attribute, genes: np.ndarray, values: pd.Series, encoded: np.ndarray
) -> Described:
    """Symbols that only the cases have are declared too, or myCBR would take them for missing."""
    known = symbols_of(attribute)
    spellings = dict(enumerate(known))
    for row in np.flatnonzero(encoded >= len(known)):
        spellings.setdefault(int(encoded[row]), symbol_text(values.iloc[row]))
    if set(spellings.values()) <= set(_TRUTHS):
        spellings = {code: _TRUTHS[symbol] for code, symbol in spellings.items()}
    if reserved := set(spellings.values()) & set(SPECIAL_VALUES):
        raise ValueError(f"myCBR keeps the symbol {min(reserved)!r} for missing values")
    texts = np.array([spellings.get(code) for code in encoded.tolist()], dtype=object)
    element = Element("desc", name=str(attribute.name), type="Symbol", mult="false")
    if isinstance(attribute, Taxonomy) and _is_mycbr_taxonomy(attribute, genes, encoded):
        symbols = list(attribute.nodes[1:])
        function = _taxonomy(attribute, genes)
    else:
        symbols = list(spellings.values())
        function = _table(attribute, genes, spellings)
    element.extend([*(Element("symbol", value=writable(symbol)) for symbol in symbols), function])
    return Described(element, texts)


def _multiple(attribute: Partners, genes: np.ndarray, values: pd.Series) -> Described:
    """Several symbols. A straight curve over their joined similarity goes into the table."""
    line = np.interp(attribute.points, [0, 1], [1, genes[-2]])
    if not np.allclose(genes[:-1], line, rtol=0, atol=1e-9):
        raise ValueError("myCBR has no curve over the similarity of multiple values")
    cells = [sorted(items_of(value, attribute.separator) or ()) for value in values.tolist()]
    found = pd.Series(cells, dtype=object).explode().dropna()
    items = attribute.items
    scores = np.interp(attribute.scores, [0, 1], [genes[-2], 1])
    codes = items.encode(found).values
    element, texts = _symbolic(items, scores, found, codes)
    if any(";" in symbol.attrib["value"] for symbol in element.iterfind("symbol")):
        raise ValueError("myCBR parts multiple values at a semicolon, which one of these holds")
    element.set("mult", "true")
    element[-1].attrib.update(_matching(attribute))
    joined = pd.Series(texts, found.index, dtype=object).groupby(level=0).agg(";".join)
    column = np.full(len(values), None)
    column[joined.index] = joined.to_numpy()
    return Described(element, column)


def _matching(attribute: Partners) -> dict[str, str]:
    way = attribute.partners, attribute.join
    for matching, its_way in MATCHES.items():
        if way == its_way:
            return {"mt": matching, "r": "NONE", "t": "NONE"}
    sides = {side: matching for matching, side in SIDES.items()}
    if attribute.partners not in sides:
        raise ValueError(f"myCBR cannot take the {attribute.join} of all pairs of values")
    joins = {join: name for name, join in JOINS.items()}
    return {"mt": sides[attribute.partners], "r": "REUSE", "t": joins[attribute.join]}


def _is_mycbr_taxonomy(taxonomy: Taxonomy, genes: np.ndarray, codes: np.ndarray) -> bool:
    """In myCBR the root has the attribute's name and is no value, and depth never costs."""
    deeper, higher = genes[taxonomy.slopes()].T
    return bool(
        taxonomy.ancestors_match
        and taxonomy.nodes[0] == str(taxonomy.name)
        and not ((codes == 0) | (codes >= len(taxonomy.nodes))).any()
        and (deeper >= higher).all()
    )


def _taxonomy(taxonomy: Taxonomy, genes: np.ndarray) -> Element:
    nodes = taxonomy.nodes
    inner = "INNER_NODES_ANY"
    values = [*map(exact_text, genes[1 : taxonomy.n_core]), *["1"] * len(nodes)]
    settings = {"qconfig": inner, "cconfig": inner, "top": nodes[0], "sim": values[0]}
    function = Element(
        "fct", {"name": FUNCTION, "type": "Taxonomy", **_SET_MATCHING, **settings, "symm": "true"}
    )
    for node, value, parent in list(zip(nodes, values, taxonomy.parents, strict=False))[1:]:
        SubElement(function, "node", {"name": node, "sim": value, "parent": nodes[parent]})
    return function


def _table(attribute: Attribute, genes: np.ndarray, spellings: dict[int, str]) -> Element:
    """The cells that differ from myCBR's defaults: 1 on the diagonal, and 0 elsewhere."""
    codes = np.array(list(spellings), dtype=float)
    if isinstance(attribute, Symbol) and _only_cells_score(attribute, genes, len(codes)):
        query, case = np.array(attribute.cells, dtype=int).reshape(-1, 2).T
    else:
        check_limit("cells in a myCBR table", len(codes) ** 2)
        query, case = np.indices((len(codes), len(codes))).reshape(2, -1)
    scores = attribute.place(Column(codes[query]), Column(codes[case])).read(genes)
    names = list(spellings.values())
    stated = np.flatnonzero(scores != (query == case))
    cells = {(names[query[cell]], names[case[cell]]): scores[cell] for cell in stated}
    return table_function(FUNCTION, cells)


def _only_cells_score(symbol: Symbol, genes: np.ndarray, n_declared: int) -> bool:
    other_pairs = symbol.has_other_pairs and genes[symbol.n_core - 1]
    return not other_pairs and not (n_declared > len(symbol.symbols) and genes[symbol.n_core])


def table_function(name: str, cells: dict[tuple[str, str], float]) -> Element:
    """An asymmetric table of similarities by (query, case)."""
    function = Element("fct", name=name, type="Symbol", symm="false")
    rows: dict[str, Element] = {}
    for (query, case), score in cells.items():
        if query not in rows:
            rows[query] = SubElement(function, "qsym", name=query)
        SubElement(rows[query], "csym", name=case, sim=exact_text(score))
    return function
