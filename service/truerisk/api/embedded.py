"""The whole service inside the calling process, with no socket."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal
from starlette.types import Receive, Scope, Send

from truerisk.api.app import create_app
from truerisk.settings import Settings
from truerisk.store.keys import DEFAULT_WORKSPACE


class _Transport(httpx.BaseTransport):
    def __init__(self, portal: BlockingPortal, inner: httpx.ASGITransport) -> None:
        self._portal = portal
        self._inner = inner

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._portal.call(self._exchange, request)

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        whole = httpx.Request(request.method, request.url, headers=request.headers, content=request.read())
        response = await self._inner.handle_async_request(whole)
        return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())


@contextmanager
def embedded(settings: Settings) -> Iterator[httpx.BaseTransport]:
    """A transport to the app, on a migrated store, for a client whose base URL is `http://localhost`.

    It needs no key: whoever can open the database can read all of it anyway.
    """
    app = create_app(settings, trusted_workspace=DEFAULT_WORKSPACE)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(app.router.lifespan_context(app)) as state,
    ):

        async def with_state(scope: Scope, receive: Receive, send: Send) -> None:
            await app({**scope, "state": dict(state or {})}, receive, send)

        try:
            yield _Transport(portal, httpx.ASGITransport(with_state))
        finally:
            portal.call(app.state.node.watch.release_waiters)
