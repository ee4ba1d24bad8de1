"""Around every request: its id, the refusal of strangers while there are no keys, its log line and its latency."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truerisk import logs
from truerisk.api import problems
from truerisk.api.access import foreign_part
from truerisk.api.health import LATENCY
from truerisk.store.database import Unavailable

_SAFE_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_PROBES = ("/healthz", "/readyz", "/metrics")

logger = logging.getLogger(__name__)


class Doorway:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 0
        connection = HTTPConnection(scope)
        given = connection.headers.get("x-request-id", "")
        request_id = given if _SAFE_ID.fullmatch(given) else secrets.token_hex(8)
        token = logs.request_id.set(request_id)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        try:
            await (await self._refusal(connection) or self._app)(scope, receive, send_marked)
        except Exception:
            logger.exception("the request met an unexpected error")
            if not status:
                detail = f"The service met an error of its own. Its log has the details under request {request_id}."
                await problems.respond(500, detail)(scope, receive, send_marked)
        finally:
            _record(scope, status, time.perf_counter() - began)
            logs.request_id.reset(token)
        return None

    @staticmethod
    async def _refusal(connection: HTTPConnection) -> ASGIApp | None:
        part = foreign_part(connection)
        try:
            if part is None or await connection.state.gate.needs_keys():
                return None
        except Unavailable:
            return problems.outage()
        return problems.respond(
            403,
            f"This request's {part} is foreign. Until a key exists, the service answers only its own machine, as "
            "localhost or 127.0.0.1. Run `truerisk keys create --workspace NAME` to serve others.",
        )


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's pattern stands for the path, which may hold a share's token or anything else a client put there.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    LATENCY.labels(method, route, status).observe(seconds)
    state = scope.get("state", {})
    run_id = state.get("run_id") or scope.get("path_params", {}).get("run_id", "")
    about = f" workspace={state['workspace']}" if "workspace" in state else ""
    about += f" run={run_id}" if len(run_id) == 32 and run_id.isalnum() else ""
    level = logging.DEBUG if route in _PROBES and status == 200 else logging.INFO
    logger.log(level, "%s %s status=%d ms=%.1f%s", method, route, status, 1000 * seconds, about)
