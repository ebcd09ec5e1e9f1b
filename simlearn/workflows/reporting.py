"""A saved measure, with the files that it was learned from, as one page."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import FeedbackSource, load_cases, load_judged, load_queries
from simlearn.measure.measure import Measure
from simlearn.report.page import write_report
from simlearn.tables.reading import Reading
from simlearn.workflows.destinations import check_output
from simlearn.workflows.model_files import Model, load_model, load_solved_cases
from simlearn_filters import Knowledge


class ReportSources(NamedTuple):
    """The files that a measure was learned from, or else a domain and its number of rankings."""

    cases: Path | None = None
    feedback: FeedbackSource | None = None
    queries: Path | None = None
    held_back: Path | None = None
    knowledge: Path | None = None
    domain: str | None = None
    rankings: int | None = None
    seeds: tuple[Path, ...] = ()


class _Data(NamedTuple):
    cases: pd.DataFrame | None = None
    feedback: Feedback | None = None
    queries: pd.DataFrame | None = None
    knowledge: Knowledge | None = None


def report(
    measure_path: Path,
    out: Path,
    sources: ReportSources,
    reading: Reading,
    notices: Notices,
    *,
    title: str | None = None,
    random_state: int = 0,
    **page_options: Any,
) -> None:
    """Write the page to `out`. `page_options` are those of `write_report`."""
    feedback_path = sources.feedback.path if sources.feedback else None
    tables = [sources.cases, feedback_path, sources.queries, sources.held_back]
    check_output(out, measure_path, sources.knowledge, *sources.seeds, *tables)
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report is a web page; name it {out.with_suffix('.html')}, not {out}")
    measure = Measure.load(measure_path)
    model = None if sources.feedback else load_model(measure_path)
    if sources.domain:
        data = _from_domain(sources.domain, sources.rankings, random_state)
    else:
        data = _from_files(measure, model, sources, reading, notices)
    write_report(
        model or measure,
        out,
        data.cases,
        data.feedback,
        data.queries,
        held_back=_held_back(model, data, sources, reading, notices),
        knowledge=sources.knowledge or data.knowledge,
        seeds=sources.seeds or None,
        title=title or f"Similarity measure: {measure_path.stem}",
        random_state=random_state,
        **page_options,
    )
    notices.add(f"Wrote the report to {out}")


def _from_domain(name: str, rankings: int | None, random_state: int) -> _Data:
    """The domain as learning from it has it."""
    from simlearn.studies.domain import load_domain

    domain = load_domain(name)
    if domain.target is not None:
        return _Data(domain.cases.join(domain.target), knowledge=domain.knowledge)
    feedback = domain.draw_feedback(rankings, random_state=random_state)
    return _Data(domain.cases, feedback, domain.queries, domain.knowledge)


def _from_files(
    measure: Measure,
    model: "Model | None",
    sources: ReportSources,
    reading: Reading,
    notices: Notices,
) -> _Data:
    if sources.cases is None:
        return _Data()
    known = KnownColumns.of_measure(measure)
    if sources.feedback is not None:
        judged = load_judged(
            sources.cases, sources.feedback, sources.queries, reading, known, notices
        )
        return _Data(judged.cases, judged.feedback, judged.queries)
    if model is None:
        cases = load_cases(sources.cases, reading, known, notices)
    else:
        cases = load_solved_cases(sources.cases, reading, model, notices)
    if sources.queries is None:
        return _Data(cases)
    queries = load_queries(sources.queries, reading, known, cases, notices)
    return _Data(cases, queries=queries)


def _held_back(
    model: "Model | None", data: _Data, sources: ReportSources, reading: Reading, notices: Notices
) -> Feedback | pd.DataFrame | None:
    if (path := sources.held_back) is None:
        return None
    if model is not None:
        return load_solved_cases(path, reading, model, notices)
    if data.feedback is None:
        raise ValueError("--held-back is checked against --feedback, so give that too")
    source = (sources.feedback or FeedbackSource(path))._replace(path=path)
    return source.read(reading).resolve(data.cases, data.queries)
