"""The HTTP routes. Those that are plain functions run in threads."""

import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json, to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from simlearn.base.release import release
from simlearn.plots.cards import render
from simlearn.service import answers, bodies, form, judgements
from simlearn.service.fields import as_values
from simlearn.service.guard import Access, Guard
from simlearn.service.refusals import (
    MOST_IN_A_BATCH,
    Conflict,
    NotFound,
    Refusal,
    StorageFailure,
)
from simlearn.service.retriever import Retriever
from simlearn.service.service import Service
from simlearn.service.store import knowledge_content
from simlearn.service.worker import WorkerFailure

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}

Answer = dict[str, Any]
MeasureNumber = Annotated[int, Path(ge=1, lt=2**63)]


def application(service: Service, access: Access) -> Guard:
    app = FastAPI(title="simlearn", version=release(), docs_url=None, redoc_url=None)
    app.router.route_class = _JsonRoute
    for add_routes in (_querying, _cases, _teaching, _measures, _page):
        add_routes(app.router, service)
    for failure in (ValueError, RequestValidationError, StorageFailure, WorkerFailure):
        app.add_exception_handler(failure, _refused)
    document = app.openapi()
    components = document["components"]
    components["schemas"] |= {
        "Query": service.fields.json_schema(of_queries=True),
        "Case": service.fields.json_schema(of_queries=False),
        "HTTPValidationError": bodies.Refused.model_json_schema(),
    }
    del components["schemas"]["ValidationError"]
    if access.token is not None:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return Guard(_with_short_cut(app, Retriever(service)), access)


def _querying(router: APIRouter, service: Service) -> None:
    retriever = Retriever(service)

    @router.get("/health")
    async def health() -> Response:
        return _json({"status": "ok"})

    @router.post("/retrieve", response_model=bodies.Retrieved)
    async def retrieve(body: bodies.Retrieval) -> Response:
        """The most similar cases, for one query or for many."""
        return _json(await retriever.answer(body))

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


def _cases(router: APIRouter, service: Service) -> None:
    @router.get("/cases")
    def list_cases(
        skip: Annotated[int, Query(ge=0, lt=2**63)] = 0,
        limit: Annotated[int, Query(ge=1, le=MOST_IN_A_BATCH)] = 100,
    ) -> Answer:
        """Some of the cases, by their labels."""
        with service.store.reading() as tables:
            cases = tables.cases(limit, skip)
        whole = {str(label): service.fields.whole(values) for label, values in cases.items()}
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

    @router.put("/cases/{label:path}")
    def put_case(label: str, body: Annotated[bodies.Case, Body()]) -> bodies.Case:
        """Add a case, or replace it whole. A value that is left out is missing."""
        values = service.fields.read_case(body, "")
        service.put_cases({service.label(label): values})
        return service.fields.whole(values)

    @router.delete("/cases/{label:path}")
    def remove_case(label: str) -> Answer:
        """Feedback on the case stays."""
        service.remove_case(removed := service.label(label))
        return {"removed": removed}


def _teaching(router: APIRouter, service: Service) -> None:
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


def _measures(router: APIRouter, service: Service) -> None:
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


def _page(router: APIRouter, _: Service) -> None:
    texts = {file.name: file.read_text("utf-8") for file in (files(__package__) / "page").iterdir()}
    texts["measure.css"] = render("measure.css")

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return await page_file("index.html")

    @router.get("/page/{name}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in texts:
            raise NotFound("the page has no such part", "name")
        media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
        return Response(texts[name], headers=_PAGE_HEADERS, media_type=media_type)


def _with_short_cut(app: ASGIApp, retriever: Retriever) -> ASGIApp:
    """FastAPI's routing takes longer than a search, so only a refused retrieval goes through it."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        responder = app
        if scope["path"] == "/retrieve" and scope["method"] == "POST":
            with suppress(ValueError):
                body = bodies.Retrieval.model_validate_json(scope["body"])
                responder = _json(await retriever.answer(body))
        await responder(scope, receive, send)

    return route


class _JsonRoute(APIRoute):
    """Takes any body as strict JSON, whatever type it claims, and an empty one as `{}`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def with_json(request: Request) -> Response:
            try:
                content = from_json(request.scope["body"] or b"{}", allow_inf_nan=False)
            except ValueError as error:
                raise Refusal(f"not valid JSON: {error}", "body") from None
            return await handle(_Parsed(request, content))

        return with_json


class _Parsed(Request):
    def __init__(self, request: Request, content: Any) -> None:
        super().__init__({**request.scope, "headers": [(b"content-type", b"application/json")]})
        self._content = content

    async def body(self) -> bytes:
        return b"parsed"

    async def json(self) -> Any:
        return self._content


def _json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        steps = [step for step in fault["loc"][1:] if not _is_alternative(step)]
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.99}" for step in steps)
        message = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        error = Refusal(message.removeprefix("Value error, "), path.removeprefix(".") or "body")
    statuses = {StorageFailure: 507, WorkerFailure: 503}
    status = statuses.get(type(error)) or getattr(error, "status", Refusal.status)
    column = re.search(r"column '([^']+)'", str(error))  # as the library names it
    field = getattr(error, "field", None) or (column and column[1])
    return _json({"detail": str(error), "field": field}, status)


def _is_alternative(step: str | int) -> bool:
    """Whether a step of pydantic's path names one type of a union, and nothing in the request."""
    return step in ("int", "str", "float") or str(step).startswith("list[")
