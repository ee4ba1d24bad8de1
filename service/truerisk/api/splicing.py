"""JSON answers built around stored JSON text, which is never parsed or validated again."""

from collections.abc import Mapping, Sequence

from fastapi import Response
from pydantic_core import to_json


def spliced(values: Mapping[str, object], **texts: str | None) -> str:
    """An object of `values`, which must not be empty, and of members that are JSON already."""
    stored = "".join(f',"{name}":{text or "null"}' for name, text in texts.items())
    return f"{to_json(values).decode()[:-1]}{stored}}}"


def answer(text: str | bytes, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(text, status, headers, "application/json")


def page(items: Sequence[tuple[str, str]], limit: int) -> Response:
    """The first `limit` of (cursor, JSON text) pairs. Any beyond those mean that there is a next page."""
    cursor = items[limit - 1][0] if len(items) > limit else None
    listed = ",".join(text for _, text in items[:limit])
    return answer(f'{{"items":[{listed}],"next_cursor":{to_json(cursor).decode()}}}')
