"""Retrieval, matching and prediction, from a request's body to its answer."""

import random
from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import pandas as pd

from simlearn.base.wording import listing
from simlearn.cases.conditions import Condition
from simlearn.retrieval.linkage import Linkage
from simlearn.service import bodies
from simlearn.service.fields import readable
from simlearn.service.refusals import (
    MOST_EXPLAINED,
    MOST_IN_A_BATCH,
    MOST_RESULTS,
    Conflict,
    Refusal,
    check_size,
)
from simlearn.service.service import Live, Service
from simlearn.service.values import Label, Values, as_json, as_values

_CANDIDATES = 3
_OPTIONS_BY_THEIR_ERRORS = {"where": "where", "the condition": "where", "weights": "weights"}

Answer = dict[str, Any]
Query = dict[Hashable, Any]


def retrieve(service: Service, body: bodies.Retrieval) -> Answer:
    live = service.live
    queries = _queries(service, body)
    check_size(len(queries) * body.k, MOST_RESULTS, "queries × k", "k")
    if body.explain:
        check_size(len(queries) * body.k, MOST_EXPLAINED, "explained results", "k")
    if body.details:
        check_size(len(queries) * body.k, MOST_IN_A_BATCH, "results with details", "k")
    options = _options(service, live, body)
    results = []
    for number, query in enumerate(queries):
        try:
            found = live.cases.nearest(_readable(service, live, query, options), body.k, **options)
        except ValueError as error:
            raise _blamed(error, body, number) from None
        results.append(_results(found))
        for result in results[-1] if body.details or body.explain else ():
            _elaborate(result, live, _readable(service, live, query, {}), body, options)
    return _answer(live.number, body, results)


def retrieve_together(service: Service, queries: Sequence[Query], k: int) -> list[Answer]:
    """What `retrieve` gives for each of these queries alone."""
    live = service.live
    found = live.cases.nearest_each([_readable(service, live, query, {}) for query in queries], k)
    return [{"measure": live.number, "results": _results(pairs)} for pairs in found]


def match(service: Service, body: bodies.Matching) -> Answer:
    """Against the whole case base, on which the weight of a shared phrase depends."""
    live = service.live
    if live.measure.calibration is None:
        raise Conflict("the live measure has not learned from pairs marked as same or different")
    asked = [as_values(query) for query in _queries(service, body)]
    queries = readable(service.fields.queries(range(len(asked)), asked), live.measure)
    threshold = live.measure.calibration.threshold
    if body.cases is None:
        check_size(len(queries) * body.k, MOST_RESULTS, "queries × k", "k")
        linkage = Linkage(live.measure, queries, live.register)
        found = linkage.all_matches(threshold, n_jobs=1).groupby("query").head(body.k)
    else:
        check_size(len(queries) * len(body.cases), MOST_RESULTS, "queries × cases", "cases")
        labels = [service.label(label, "cases") for label in body.cases]
        if unknown := [label for label in labels if label not in live.cases]:
            raise Refusal(f"there is no case {listing(unknown)}", "cases")
        pairs = pd.DataFrame(product(queries.index, labels), columns=["query", "case"])
        linkage = Linkage(live.measure, queries, live.register)
        found = linkage.table(linkage.rows_of(pairs), threshold)
    results: list[list[Answer]] = [[] for _ in asked]
    for row in map(as_values, found.to_dict("records")):
        results[row.pop("query")].append(row)
    return _answer(live.number, body, results)


def predict(service: Service, body: bodies.Prediction) -> Answer:
    """By the model that the store was made from, whose measure is the first."""
    model = service.live.model
    queries = _queries(service, body)
    table = pd.DataFrame(queries).reindex(columns=model.measure_.schema.case_columns)
    results = [{"prediction": as_json(value)} for value in model.predict(table)]
    if hasattr(model, "classes_"):
        for result, chances in zip(results, model.predict_proba(table).tolist(), strict=True):
            result["probabilities"] = dict(zip(map(str, model.classes_), chances, strict=True))
    if body.explain:
        check_size(len(queries), MOST_EXPLAINED, "explained predictions", "queries")
        for number, cited in model.explain(table).groupby("query"):
            rows = cited.drop(columns="query").to_dict("records")
            results[number]["explanation"] = list(map(as_values, rows))
    if body.queries is None:
        return {"measure": 1, **results[0]}
    return {"measure": 1, "results": results}


