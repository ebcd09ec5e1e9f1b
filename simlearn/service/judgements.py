"""Posted feedback, in any of its forms, as the lists that the store keeps."""

from collections.abc import Iterator, Sequence

from simlearn.cases.matching import Matcher
from simlearn.service import bodies
from simlearn.service.fields import readable
from simlearn.service.refusals import MOST_IN_A_BATCH, MOST_JUDGED, Refusal, check_size
from simlearn.service.service import Service
from simlearn.service.tables import Form, Judgement, Tables, Verdict
from simlearn.service.values import Label, Values, as_values

_FORMS: dict[str, Form] = {
    "ranking": "order",
    "utilities": "order",
    "preference": "order",
    "choices": "order",
    "matches": "match",
    "none_fits": "rejection",
}


def record(service: Service, posted: Sequence[bodies.Feedback], places: Sequence[str]) -> list[str]:
    """Store all of the feedback or none, and return its receipts. `places` prefix the errors."""
    check_size(sum(len(list(_said(one))) for one in posted), MOST_JUDGED, "cases", "feedback")
    rows = (row for one in posted for row in (one.query or {}, *one.cases.values()))
    service.fields.check_effort(rows, "feedback")
    with service.store.reading() as tables:
        judgements = [
            _judgement(service, tables, one, place)
            for one, place in zip(posted, places, strict=True)
        ]
    # What the measure cannot read would stop every later learning.
    measure = service.live.measure
    schema = measure.schema
    fields = service.fields
    queries = fields.queries(range(len(judgements)), [one.query for one in judgements])
    schema.encode_queries(readable(queries, measure))
    verdicts = [verdict for one in judgements for verdict in one.verdicts]
    cases = fields.cases([v.label for v in verdicts], [v.values for v in verdicts])
    schema.encode_cases(cases)
    if schema.requirement is not None:
        Matcher(schema.requirement, schema, cases, queries)
    with service.store.writing() as tables:
        return tables.add_feedback(judgements)


def _judgement(service: Service, tables: Tables, body: bodies.Feedback, place: str) -> Judgement:
    key = next(key for key in _FORMS if getattr(body, key) is not None)
    fields = service.fields
    shown = {
        service.label(label, f"{place}cases"): fields.read_case(values, f"{place}cases.{label}")
        for label, values in body.cases.items()
    }

    def values_of(label: Label, field: str) -> Values:
        values = shown[label] if label in shown else tables.case(label, or_removed=True)
        if values is None:
            raise Refusal(f"there is no case {label!r}; give its values in `cases`", field)
        return values

    if body.query_case is not None:
        field = f"{place}query_case"
        query = values_of(service.label(body.query_case, field), field)
    else:
        query = as_values(fields.read_query(body.query or {}, f"{place}query"))
    if not query:
        raise Refusal("it gives no attribute", f"{place}query")
    field = place + key
    verdicts: dict[Label, Verdict] = {}
    for given, utility, position in _said(body):
        if (label := service.label(given, field)) in verdicts:
            raise Refusal(f"the case {label!r} stands twice", field)
        verdicts[label] = Verdict(label, values_of(label, field), utility, position)
    check_size(len(verdicts), MOST_IN_A_BATCH, "cases in one list", field)
    if any(one.chosen and not one.available for one in body.choices or ()):
        raise Refusal("a case is chosen but not available", field)
    if len(verdicts) < (2 if key == "ranking" else 1):
        raise Refusal("there are too few cases to compare", field)
    judge = body.judge and body.judge.strip()
    return Judgement(query, _FORMS[key], list(verdicts.values()), judge, body.weight)


def _said(body: bodies.Feedback) -> Iterator[tuple[Label, float, int | None]]:
    """Each case's label, utility and position."""
    for rank, tied in enumerate(body.ranking or ()):
        yield from ((label, -rank, None) for label in (tied if isinstance(tied, list) else [tied]))
    for label, utility in (body.utilities or body.matches or {}).items():
        yield label, float(utility), None
    if body.preference:
        yield body.preference.better, 1, None
        yield body.preference.worse, 0, None
    for one in body.choices or ():
        if one.available:
            yield one.case, float(one.chosen), one.position
    for unfit in body.none_fits or ():
        yield unfit, 0, None
