"""Recording how computed work ended, through any outage of the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from truerisk.core.errors import Failure
from truerisk.store import lifecycle
from truerisk.store.database import Database, Unavailable
from truerisk.store.lifecycle import Ending
from truerisk.workers.watch import Watch

T = TypeVar("T")

logger = logging.getLogger(__name__)


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until the database is back."""
    while True:
        try:
            return await attempt()
        except Unavailable:
            await asyncio.sleep(0.25)


def failed(run_id: str, error: Exception) -> Ending:
    if isinstance(error, Failure):
        return Ending("failed", str(error))
    logger.error("run=%s met an unexpected error", run_id, exc_info=error)
    return Ending(
        "failed",
        f"The service met an error of its own ({type(error).__name__}), which is no fault of the request. "
        f"Its log has the details under run {run_id}.",
    )


async def record(database: Database, watch: Watch, run_id: str, generation: int, ending: Ending) -> None:
    if await patiently(lambda: database.write(lifecycle.end, run_id, generation, ending)):
        logger.info("run=%s status=%s", run_id, ending.status)
        watch.ended(run_id)
