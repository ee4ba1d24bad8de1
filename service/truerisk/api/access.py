"""Who is calling. Until a first key exists, anyone on this machine; from then on, whoever holds a key."""

import binascii
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, Concatenate, ParamSpec, TypeVar
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import HTTPConnection

from truerisk.api.problems import Problem
from truerisk.store import keys
from truerisk.workers.node import Node

P = ParamSpec("P")
T = TypeVar("T")

_BEARER = HTTPBearer(
    scheme_name="key",
    description="A key from `truerisk keys create`. None is needed until the first one is created.",
    auto_error=False,
)


@dataclass(frozen=True)
class Caller:
    """A workspace's access to the service. Queries get the workspace as their second argument."""

    workspace: str
    node: Node

    async def read(
        self, query: Callable[Concatenate[sa.Connection, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.node.database.read(query, self.workspace, *args, **kwargs)

    async def write(
        self, query: Callable[Concatenate[sa.Connection, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.node.database.write(query, self.workspace, *args, **kwargs)

    async def compute(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function in a compute process, within the limits on time and memory."""
        return await self.node.pools.call(self.workspace, function, *args, **kwargs)


class Gate:
    """Decides whose request this is. Nothing about a key is cached, so revoking one takes effect at once."""

    def __init__(self, node: Node, trusted_workspace: str | None) -> None:
        self.node = node
        self._trusted_workspace = trusted_workspace
        self._locked = False

    async def needs_keys(self) -> bool:
        self._locked = self._locked or await self.node.database.read(keys.ever_created)
        return self._locked

    async def workspace(self, key: str | None) -> str | None:
        if self._trusted_workspace is not None:
            return self._trusted_workspace
        if key is not None and (found := await self.node.database.read(keys.workspace_of, key)):
            return found
        return None if await self.needs_keys() else keys.DEFAULT_WORKSPACE


async def authenticate(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
) -> Caller:
    gate: Gate = request.state.gate
    key = bearer.credentials if bearer else _browser_key(request)
    workspace = await gate.workspace(key)
    if workspace is None:
        accept = request.headers.get("accept", "")
        # A browser answers a Basic challenge by asking its user, and then sends the key for pages and images alike.
        from_browser = request.method == "GET" and ("text/html" in accept or "image/" in accept)
        challenge = 'Basic realm="truerisk: give a key as the password"' if from_browser else "Bearer"
        detail = "This key is unknown or revoked." if key else "Send a key, as `Authorization: Bearer KEY`."
        raise Problem(401, detail, {"WWW-Authenticate": challenge})
    request.state.workspace = workspace
    return Caller(workspace, gate.node)


Authenticated = Annotated[Caller, Depends(authenticate)]


def _browser_key(request: Request) -> str | None:
    """The key in Basic credentials. A browser adds those to any site's requests, so they can only read."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic" or request.method not in ("GET", "HEAD"):
        return None
    try:
        user, _, password = b64decode(encoded.encode("latin-1")).decode("latin-1").partition(":")
    except binascii.Error:
        return None
    return (password or user).strip()


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def foreign_part(connection: HTTPConnection) -> str | None:
    """What shows that a request does not come from this machine's own user, if anything does.

    A web page can make a browser call loopback, under its own host name or from its own origin.
    """
    host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    if not is_loopback(name):
        return "Host"
    if origin is not None and origin.partition("://")[2] != host:
        return "Origin"
    if connection.client is not None and not is_loopback(connection.client.host):
        return "address"
    return None
