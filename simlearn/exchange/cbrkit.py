"""A measure as a similarity function for cbrkit, which simlearn itself never imports."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from pprint import pformat
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike, replacing
from simlearn.cases.kinds import Number
from simlearn.structure.document import to_document
from simlearn.structure.formula import Formula

_REMEMBERED_PAIRS = 2**16  # for each attribute
_PLAIN_NUMBERS = {int, float, np.int64, np.float64}
_EXACT_IN_A_FLOAT = 2**53
_MODULE = '''\
"""A similarity measure from simlearn, for cbrkit."""

import cbrkit

from simlearn import Measure

measure = Measure.from_dict(
{document}
)
similarity = measure.to_cbrkit()
retriever = cbrkit.retrieval.build(similarity)
'''


class SimilarityFunction:
    """Scores `(case, query)`, in cbrkit's order, or a sequence of such pairs.

    A case or a query is a mapping, a Series, or an object with attributes.

    Examples
    --------
    >>> from simlearn import Measure
    >>> similarity = Measure.default(pd.DataFrame({"price": [400, 800]})).to_cbrkit()
    >>> similarity({"price": 600}, {"price": 500})
    0.75
    >>> similarity([({"price": 600}, {"price": 500}), ({"price": None}, {"price": 500})])
    [0.75, 0.0]
    """

    def __init__(self, measure: Formula) -> None:
        self.measure = measure

    def __call__(self, *pairs: Any) -> Any:
        # cbrkit counts parameters, and hands a function that has one all of its pairs at once.
        if len(pairs) != 1:
            return self._score_one(*pairs)
        batch = list(pairs[0])
        return self._score_all(batch) if len(batch) > 1 else [self._score_one(*p) for p in batch]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.measure,)

    def _score_all(self, pairs: list[tuple[Any, Any]]) -> list[float]:
        schema, genes = self.measure.schema, self.measure.genes
        (cases, case_rows), (queries, query_rows) = (self._table(pairs, side) for side in (0, 1))
        offered, asked = schema.encode_cases(cases), schema.encode_queries(queries, cases.columns)
        lost, weight = np.zeros((2, len(pairs)))
        for a in np.flatnonzero(genes[: len(schema)]).tolist():
            query = asked[a][query_rows]
            placed = schema.attributes[a].place(query, offered[a][case_rows])
            lost += genes[a] * (1 - placed.read(genes[schema.rows(a)]))
            weight += genes[a] * ~query.missing
        return (1 - lost / np.where(weight > 0, weight, 1)).tolist()

    def _table(self, pairs: list[tuple[Any, Any]], side: int) -> tuple[pd.DataFrame, np.ndarray]:
        """The distinct objects on one side of the pairs, and each pair's row among them."""
        objects = [pair[side] for pair in pairs]
        rows = pd.factorize(np.fromiter(map(id, objects), np.uint64, len(objects)))[0]
        where = np.empty(rows.max() + 1, dtype=int)
        where[rows] = np.arange(len(rows))
        records = [self._record(objects[position]) for position in where.tolist()]
        return pd.DataFrame(records, dtype=object).infer_objects(), rows

    def _record(self, item: Any) -> dict[Any, Any]:
        if isinstance(item, dict):
            return item
        if isinstance(item, pd.Series):
            return dict(zip(item.index.tolist(), item.tolist(), strict=True))
        if isinstance(item, Mapping):
            return dict(item)
        names = self.measure.schema.names
        return {name: getattr(item, str(name)) for name in names if hasattr(item, str(name))}

    def _score_one(self, case: Any, query: Any) -> float:
        case, query = self._record(case), self._record(query)
        names = self._locals.keys()
        if not (names <= case.keys() >= query.keys()) or names.isdisjoint(query):
            return self._score_all([(case, query)])[0]  # which says what is wrong
        lost = total = 0.0
        for name, (weight, local) in self._locals.items():
            if name in query and (score := local(query[name], case[name])) == score:
                lost += weight * (1 - score)
                total += weight
        return 1 - lost / (total or 1)

    @cached_property
    def _locals(self) -> dict[Any, tuple[float, Callable[[Any, Any], float]]]:
        weights = self.measure.weights.to_dict()
        return {name: (w, _quick_local(self.measure, name)) for name, w in weights.items()}


def _quick_local(measure: Formula, name: Any) -> Callable[[Any, Any], float]:
    """`measure.local(name)` for one pair, without pandas for plain numbers and repeated values."""
    (attribute, genes), local = measure.part(name), measure.local(name)

    def general(query: Any, case: Any) -> float:
        return float(local(query, case))

    remembered = lru_cache(_REMEMBERED_PAIRS, typed=True)(general)

    def any_values(query: Any, case: Any) -> float:
        hashable = query.__hash__ is not None and case.__hash__ is not None
        return (remembered if hashable else general)(query, case)

    if not isinstance(attribute, Number) or attribute.scale == "log" or attribute.origin:
        return any_values
    points, values = attribute.points, genes[:-1].tolist()

    def numbers(query: Any, case: Any) -> float:
        plain = type(query) in _PLAIN_NUMBERS and type(case) in _PLAIN_NUMBERS
        if not (plain and abs(query) < _EXACT_IN_A_FLOAT > abs(case)):  # false for NaN too
            return any_values(query, case)
        high = bisect_right(points, position := float(case - query))
        if high in (0, len(points)):
            return values[max(high - 1, 0)]
        fraction = (position - points[high - 1]) / (points[high] - points[high - 1])
        return values[high - 1] + fraction * (values[high] - values[high - 1])

    return numbers


def similarity_function(measure: Formula) -> SimilarityFunction:
    return SimilarityFunction(measure)


def write_module(measure: Formula, path: PathLike) -> None:
    """Write a Python module that defines `measure`, `similarity` and `retriever`."""
    document = pformat(to_document(measure), width=100, compact=True, sort_dicts=False)
    with replacing(path) as scratch:
        scratch.write_text(_MODULE.format(document=document), encoding="utf-8")
