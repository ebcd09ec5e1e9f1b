"""The ASGI application: the guard, the routes and the page, with JSON in and out."""

import re
from collections.abc import Callable, Coroutine
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.types import ASGIApp, Receive, Scope, Send

from simlearn.base.release import release
from simlearn.plots.cards import render
from simlearn.service import openapi, routes
from simlearn.service.guard import Access, Guard
from simlearn.service.refusals import (
    NotFound,
    Refusal,
    StorageFailure,
)
from simlearn.service.retriever import Retriever
from simlearn.service.service import Service
from simlearn.service.worker import WorkerFailure

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def application(service: Service, access: Access) -> Guard:
    app = FastAPI(title="simlearn", version=release(), docs_url=None, redoc_url=None)
    app.router.route_class = _JsonRoute
    for add_routes in (routes.querying, routes.cases, routes.teaching, routes.measures):
        add_routes(app.router, service)
    _add_page(app.router)
    for failure in (ValueError, RequestValidationError, StorageFailure, WorkerFailure):
        app.add_exception_handler(failure, _refused)
    openapi.complete(app.openapi(), service.fields, needs_token=access.token is not None)
    return Guard(_with_short_cut(app, Retriever(service)), access)


def _add_page(router: APIRouter) -> None:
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
    """FastAPI's routing takes longer than a search, so a plain query does not go through it."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        is_retrieval = scope["path"] == "/retrieve" and scope["method"] == "POST"
        answer = await retriever.answer(scope["body"]) if is_retrieval else None
        responder = app if answer is None else routes.json_response(answer)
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
    return routes.json_response({"detail": str(error), "field": field}, status)


def _is_alternative(step: str | int) -> bool:
    """Whether a step of pydantic's path names one type of a union, and nothing in the request."""
    return step in ("int", "str", "float") or str(step).startswith("list[")
