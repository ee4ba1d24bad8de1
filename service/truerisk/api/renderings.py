"""Serving what is rendered from finished runs: once for all who ask, and not at all for a client that has it."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Request, Response

from truerisk import __version__
from truerisk.api.access import Caller
from truerisk.api.problems import Problem
from truerisk.api.runs import no_such_run
from truerisk.reports.figures import Format
from truerisk.store import runs
from truerisk.store.runs import RunSummary
from truerisk.store.tables import digest
from truerisk.workers import rendering

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "json": "application/json"}

_SOFTWARE = (__version__, version("matplotlib"))
# A browser asks again each time, so a deleted run or a revoked share stops showing at once.
_REVALIDATE = {"Cache-Control": "private, no-cache"}
# An SVG opened by itself is a document.
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'"}


class Recent:
    """The contents used last, up to so many bytes. Requests that arrive during a rendering share it."""

    def __init__(self, most_bytes: int) -> None:
        self._room = self._most_bytes = most_bytes
        self._kept: OrderedDict[str, bytes] = OrderedDict()
        self._making: dict[str, asyncio.Future[bytes]] = {}

    async def get(self, key: str, make: Callable[[], Awaitable[bytes]]) -> bytes:
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        if key not in self._making:
            self._making[key] = asyncio.ensure_future(make())
            self._making[key].add_done_callback(partial(self._keep, key))
        return await asyncio.shield(self._making[key])

    def _keep(self, key: str, made: asyncio.Future[bytes]) -> None:
        del self._making[key]
        if made.cancelled() or made.exception() or len(made.result()) > self._most_bytes // 8:
            return
        self._kept[key] = made.result()
        self._room -= len(made.result())
        while self._room < 0:
            self._room += len(self._kept.popitem(last=False)[1])


_recent = Recent(32 * 2**20)


async def answer(
    request: Request,
    caller: Caller,
    about: Sequence[RunSummary],
    render: Callable[..., bytes],
    arguments: tuple[Any, ...],
    headers: Mapping[str, str],
) -> Response:
    """`render` is given the runs and the arguments. A result never changes, so only a new name changes the ETag."""
    key = digest(repr((_SOFTWARE, [(run.id, run.name) for run in about], render.__name__, arguments)))[:32]
    validators = {"ETag": f'"{key}"', **_REVALIDATE}
    if validators["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=validators)

    async def make() -> bytes:
        texts = []
        for run in about:
            if (text := await caller.read(runs.finished_text, run.id)) is None:
                raise no_such_run(run.id)
            texts.append(replace(text, name=run.name))
        return await caller.compute(render, texts, *arguments)

    return Response(await _recent.get(key, make), headers={**headers, **validators})


def no_such_figure(name: str, names: Sequence[str]) -> str:
    return f"there is no figure {name[:100]!r} here; there are {', '.join(names)}"


async def figure(request: Request, caller: Caller, about: Sequence[RunSummary], name: str, format: Format) -> Response:
    headers = {"Content-Type": MEDIA_TYPES[format], **_INERT}
    try:
        return await answer(request, caller, about, rendering.figure, (name, format), headers)
    except rendering.NoSuchFigure as missing:
        detail = no_such_figure(name, missing.args)
        raise Problem(404, f"T{detail[1:]}.") from None
