"""Reading what a request sends: its body, within the limits, and its parameters."""

import asyncio
import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query as QueryParameter
from starlette.types import Message

from truerisk.api.access import Authenticated
from truerisk.api.problems import Problem
from truerisk.core.errors import Refusal, pointer_to
from truerisk.store.tables import ID_PATTERN

LONGEST_WAIT_SECONDS = 60

_DECODED_IN_PLACE_BYTES = 50_000
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9}(?:\.[0-9]+)?)"?\s*(?:$|[,;])', re.IGNORECASE)
_query_names: dict[int, frozenset[str]] = {}


def limited(request: Request, most_bytes: int, complaint: str) -> Request:
    """The same request, whose body is refused as soon as it is known to be too long."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most_bytes:
        raise Problem(413, complaint)
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise Problem(413, complaint)
        return message

    return Request(request.scope, receive)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def json_body(request: Request, caller: Authenticated) -> Any:
    limits = caller.node.settings
    if not (media_type(request) == "application/json" or media_type(request).endswith("+json")):
        raise Problem(415, "The body must be JSON: add the header `Content-Type: application/json`.")
    complaint = (
        f"The body is longer than {limits.max_body_bytes:,} bytes (max_body_bytes). "
        "Upload many rows as a data set, at /v1/datasets."
    )
    content = await limited(request, limits.max_body_bytes, complaint).body()
    if len(content) < _DECODED_IN_PLACE_BYTES:
        return decode(content, limits.max_nesting)
    return await asyncio.to_thread(decode, content, limits.max_nesting)


JsonBody = Annotated[Any, Depends(json_body)]


def decode(content: bytes, max_nesting: int) -> Any:
    """NaN and the like get through, so that validation can name the field that holds them."""
    too_deep = Refusal("", f"the body is nested more than {max_nesting} levels deep (max_nesting)")
    try:
        body = json.loads(content, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise Problem(
            400, f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        ) from None
    except UnicodeDecodeError as error:
        raise Problem(400, f"The body is not UTF-8, from byte {error.start} on.") from None
    except ValueError:
        raise Refusal("", "the body holds a number with thousands of digits") from None
    level = [[body]]
    for _ in range(max_nesting + 1):
        level = [
            item
            for container in level
            for item in (container.values() if isinstance(container, dict) else container)
            if type(item) in (dict, list)
        ]
        if not level:
            return body
    raise too_deep


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Refusal("", f"the key {key[:100]!r} appears twice in one object; keep one")
    return members


async def check_parameters(request: Request) -> None:
    """Refuse a misspelt query parameter, which would otherwise widen a filter, and NUL, which Postgres cannot hold."""
    if any("\0" in str(value) for value in request.path_params.values()):
        raise Problem(404, "There is nothing with that name.")
    if not request.scope["query_string"]:
        return
    route = request.scope["route"]
    if id(route) not in _query_names:
        parameters = get_flat_params(route.dependant)
        _query_names[id(route)] = frozenset(p.alias for p in parameters if isinstance(p.field_info, QueryParameter))
    known = _query_names[id(route)]
    for name, value in request.query_params.multi_items():
        if name not in known:
            raise Refusal(
                pointer_to(name), f"unknown query parameter; this route takes {', '.join(sorted(known)) or 'none'}"
            )
        if "\0" in value:
            raise Refusal(pointer_to(name), "query parameter: it holds a NUL character")


Prefer = Annotated[
    str | None,
    Header(description="`wait=N` waits up to N seconds (0 to 60) for the run to end. `respond-async` does not wait."),
]


def seconds_to_wait(prefer: str | None, default: float) -> float:
    """A preference that cannot be read is ignored, as RFC 7240 asks."""
    if wait := _WAIT.search(prefer or ""):
        return min(float(wait[1]), LONGEST_WAIT_SECONDS)
    return 0 if "respond-async" in (prefer or "").lower() else default


Limit = Annotated[int, Query(ge=1, le=1_000, description="The most items on one page.")]


@dataclass(frozen=True)
class Paging:
    """One more item than `limit` is fetched, to learn whether there is a next page."""

    limit: int
    cursor: str | None


async def paging(
    limit: Limit = 50,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN, description="The previous page's `next_cursor`.")] = None,
) -> Paging:
    return Paging(limit, cursor)


Paged = Annotated[Paging, Depends(paging)]
