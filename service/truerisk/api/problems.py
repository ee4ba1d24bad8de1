"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from truerisk.core.errors import Fault, Refusal, pointer_to
from truerisk.store.database import Unavailable
from truerisk.workers.pool import ProcessDied

MEDIA_TYPE = "application/problem+json"

_MOST_FAULTS = 50
# RFC 9110's names, which Python has only from 3.13.
_TITLES = {int(each): each.phrase for each in HTTPStatus} | {413: "Content Too Large", 422: "Unprocessable Content"}
_PATTERNS_IN_WORDS = {
    "tag": "key:value, such as course:stat-101",
    "cursor": "the previous page's next_cursor",
    "name": "up to 100 letters, digits, `_`, `.` and `-`, starting with a letter or a digit",
}

logger = logging.getLogger(__name__)


class FieldError(BaseModel):
    """What is wrong with one field."""

    pointer: str = Field(description="A JSON pointer into the body as sent, or `/` and the name of a parameter.")
    detail: str = Field(description="What is wrong, and what would work.")


class ProblemDocument(BaseModel):
    """An error, as RFC 9457 describes it."""

    type: str = Field("about:blank", description="`about:blank`: the status says what kind of problem this is.")
    title: str = Field(description="The kind of problem, in a few words.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="What is wrong, and what would work.")
    errors: list[FieldError] | None = Field(None, description="In a 422, the fields at fault.")


class Problem(HTTPException):
    """Raised to answer with a problem document."""


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can give these problems."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    return {status: {"description": _TITLES[status], "content": content} for status in statuses}


def respond(
    status: int, detail: str, headers: Mapping[str, str] | None = None, faults: Sequence[Fault] = ()
) -> Response:
    errors = [FieldError(pointer=_printable(fault.pointer), detail=_printable(fault.detail)) for fault in faults]
    problem = ProblemDocument(title=_TITLES[status], status=status, detail=_printable(detail), errors=errors or None)
    return Response(problem.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def outage() -> Response:
    return respond(503, "The database cannot be reached just now. Try again shortly.", {"Retry-After": "2"})


def _printable(text: str) -> str:
    # A pointer repeats the sender's keys, which may be huge or hold half a surrogate pair.
    return text[:4_000].encode(errors="replace").decode()


def _refuse(faults: Sequence[Fault]) -> Response:
    first, more = faults[0], len(faults) - 1
    detail = f"{first.pointer}: {first.detail}" if first.pointer else first.detail
    return respond(422, f"{detail} (and {more} more)" if more else detail, faults=faults[:_MOST_FAULTS])


def _parameter_fault(error: Mapping[str, Any]) -> Fault:
    place, name = error["loc"][:2]
    expected = _PATTERNS_IN_WORDS.get(name) if error["type"] == "string_pattern_mismatch" else None
    return Fault(pointer_to(name), f"{place} parameter: {f'it should be {expected}' if expected else error['msg']}")


def _allowed_methods(request: Request) -> list[str]:
    """Starlette's own list holds only the methods of the first route with this path."""
    return [
        method.value
        for method in HTTPMethod
        if any(route.matches({**request.scope, "method": method})[0] is Match.FULL for route in request.app.routes)
    ]


def install(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def problem(request: Request, error: HTTPException) -> Response:
        detail, headers = error.detail, error.headers
        if not isinstance(error, Problem) and error.status_code == 404:
            detail = (
                "There is no such route. /docs lists them"
                + "; none ends in a slash" * request.scope["path"].endswith("/")
                + "."
            )
        elif error.status_code == 405:
            headers = {"Allow": ", ".join(_allowed_methods(request))}
            detail = f"This route does not take {request.method}; it takes {headers['Allow']}."
        return respond(error.status_code, detail, headers)

    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        return _refuse(refusal.faults)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(request: Request, error: RequestValidationError) -> Response:
        return _refuse(list(map(_parameter_fault, error.errors())))

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, error: ClientDisconnect) -> Response:
        return respond(400, "The connection closed before the body was complete.")

    @app.exception_handler(Unavailable)
    async def unavailable(request: Request, error: Unavailable) -> Response:
        logger.warning("the database is unavailable: %s", error)
        return outage()

    @app.exception_handler(ProcessDied)
    async def died(request: Request, error: ProcessDied) -> Response:
        detail = f"The process working on this request died twice ({error}). Try again, or ask for less."
        return respond(503, detail, {"Retry-After": "2"})
