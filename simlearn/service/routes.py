"""The HTTP routes. Those that are plain functions run in threads."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Path, Query, Request, Response
from pydantic_core import to_json

from simlearn.service import answers, bodies, form, judgements
from simlearn.service.refusals import (
    MOST_IN_A_BATCH,
    Conflict,
    NotFound,
)
from simlearn.service.service import Service
from simlearn.service.tables import knowledge_content
from simlearn.service.values import as_values

Answer = dict[str, Any]
MeasureNumber = Annotated[int, Path(ge=1, lt=2**63)]


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


def querying(router: APIRouter, service: Service) -> None:
    @router.get("/health")
    async def health() -> Response:
        return json_response({"status": "ok"})

    @router.post("/retrieve", response_model=bodies.Retrieved)
    def retrieve(body: bodies.Retrieval) -> Response:
        """The most similar cases, for one query or for many."""
        return json_response(answers.retrieve(service, body))

    @router.post("/match")
    def match(body: bodies.Matching) -> Answer:
        """The cases that are the same thing as a query, if the measure has learned from matches."""
        return answers.match(service, body)

    @router.post("/predict")
    def predict(body: bodies.Prediction) -> Answer:
        """A class or a number, if the store was made from a classifier or a regressor."""
        return answers.predict(service, body)

    @router.get("/form")
    def query_form(request: Request) -> Answer:
        """The attributes, with their weights and their usual values."""
        return form.form(service) | {"may_change": request.scope["may_change"]}


def cases(router: APIRouter, service: Service) -> None:
    @router.get("/cases")
    def list_cases(
        skip: Annotated[int, Query(ge=0, lt=2**63)] = 0,
        limit: Annotated[int, Query(ge=1, le=MOST_IN_A_BATCH)] = 100,
    ) -> Answer:
        """Some of the cases, by their labels."""
        with service.store.reading() as tables:
            stored = tables.cases(limit, skip)
        whole = {str(label): service.fields.whole(values) for label, values in stored.items()}
        return {"total": len(service.live.cases), "cases": whole}

    @router.post("/cases")
    def put_cases(body: bodies.Cases) -> Answer:
        """Add or replace several cases: all of them, or none."""
        service.fields.check_effort(body.cases.values(), "cases")
        cases = {
            service.label(label, "cases"): service.fields.read_case(values, f"cases.{label}")
            for label, values in body.cases.items()
        }
        added = service.put_cases(cases)
        return {"added": added, "replaced": len(cases) - added}

    @router.get("/cases/{label:path}")
    def get_case(label: str) -> bodies.Case:
        with service.store.reading() as tables:
            values = tables.case(service.label(label))
        if values is None:
            raise NotFound(f"there is no case {label!r}", "label")
        return service.fields.whole(values)

    @router.put("/cases/{label:path}", response_model=bodies.Case)
    def put_case(label: str, body: Annotated[bodies.Case, Body()]) -> Response:
        """Add a case, or replace it whole. A value that is left out is missing."""
        values = service.fields.read_case(body, "")
        service.put_cases({service.label(label): values})
        return json_response(service.fields.whole(values))

    @router.delete("/cases/{label:path}")
    def remove_case(label: str) -> Answer:
        """Feedback on the case stays."""
        service.remove_case(removed := service.label(label))
        return {"removed": removed}


def teaching(router: APIRouter, service: Service) -> None:
    @router.post("/feedback")
    def give_feedback(body: bodies.Feedback) -> Answer:
        """The receipt lets its holder take the feedback back."""
        return {"receipt": judgements.record(service, [body], [""])[0]}

    @router.post("/feedback/batch")
    def give_much_feedback(body: bodies.Feedbacks) -> Answer:
        """All of it is stored, or none."""
        places = [f"feedback[{number}]." for number in range(len(body.feedback))]
        return {"receipts": judgements.record(service, body.feedback, places)}

    @router.delete("/feedback/{receipt}")
    def withdraw_feedback(receipt: str) -> Answer:
        with service.store.writing() as tables:
            tables.withdraw(receipt)
        return {"withdrawn": receipt}

    @router.post("/questions")
    def next_question(body: bodies.Question) -> Answer:
        """A query, and the cases whose order or whose match would teach the most."""
        query = body.query and as_values(service.fields.read_query(body.query, "query"))
        exclude = [service.label(label, "exclude") for label in body.exclude]
        if body.form == "pair":
            return answers.doubtful_pair(service, query or None, exclude)
        return service.coach.question(body.length, query or None, exclude)

    @router.get("/teaching")
    def teaching(judge: str | None = None) -> Answer:
        """How many answers there are, and whether more still help."""
        return service.coach.progress(judge)


def measures(router: APIRouter, service: Service) -> None:
    @router.post("/learning", status_code=202)
    def start_learning(body: bodies.Learning) -> Answer:
        """Learn a measure from the feedback. Queries are answered meanwhile."""
        with service.store.reading() as tables:
            if not tables.count_feedback():
                raise Conflict("there is no feedback to learn from")
        service.start_learning(may_go_live=body.go_live)
        return {"state": "running"}

    @router.get("/learning")
    async def learning() -> Answer:
        """The `state` of the latest learning, and how its measure compares with the live one."""
        return service.learning

    @router.post("/corrections")
    def correct(body: bodies.Correction) -> Answer:
        """Propose the live measure with one change, which becomes knowledge once it is live."""
        correction = body.model_dump(exclude_none=True)
        parent = service.live.number
        version = service.helper.run("corrections.correct", service.store, parent, correction)
        return {"measure": service.propose(version), "parent": parent, **version.report}

    @router.get("/measures")
    def list_measures() -> Answer:
        """Every measure that has been live or proposed, the newest first."""
        with service.store.reading() as tables:
            return {"live": tables.live(), "measures": tables.history()}

    @router.get("/measures/{number}")
    def get_measure(number: MeasureNumber) -> Answer:
        """Its `file` for `Measure.load`, its `description` and its `knowledge`."""
        with service.store.reading() as tables:
            version = tables.version(number)
        return {
            "description": version.measure.describe(),
            "file": version.measure.to_dict(),
            "knowledge": knowledge_content(version.knowledge),
        }

    @router.get("/measures/{number}/review")
    def review(number: MeasureNumber) -> Answer:
        """The measure in words and pictures."""
        return {"html": service.helper.run("review.measure_html", service.store, number)}

    @router.get("/measures/{number}/changes")
    def changes(number: MeasureNumber) -> Answer:
        """What would differ if this measure went live."""
        return service.helper.run("review.changes", service.store, service.live.number, number)

    @router.put("/live")
    def go_live(body: bodies.GoingLive) -> Answer:
        """Put a proposed measure live, or restore an earlier one. Its knowledge comes with it."""
        service.go_live(body.measure, body.replacing)
        return {"live": body.measure}

    @router.get("/export", response_class=Response)
    def export() -> Response:
        """Everything, as a zip of the files that the commands read."""
        packed = service.helper.run("exporting.archive", service.store)
        return Response(packed, media_type="application/zip")
