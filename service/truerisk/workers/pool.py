"""Compute processes that can be killed inside C code, shared fairly between workspaces."""

import asyncio
import multiprocessing
import os
import resource
import signal
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager
from typing import ParamSpec, TypeVar

from pebble import ProcessExpired, ProcessPool

from truerisk.workers.forkserver import CONTEXT

P = ParamSpec("P")
T = TypeVar("T")


class Overran(Exception):
    """A task ran out of time, and its process was killed."""


class ProcessDied(Exception):
    """A task's process ended before the task did."""


def _begin_process(niceness: int, memory_mb: int, configure: Callable[[], None]) -> None:
    # pebble's own handler is Python code, which never runs while C code does.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(niceness)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    soft = memory_mb * 2**20
    resource.setrlimit(resource.RLIMIT_DATA, (soft if hard == resource.RLIM_INFINITY else min(soft, hard), hard))
    configure()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class _Slot:
    """One process, started when first needed and replaced after any mishap.

    Each has a pebble pool to itself. The processes of one pebble pool share a pipe and its lock, so one
    killed at the wrong moment would stall the rest.
    """

    def __init__(self, make: Callable[[], ProcessPool]) -> None:
        self._make = make
        self._pool: ProcessPool | None = None
        self._ending: list[threading.Thread] = []

    async def ready(self) -> ProcessPool:
        if self._pool is not None and not self._pool.active:
            self.discard()
        if self._pool is None:
            pool = self._pool = self._make()
            # Reading `active` is what starts a pool, and that waits for the fork server.
            try:
                await asyncio.to_thread(lambda: pool.active)
            except BrokenProcessPool as error:
                raise ProcessDied("it could not be started") from error
        return self._pool

    async def run(self, seconds: float, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await self._run(await self.ready(), seconds, function, args, kwargs)
        except (Overran, ProcessDied, asyncio.CancelledError):
            self.discard()
            raise

    @staticmethod
    async def _run(pool: ProcessPool, seconds: float, function: Callable[..., T], args: tuple, kwargs: dict) -> T:
        try:
            future = asyncio.wrap_future(pool.schedule(function, args, kwargs))
        except RuntimeError as error:
            raise ProcessDied("it ended while idle") from error
        deadline = time.monotonic() + seconds
        try:
            # pebble forgets a task that arrives just as its pool breaks, and times only those that have started.
            while not (await asyncio.wait([future], timeout=min(0.5, deadline - time.monotonic())))[0]:
                if not pool.active:
                    raise ProcessDied("it ended while idle")
                if time.monotonic() >= deadline:
                    raise Overran
            return future.result()
        except ProcessExpired as error:
            raise ProcessDied(f"exit code {error.exitcode}") from error
        except BrokenProcessPool as error:
            raise ProcessDied(str(error) or "its pipe broke") from error
        finally:
            future.cancel()

    def discard(self) -> None:
        if pool := self._pool:
            self._pool = None
            self._ending = [thread for thread in self._ending if thread.is_alive()]
            self._ending.append(threading.Thread(target=lambda: (pool.stop(), pool.join()), daemon=True))
            self._ending[-1].start()

    def join(self) -> None:
        for thread in self._ending:
            thread.join(5)


class Pool:
    """Up to `size` processes. Workspaces take turns at them; within one, tasks go in order."""

    def __init__(self, size: int, niceness: int, memory_mb: int, configure: Callable[[], None]) -> None:
        def make() -> ProcessPool:
            return ProcessPool(
                1, initializer=_begin_process, initargs=(niceness, memory_mb, configure), context=CONTEXT
            )

        self.size = size
        self._slots = [_Slot(make) for _ in range(size)]
        # A stack, so the process whose caches are warmest goes next.
        self._idle = list(self._slots)
        self._waiting: dict[str, deque[asyncio.Future[_Slot]]] = {}

    @property
    def idle(self) -> int:
        return len(self._idle)

    async def warm(self) -> None:
        await asyncio.gather(*(slot.ready() for slot in self._slots))

    async def run(
        self, workspace: str, seconds: float, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a module-level function in a process. Cancelling the call, or passing `seconds`, kills the process."""
        async with self.holding(workspace) as slot:
            return await slot.run(seconds, function, *args, **kwargs)

    @asynccontextmanager
    async def holding(self, workspace: str) -> AsyncIterator[_Slot]:
        """One process, for calls that build on each other."""
        slot = await self._take(workspace)
        try:
            yield slot
        finally:
            self._pass_on(slot)

    async def _take(self, workspace: str) -> _Slot:
        if self._idle:
            return self._idle.pop()
        turn: asyncio.Future[_Slot] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(workspace, deque()).append(turn)
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._pass_on(turn.result())
            raise

    def _pass_on(self, slot: _Slot) -> None:
        while self._waiting:
            workspace = next(iter(self._waiting))
            line = self._waiting.pop(workspace)
            turn = line.popleft()
            if line:
                self._waiting[workspace] = line
            if not turn.cancelled():
                turn.set_result(slot)
                return
        self._idle.append(slot)

    async def close(self) -> None:
        for slot in self._slots:
            slot.discard()
        for slot in self._slots:
            await asyncio.to_thread(slot.join)
