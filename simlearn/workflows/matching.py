"""The matching records of one file or two, by a saved measure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simlearn.cases.showing import counted
from simlearn.feedback.files import FeedbackFile
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import load_tables
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading

_SUSPICIOUSLY_MANY = 2  # matches for a query that has any


class PairSource(NamedTuple):
    """A file of pairs, with the names of its columns by role where the user has given them."""

    path: Path
    columns: Mapping[str, str]


def match(
    measure_path: Path,
    cases_path: Path,
    queries_path: Path | None,
    source: PairSource | None,
    reading: Reading,
    notices: Notices,
    *,
    details: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """The table of `Measure.match`, with its `options`. `details` adds the records' columns."""
    measure = Measure.load(measure_path)
    if measure.calibration is None:
        raise ValueError(
            f"{measure_path} has no probability of a match; learn it from feedback with the "
            "columns query, case and match"
        )
    known = KnownColumns.of_measure(measure)
    file = None
    if source is not None:
        file = FeedbackFile.of_pairs(source.path, replace(reading, header=None), source.columns)
    cases, queries = load_tables(cases_path, queries_path, reading, known, notices, file)
    pairs = None if file is None else file.labelled(cases, queries)
    asking, offered = (cases, None) if queries is None else (queries, cases)
    found = measure.match(asking, offered, pairs, **options)
    if pairs is None and len(found):
        _say_how_many(found, notices)
    for side, table in {"query": asking, "case": cases}.items() if details else ():
        found = found.join(table.loc[found[side]].set_axis(found.index).add_suffix(f" ({side})"))
    return found


def _say_how_many(found: pd.DataFrame, notices: Notices) -> None:
    n_queries = found["query"].nunique()
    notices.add(f"Found {counted(len(found), 'matching pair')} for {counted(n_queries, 'query')}")
    if len(found) > _SUSPICIOUSLY_MANY * n_queries:
        notices.add(
            "If that is too many, the marked pairs lacked such look-alikes: correct the column "
            "match for some of these, add them to the feedback, and learn again"
        )
