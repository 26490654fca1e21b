"""The routes. Ids travel in the query or the body, since a path cannot carry every id."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from toprecs_stream.inputs import to_hundredths

from ..stream import Batch, Ratings, Unrate
from . import answers, schemas
from .backend import Backend, Demo
from .guard import Guard, token_of
from .questions import add_question, json_response

_VERSION = version("toprecs-stream")
_STATIC = Path(__file__).with_name("static")
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": meaning}
    for status, meaning in {
        400: "The body cannot be read",
        401: "The token is missing or wrong",
        404: "There is no such item",
        413: "The body is too large",
        421: "The Host header is not one of this server's names",
        422: "A parameter is missing, unknown or out of range",
        503: "The model is loading, or busy with a backlog",
    }.items()
}


def create_app(backend: Backend) -> FastAPI:
    token = token_of(backend.settings.api)
    app = FastAPI(
        title="toprecs",
        summary="Exact top-k recommendations, computed as they are asked for",
        version=_VERSION,
        responses=_PROBLEMS,
        docs_url=None,  # both viewers come from a CDN
        redoc_url=None,
        # A trace would carry the URL, which names a user.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
        exception_handlers={RequestValidationError: _invalid},
    )
    app.add_middleware(Guard, backend.settings.api, token)

    def route(path: str, summary: str, answer: Any, *more: Any, post: bool = False) -> None:
        add_question(app, backend, f"/v1/{path}", summary, answer, more, post=post)

    k = backend.settings.lists.k
    route("recommendations", "A user's list", answers.user_list, k, post=True)
    route("basket", "The list for an anonymous basket", answers.basket, k, post=True)
    route("similar", "The items most similar to one", answers.neighbors, k)
    route("popular", "The most-rated items", answers.popular, k)
    route("prediction", "A predicted rating", answers.prediction)
    route("ratings", "A user's ratings, the latest first", answers.ratings)
    route("item", "An item's catalogue entry", answers.item)
    route("search", "Items by title or id, the most-rated first", answers.search)
    route("similarities", "The similarities' histogram, fit and threshold", answers.similarities)

    @app.get("/v1/status", summary="The daemon's status", response_model=schemas.Status)
    async def status() -> Response:
        return json_response(_status(backend))

    if backend.demo:
        _add_visitor_ratings(app, backend.demo, backend.settings.model.scale)

    @app.get("/", include_in_schema=False)
    async def dashboard() -> Response:
        return FileResponse(_STATIC / "index.html")

    app.mount("/static", StaticFiles(directory=_STATIC))
    _declare_token(app, required=token is not None)
    return app


def _add_visitor_ratings(app: FastAPI, demo: Demo, scale: tuple[float, float]) -> None:
    @app.post("/v1/demo/ratings", summary="Rate an item (in the demo only)", status_code=202)
    async def rate(event: schemas.VisitorRating) -> None:
        # With no timestamp, the model stamps the event just after the stream's own latest.
        if event.rating is None:
            demo.add(Batch(edits=[Unrate(event.user, event.item)]))
            return
        try:
            to_hundredths(event.rating, scale)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        demo.add(Batch(Ratings([event.user], [event.item], [event.rating])))


def _status(backend: Backend) -> dict[str, Any]:
    status, model, demo = backend.monitor.status, backend.settings.model, backend.demo
    return {
        **{name: getattr(status, name, None) for name in schemas.Status.__annotations__},
        "version": _VERSION,
        "model": {name: getattr(model, name) for name in schemas.Model.__annotations__},
        "demo": demo and {"file": demo.file, "users": demo.users},
        "kafka_up": backend.kafka_up and backend.kafka_up(),
        "size": status.size and status.size._asdict(),
        "dead_letters": [letter._asdict() for letter in status.dead_letters],
    }


def _declare_token(app: FastAPI, *, required: bool) -> None:
    """`Guard` checks the token, so FastAPI does not know of it."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        if required:
            scheme = {"token": {"type": "http", "scheme": "bearer"}}
            document["components"]["securitySchemes"] = scheme
            document["security"] = [{"token": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own handler echoes the input, and fails on any that JSON cannot hold."""
    faults = (f"{'.'.join(map(str, e['loc']))!a:.80}: {e['msg']}" for e in error.errors()[:5])
    return json_response({"detail": "; ".join(faults)}, 422)
