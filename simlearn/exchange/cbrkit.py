"""A measure as a similarity function for cbrkit, which simlearn itself never imports."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from pprint import pformat
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike, replacing
from simlearn.cases.kinds import Curve
from simlearn.cases.must_haves import pairs_that_meet
from simlearn.cases.query_values import Several
from simlearn.structure.document import to_document
from simlearn.structure.formula import Formula

_REMEMBERED_PAIRS = 2**16  # for each attribute
_PLACEMENTS_AT_ONCE = 2**21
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
        schema = self.measure.schema
        cases, case_rows = self._table([case for case, _ in pairs])
        queries, query_rows = self._table([query for _, query in pairs])
        offered = schema.encode_cases(cases)
        asked = schema.encode_queries(queries, cases.columns)
        met = pairs_that_meet(schema, queries, cases, query_rows, case_rows)
        scores = []
        at_once = max(1, _PLACEMENTS_AT_ONCE // len(schema))
        for start in range(0, len(pairs), at_once):
            these = slice(start, start + at_once)
            scores += self.measure.pair_similarities(
                [column[query_rows[these]] for column in asked],
                [column[case_rows[these]] for column in offered],
            ).tolist()
        return (met * scores).tolist()

    def _table(self, objects: list[object]) -> tuple[pd.DataFrame, np.ndarray]:
        """The distinct objects, and each one's row among them."""
        rows = pd.factorize(np.fromiter(map(id, objects), np.uint64, len(objects)))[0]
        where = np.empty(rows.max() + 1, dtype=int)
        where[rows] = np.arange(len(rows))
        records = [self._record(objects[position]) for position in where.tolist()]
        return pd.DataFrame(records, dtype=object).infer_objects(), rows

    def _record(self, item: object) -> dict[Any, Any]:
        if isinstance(item, dict):
            return item
        if isinstance(item, pd.Series):
            self.measure.schema.check_units(item, "records")
            return dict(zip(item.index.tolist(), item.tolist(), strict=True))
        if isinstance(item, Mapping):
            return dict(item)
        return {
            name: getattr(item, str(name))
            for name in self._known_columns
            if hasattr(item, str(name))
        }

    def _score_one(self, case: Any, query: Any) -> float:
        case = self._record(case)
        query = self._record(query)
        schema = self.measure.schema
        is_usual = (
            self._locals
            and not schema.must_haves
            and not any(isinstance(value, Several) for value in query.values())
            and case.keys() >= self._case_columns
            and query.keys() - case.keys() <= self._known_columns
            and not self._case_columns.isdisjoint(query)
        )
        if not is_usual:
            return self._score_all([(case, query)])[0]  # which also says what is wrong
        local = [score(query.get(asked), case[offered]) for asked, offered, score in self._locals]
        weights = self._weights(*[query.get(context.column) for context in schema.contexts])
        return self.measure.structure.similarity_of_one(local, weights)

    @cached_property
    def _case_columns(self) -> set[Any]:
        return set(self.measure.schema.case_columns)

    @cached_property
    def _known_columns(self) -> set[Any]:
        return self.measure.schema.known_columns

    @cached_property
    def _locals(self) -> list[tuple[Any, Any, Callable[[Any, Any], float]]]:
        """Each attribute's column of the query and of the case, and its function of those two."""
        attributes = self.measure.schema.attributes
        if any(attribute.case_columns != (attribute.column,) for attribute in attributes):
            return []
        return [
            (next(iter(a.query_columns), None), a.column, _quick_local(self.measure, a.name))
            for a in attributes
        ]

    @cached_property
    def _weights(self) -> Callable[..., list[float]]:
        """The weights, from a query's value for each context."""
        schema = self.measure.schema

        def weights(*values: Any) -> list[float]:
            places = [
                context.encode_query(pd.DataFrame({context.column: [value]}))
                for context, value in zip(schema.contexts, values, strict=True)
            ]
            shifts = self.measure.structure.shifts(places)
            return np.ravel(self.measure.genes[: len(schema)] * shifts).tolist()

        return lru_cache(_REMEMBERED_PAIRS, typed=True)(weights)


def _quick_local(measure: Formula, name: Any) -> Callable[[Any, Any], float]:
    """`measure.local(name)` for one pair, without pandas for plain numbers and repeated values."""
    attribute, genes = measure.part(name)
    local = measure.local(name)

    def general(query: Any, case: Any) -> float:
        return float(local(query, case))

    remembered = lru_cache(_REMEMBERED_PAIRS, typed=True)(general)

    def any_values(query: Any, case: Any) -> float:
        hashable = query.__hash__ is not None and case.__hash__ is not None
        return (remembered if hashable else general)(query, case)

    if not (isinstance(attribute, Curve) and attribute.subtracts):
        return any_values
    points = attribute.points
    values = genes[:-1].tolist()

    def numbers(query: Any, case: Any) -> float:
        plain = type(query) in _PLAIN_NUMBERS and type(case) in _PLAIN_NUMBERS
        # NaN fails these comparisons too.
        if not (plain and abs(query) < _EXACT_IN_A_FLOAT and abs(case) < _EXACT_IN_A_FLOAT):
            return any_values(query, case)
        position = float(case - query)
        high = bisect_right(points, position)
        if high in (0, len(points)):
            return values[max(high - 1, 0)]
        fraction = (position - points[high - 1]) / (points[high] - points[high - 1])
        return values[high - 1] + fraction * (values[high] - values[high - 1])

    return numbers


def write_module(measure: Formula, path: PathLike) -> None:
    """Write a Python module that defines `measure`, `similarity` and `retriever`."""
    document = pformat(to_document(measure), width=100, compact=True, sort_dicts=False)
    with replacing(path) as scratch:
        scratch.write_text(_MODULE.format(document=document), encoding="utf-8")
