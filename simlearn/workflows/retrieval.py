"""The most similar cases for each query, from a saved measure and a file of cases."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from simlearn.cases.conditions import Condition
from simlearn.cases.schema import kind_of
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import QuerySource, load_cases, load_queries
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading
from simlearn.tables.reading.labels import label_positions, label_texts


def retrieve(
    measure_path: Path,
    cases_path: Path,
    source: QuerySource | None,
    reading: Reading,
    notices: Notices,
    *,
    where: str | None = None,
    exclude: Sequence[str] = (),
    exclude_self: bool = False,
    details: bool = False,
    explain: bool = False,
    weights: Mapping[str, float] | None = None,
    **search: Any,
) -> pd.DataFrame:
    """The table of `Measure.retrieve`, whose other options are `search`.

    Without a `source` of queries, each case is a query for the others. `exclude` holds labels as
    they were typed. `explain` adds each attribute's contribution, and `details` the cases' columns.
    """
    condition = None if where is None else Condition.parse(where)
    measure = Measure.load(measure_path)
    known = KnownColumns.of_measure(measure)
    cases = load_cases(cases_path, reading, known, notices)
    mentioned = condition.query_columns if condition else []
    read = {*measure.kinds, *measure.schema.query_columns, cases.index.name}
    for_condition = [name for name in mentioned if name not in read]
    kinds = {name: kind_of(cases[name]) if name in cases else None for name in for_condition}
    conditions = [*known.conditions, *filter(None, [condition])]
    known = replace(known, query_kinds={**known.query_kinds, **kinds}, conditions=conditions)
    queries = load_queries(source, reading, known, cases, notices) if source else cases
    always = _labels_typed_as(exclude, cases)
    excluded = _with_own_labels(always, queries, cases) if exclude_self or not source else always
    names = {str(name): name for name in measure.schema.columns}
    factors = {names.get(name, name): factor for name, factor in (weights or {}).items()}
    found = measure.retrieve(
        queries, cases, where=condition, exclude=excluded, weights=factors, **search
    )
    if explain:
        scored = queries.drop(columns=for_condition, errors="ignore")
        parts = measure.contributions(
            scored.loc[found["query"]], cases.loc[found["case"]], weights=factors
        )
        shown = [name for name in parts if name in queries or parts[name].any()]
        found = found.join(parts[shown].add_prefix("from "))
    if details:
        values = cases.loc[found["case"]].set_axis(found.index)
        taken = {name: f"{name} (case)" for name in found.columns}
        found = found.join(values.rename(columns=taken))
    return found


def _labels_typed_as(texts: Sequence[str], cases: pd.DataFrame) -> list[Hashable]:
    rows = label_positions(pd.Series(texts, dtype="str"), cases.index.to_series())
    if (rows < 0).any():
        raise ValueError(f"--exclude: no case has the label {texts[int(rows.argmin())]!r}")
    return list(cases.index[rows])


def _with_own_labels(
    always: list[Hashable], queries: pd.DataFrame, cases: pd.DataFrame
) -> dict[Hashable, list[Hashable]]:
    """The cases to leave out for each query, which include any with its own label."""
    own = label_positions(label_texts(queries.index.to_series()), cases.index.to_series())
    return {
        query: [*always, cases.index[row]] if row >= 0 else always
        for query, row in zip(queries.index, own, strict=True)
    }