def doubtful_pair(service: Service, query: Values | None, exclude: Sequence[Label]) -> Answer:
    """A query and one of its nearest cases, as a pair drawn at random would hardly ever match."""
    live = service.live
    with service.store.reading() as tables:
        asked = {} if query else tables.some_queries(1)
        own = {} if query or asked else tables.some_cases(1)
    values = query or next(iter((asked or own).values()), {})
    read = _readable(service, live, service.fields.read_query(values, "query"), {})
    if not (found := live.cases.nearest(read, _CANDIDATES, exclude=[*exclude, *own] or None)):
        raise Conflict("there is no case to ask about")
    label, _ = random.choice(found[:1] + found)
    return {
        "query": values,
        "cases": [{"case": label, "values": as_values(live.cases.case(label))}],
    }


def _queries(service: Service, body: bodies.Asking) -> list[Query]:
    read = service.fields.read_query
    if body.query is not None:
        return [read(body.query, "query")]
    service.fields.check_effort(body.queries or (), "queries")
    return [read(query, f"queries[{n}]") for n, query in enumerate(body.queries or ())]


def _options(service: Service, live: Live, body: bodies.Retrieval) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if body.where is not None:
        try:
            options["where"] = Condition.parse(body.where)
        except ValueError as error:
            raise Refusal(str(error).removeprefix("where: "), "where") from None
    if body.exclude:
        options["exclude"] = [service.label(label, "exclude") for label in body.exclude]
    if body.min_similarity is not None:
        options["min_similarity"] = body.min_similarity
    if body.weights:
        names = {str(name): name for name in live.measure.schema.columns}
        # A program's request must go on working when a new measure does without a column.
        idle = service.fields.of_cases.keys() - names.keys()
        options["weights"] = {names.get(n, n): f for n, f in body.weights.items() if n not in idle}
    return options


def _readable(service: Service, live: Live, query: Query, options: dict[str, Any]) -> Query:
    """Without the queries' own columns that neither this measure nor the condition reads."""
    schema = live.measure.schema
    if not query and all(attribute.form != "merit" for attribute in schema.attributes):
        raise ValueError("it gives no attribute")
    mentioned = options["where"].query_columns if "where" in options else []
    mentioned += schema.tested_query_columns
    for field in service.fields.of_queries:
        if field.column not in schema.query_columns and field.name not in mentioned:
            query = {name: value for name, value in query.items() if name != field.column}
    return query


def _results(found: list[tuple[Hashable, float]]) -> list[Answer]:
    return [{"case": label, "similarity": similarity} for label, similarity in found]


def _elaborate(
    result: Answer, live: Live, query: Query, body: bodies.Retrieval, options: dict[str, Any]
) -> None:
    case = live.cases.case(result["case"])
    if body.details:
        result["values"] = as_values(case)
    if body.explain:
        table = live.measure.explain(query, case, weights=options.get("weights"))
        rows = table[table["weight"] > 0].rename(index=str).reset_index().to_dict("records")
        result["explanation"] = list(map(as_values, rows))


def _blamed(error: ValueError, body: bodies.Asking, number: int) -> Refusal:
    """The library's messages begin with the argument that they are about."""
    message = str(error)
    for start, option in _OPTIONS_BY_THEIR_ERRORS.items():
        if message.startswith(start):
            return Refusal(message.removeprefix(f"{option}: "), option)
    field = "query" if body.queries is None else f"queries[{number}]"
    return Refusal(message.removeprefix("queries, ").replace(", row 0:", ":"), field)


def _answer(measure: int, body: bodies.Asking, results: Sequence[Any]) -> Answer:
    return {"measure": measure, "results": results[0] if body.queries is None else results}
