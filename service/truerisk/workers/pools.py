"""A process's three pools. The longer the work, the lower its priority, so a slider never waits for a sweep."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

from truerisk.core.errors import Failure, Refusal
from truerisk.settings import Settings
from truerisk.workers import tasks
from truerisk.workers.pool import Overran, Pool, ProcessDied

P = ParamSpec("P")
T = TypeVar("T")

BRIEF_SECONDS = 0.05
_LONGEST_CALL_SECONDS = 300


class Pools:
    """`brief` checks requests and computes the smallest; `lengthy` does the rest that a caller is waiting for."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.brief, self.lengthy, self.queued = (
            Pool(settings.workers, niceness, settings.max_memory_mb, partial(tasks.configure, settings))
            for niceness in (0, 5, 19)
        )

    def suited_to(self, seconds: float) -> Pool:
        return self.brief if seconds < BRIEF_SECONDS else self.lengthy

    async def call(self, workspace: str, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function for a waiting request. Raises `Refusal` if it passes a limit."""
        seconds = min(_LONGEST_CALL_SECONDS, self._settings.max_run_seconds)
        try:
            try:
                return await self.lengthy.run(workspace, seconds, function, *args, **kwargs)
            except ProcessDied:
                # The process may have been killed for reasons that have nothing to do with this call.
                return await self.lengthy.run(workspace, seconds, function, *args, **kwargs)
        except Overran:
            raise Refusal("", f"This takes more than the {seconds:g} seconds allowed. Ask for less.") from None
        except MemoryError:
            raise Refusal("", tasks.out_of_memory(self._settings.max_memory_mb)) from None
        except Failure as failure:
            raise Refusal("", str(failure)) from None

    async def close(self) -> None:
        await asyncio.gather(self.brief.close(), self.lengthy.close(), self.queued.close())
