"""Learning that a run has ended, wherever it ended. One query serves every waiter of a process."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from truerisk.store import lifecycle
from truerisk.store.database import Database, Unavailable

_POLL_SECONDS = 0.05
_IDS_PER_QUERY = 10_000


class Watch:
    """A run has ended once it has succeeded, failed, been cancelled, expired or been deleted."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watchers: dict[str, set[asyncio.Future[None]]] = {}
        self._wanted = asyncio.Event()
        self._released: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def ended(self, run_id: str) -> None:
        """Tell this process's watchers at once. The others find out at their next poll."""
        for watcher in self._watchers.get(run_id, ()):
            if not watcher.done():
                watcher.set_result(None)

    def release_waiters(self) -> None:
        """End every `wait`, now and from now on, so that waiting requests do not hold up a shutdown."""
        if not self._released.done():
            self._released.set_result(None)

    async def wait(self, run_id: str, seconds: float) -> None:
        with self._watching(run_id) as ended:
            await asyncio.wait([ended, self._released], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    async def while_unfinished(self, run_id: str, work: Coroutine[Any, Any, None]) -> None:
        """Do work for a run, and stop it if the run ends first."""
        task = asyncio.create_task(work)
        try:
            with self._watching(run_id) as ended:
                await asyncio.wait([task, ended], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                task.result()
        finally:
            task.cancel()

    @contextmanager
    def _watching(self, run_id: str) -> Iterator[asyncio.Future[None]]:
        watcher: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        watchers = self._watchers.setdefault(run_id, set())
        watchers.add(watcher)
        self._wanted.set()
        try:
            yield watcher
        finally:
            watchers.remove(watcher)
            if not watchers:
                del self._watchers[run_id]

    async def poll_forever(self) -> None:
        while await self._wanted.wait():
            await asyncio.sleep(_POLL_SECONDS)
            watched = list(self._watchers)
            if not watched:
                self._wanted.clear()
            with suppress(Unavailable):
                for start in range(0, len(watched), _IDS_PER_QUERY):
                    batch = set(watched[start : start + _IDS_PER_QUERY])
                    for run_id in batch - await self._database.read(lifecycle.still_unfinished, batch):
                        self.ended(run_id)
