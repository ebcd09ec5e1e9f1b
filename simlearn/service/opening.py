"""Making a store from files or a domain, and holding it for one server."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

from simlearn.base.storage import replacing
from simlearn.feedback.feedback import Feedback
from simlearn.genome.seeds import with_seed_kinds
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import FeedbackSource, load_cases, load_judged, load_queries
from simlearn.measure.measure import Measure
from simlearn.service.fields import Field, Fields, fields_of, notation_of
from simlearn.service.models import first_cases
from simlearn.service.store import Store
from simlearn.service.tables import Form, Judgement, Origin, Verdict, Version, knowledge_content
from simlearn.service.values import Label
from simlearn.tables.reading import Reading
from simlearn.workflows.learner_setup import LearnerSetup
from simlearn.workflows.model_files import Model, load_model
from simlearn_filters import Knowledge


class Sources(NamedTuple):
    """What a new store is made from."""

    domain: str | None = None
    cases: Path | None = None
    measure: Path | None = None
    queries: Path | None = None
    knowledge: Path | None = None
    feedback: FeedbackSource | None = None


class _Contents(NamedTuple):
    cases: pd.DataFrame
    queries: pd.DataFrame | None
    feedback: Feedback | None
    model: str | None = None  # the file of a classifier or a regressor


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other servers from the store. The system frees the lock if this one is killed."""
    real = path.resolve()
    if not real.parent.is_dir():
        raise ValueError(f"cannot use {path}: the folder {real.parent} does not exist")
    try:
        held = FileLock(real.with_name(f".{real.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"another server is using {path}") from None
    with held:
        yield


def open_store(path: Path, sources: Sources, reading: Reading, notices: Notices) -> Store:
    """The store, which is made from `sources` if it is new."""
    store = Store(path)
    if store.path.exists() and store.path.stat().st_size:
        store.check_format()
        _check_nothing_is_new(store, sources, notices)
    else:
        _create(store.path, sources, reading, notices)
        notices.add(f"Made the store {path}")
    return store


def _check_nothing_is_new(store: Store, sources: Sources, notices: Notices) -> None:
    """The command that made a store may be repeated. Other files would be passed over unseen."""
    with store.reading() as tables:
        made_from = tables.setting("sources")
    for option, digest in _digests(sources).items():
        if made_from.get(option) != digest:
            raise ValueError(
                f"{store.path.name} exists, and was not made from this --{option}; leave the "
                "option out, or name a new --store"
            )
    if any(sources):
        notices.add(f"Going on with {store.path.name}, which has every change since it was made")


def _digests(sources: Sources) -> dict[str, str]:
    digests = {} if sources.domain is None else {"domain": sources.domain}
    for option, source in sources._asdict().items():
        if isinstance(path := getattr(source, "path", source), Path):
            with path.open("rb") as file:
                digests[option] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _create(path: Path, sources: Sources, reading: Reading, notices: Notices) -> None:
    setup = LearnerSetup(sources.knowledge, [sources.measure] if sources.measure else [], {})
    cases, queries, feedback, model = _read(sources, setup, reading, notices)
    setup.add_kinds(reading, cases)
    knowledge = setup.parameters["knowledge"]
    measure = setup.seeds[0] if setup.seeds else _stated(knowledge, cases, queries)
    measure.schema.encode_cases(cases)
    columns = fields_of(measure, cases, queries)
    fields = Fields(columns, notation_of(measure, cases, queries))
    knowledge = with_seed_kinds(knowledge, [measure], cases.columns, item_trees=False)
    knowledge = _with_kinds(knowledge, columns)
    labels = list(map(_label, cases.index.tolist()))
    with replacing(path) as scratch:
        store = Store(scratch)
        store.create()
        with store.writing() as tables:
            tables.put_settings(
                fields=list(map(asdict, columns)),
                notation=asdict(fields.notation),
                label_column=cases.index.name,
                numbered=all(type(label) is int for label in labels),
                has_queries=queries is not None or bool(fields.of_queries),
                sources=_digests(sources),
                model=model,
            )
            tables.put_cases(dict(zip(labels, fields.rows(cases), strict=True)))
            for query in [] if queries is None else fields.rows(queries):
                tables.query_id(query)
            judgements = [] if feedback is None else _judgements(feedback, fields, cases, queries)
            tables.add_feedback(judgements)
            # A measure that comes with feedback may have learned from it.
            seen = {tables.query_id(j.query) for j in judgements if setup.seeds}
            origin: Origin = "given" if setup.seeds else "stated"
            first = Version(measure, knowledge, origin, frozenset(seen))
            tables.put_live(tables.add_version(first))
    if os.name == "posix":  # the new name must outlast a power cut too
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _read(sources: Sources, setup: LearnerSetup, reading: Reading, notices: Notices) -> _Contents:
    if sources.domain is not None:
        domain = setup.open_domain(sources.domain, notices)
        return _Contents(domain.cases, domain.queries, domain.feedback)
    if sources.measure and (model := load_model(sources.measure)):
        return _of_model(model, sources, setup, reading, notices)
    if sources.cases is None:
        raise ValueError("a new store needs --cases or --domain")
    known = setup.known
    if sources.feedback is not None:
        cases, feedback, queries = load_judged(
            sources.cases, sources.feedback, sources.queries, reading, known, notices
        )
        return _Contents(cases, queries, feedback)
    # As `retrieve` reads them, so that both find the same labels.
    for_cases = KnownColumns.of_measure(setup.seeds[0]) if setup.seeds else known
    cases = load_cases(sources.cases, reading, for_cases, notices)
    if sources.queries is None:
        return _Contents(cases, None, None)
    queries = load_queries(sources.queries, reading, known, cases, notices)
    return _Contents(cases, queries, None)


def _of_model(
    model: Model, sources: Sources, setup: LearnerSetup, reading: Reading, notices: Notices
) -> _Contents:
    assert sources.measure is not None
    cases = first_cases(model, sources.cases, reading, notices)
    file = sources.feedback.read(reading) if sources.feedback else None
    queries = None
    if sources.queries is not None:
        queries = load_queries(sources.queries, reading, setup.known, cases, notices, file)
    feedback = None if file is None else file.resolve(cases, queries)
    return _Contents(cases, queries, feedback, sources.measure.read_text("utf-8-sig"))


def _stated(knowledge: Knowledge, cases: pd.DataFrame, queries: pd.DataFrame | None) -> Measure:
    """If the queries share no column with the cases, only stated merits can answer them as yet."""
    shared = queries is not None and (knowledge.structure.merits or set(queries) & set(cases))
    return Measure.from_knowledge(knowledge, cases, queries if shared else None)


def _with_kinds(knowledge: Knowledge, fields: list[Field]) -> Knowledge:
    """So that a column keeps its kind, or stays unread, whatever cases come later."""
    content = knowledge_content(knowledge)
    stated = content.setdefault("attributes", {})
    for field in fields:
        if field.kind == "ignore" and field.name not in stated:
            stated[field.name] = {"kind": "ignore"}
        elif field.kind == "set" or (
            field.kind in ("number", "symbol", "text", "date") and field.name not in knowledge.kinds
        ):  # its tree alone would make a file's column a taxonomy
            stated.setdefault(field.name, {})["kind"] = field.kind
    return Knowledge.of(content)


def _judgements(
    feedback: Feedback, fields: Fields, cases: pd.DataFrame, queries: pd.DataFrame | None
) -> list[Judgement]:
    rows = feedback.to_frame()
    rows = rows.reindex(columns=[*rows.columns[:5], "judge", "position", "match"]).astype(object)
    rows = rows.where(rows.notna(), None)
    askers = cases if queries is None else queries
    asked = dict(zip(feedback.queries, fields.rows(askers.loc[feedback.queries]), strict=True))
    judged = rows["case"].unique().tolist()
    offered = dict(zip(judged, fields.rows(cases.loc[judged]), strict=True))
    judgements = []
    for _, listed in groupby(rows.to_dict("records"), itemgetter("list")):
        first, *_ = members = list(listed)
        verdicts = [
            Verdict(_label(row["case"]), offered[row["case"]], row["utility"], row["position"])
            for row in members
        ]
        form: Form = "order" if first["match"] is None else "match"
        judge = None if first["judge"] is None else str(first["judge"])
        weight = fmean(row["weight"] for row in members)
        judgements.append(Judgement(asked[first["query"]], form, verdicts, judge, weight))
    return judgements


def _label(label: object) -> Label:
    return label if type(label) is int else str(label)
