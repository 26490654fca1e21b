"""Makes routes of the functions in `answers`, whose annotations give their schemas."""

import asyncio
from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import Annotated, Any, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError

from . import answers
from .backend import Backend

_encode = msgspec.json.Encoder().encode


def add_question(
    app: FastAPI,
    backend: Backend,
    path: str,
    summary: str,
    answer: Callable[..., Any],
    more: tuple[Any, ...],
    *,
    post: bool,
) -> None:
    """Serve `answer(model, asked, *more)` by GET, and perhaps by POST, which holds more ids."""
    types = get_type_hints(answer)
    question = types["asked"]
    for method in ("GET", "POST") if post else ("GET",):

        async def handle(asked: Any) -> Response:
            if answer is answers.similarities:
                # The fit needs this, and it takes a second: too long to hold the model's lock.
                await asyncio.to_thread(import_module, "scipy.stats")
            return json_response(await backend.read(lambda model: answer(model, asked, *more)))

        handle.__annotations__["asked"] = Annotated[
            question, Query() if method == "GET" else Body()
        ]
        app.router.add_api_route(
            path,
            handle,
            methods=[method],
            summary=summary,
            operation_id=f"{method.lower()}_{answer.__name__}",
            response_model=types["return"],
            route_class_override=_QueryRoute if method == "GET" else None,
        )


class _QueryRoute(APIRoute):
    """Gives the query straight to pydantic. FastAPI's own way takes longer than a search does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        question = get_type_hints(self.endpoint)["asked"]
        fields = question.model_json_schema()["properties"]
        lists = {
            name
            for name, field in fields.items()
            if any(option.get("type") == "array" for option in field.get("anyOf", [field]))
        }

        async def handle(request: Request) -> Response:
            given: dict[str, Any] = {}
            query = request.scope["query_string"].decode(errors="replace")
            for name, value in parse_qsl(query, keep_blank_values=True):
                if name in lists:
                    given.setdefault(name, []).append(value)
                else:  # a repeated one becomes a list, and so is refused
                    given[name] = [value] if name in given else value
            try:
                asked = question.model_validate(given)
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None
            return await self.endpoint(asked)

        return handle


def json_response(content: Any, status: int = 200) -> Response:
    return Response(_encode(content), status, media_type="application/json")
