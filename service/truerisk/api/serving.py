"""The app under uvicorn."""

import resource
import signal
import socket
import sys

import uvicorn
from fastapi import FastAPI

from truerisk.api.app import create_app
from truerisk.settings import Settings

_OPEN_FILES = 10_240


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._app = app

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and sockets:
            host, port = sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            print(f"truerisk is serving at {url} (the explorer is at /docs)", file=sys.stderr, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.node.watch.release_waiters()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    """Take the port. It refuses connections until the app is ready."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((host, port))
    return listener


def serve(settings: Settings, listener: socket.socket) -> bool:
    """Serve until SIGTERM or Ctrl-C, then drain. False if the app could not start."""
    # Each waiting request holds a socket, and the usual allowance of open files is 1,024, or 256 on macOS.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    app = create_app(settings)
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        # Longer than the idle time of the usual load balancers and client pools, so they close first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    # Once it has drained, uvicorn raises the signal again, which would turn a clean stop into a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    server = _Server(app, config)
    server.run([listener])
    return server.started
