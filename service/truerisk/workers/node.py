"""One `serve` or `worker` process: its store, pools and share of the queue, from start to drain."""

import asyncio
import logging
import secrets
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from truerisk.settings import Settings
from truerisk.store import nodes
from truerisk.store.database import Database, Unavailable
from truerisk.store.lifecycle import VERSIONS
from truerisk.store.nodes import NodeRecord
from truerisk.workers import forkserver, memory
from truerisk.workers.intake import Intake
from truerisk.workers.jobs import Jobs
from truerisk.workers.pools import Pools
from truerisk.workers.queue import Queue
from truerisk.workers.upkeep import Upkeep
from truerisk.workers.watch import Watch

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Node:
    settings: Settings
    database: Database
    pools: Pools
    watch: Watch
    intake: Intake
    large_uploads: asyncio.Semaphore


@asynccontextmanager
async def running(settings: Settings, *, serves: bool) -> AsyncIterator[Node]:
    """A node on a migrated database. On leaving, work under way gets `drain_seconds`, then passes to the others."""
    forkserver.start()
    memory.return_large_buffers()
    takes_jobs = settings.take_jobs or not serves
    # A new id at each start is how the others know that the previous process is gone.
    record = NodeRecord(secrets.token_hex(8), socket.gethostname(), VERSIONS, settings.workers if takes_jobs else 0)
    database = Database(settings.database_url, idle_transaction_seconds=settings.lease_seconds)
    pools, watch, queue = Pools(settings), Watch(database), Queue(database)
    intake = Intake(record.id, settings, database, queue, pools, watch)
    jobs = Jobs(settings, database, queue, pools.queued, watch)
    upkeep = Upkeep(record, settings.lease_seconds, database, queue, intake)
    chores: list[asyncio.Task[None]] = []
    try:
        await asyncio.gather(*(pool.warm() for pool in ([pools.brief, pools.lengthy] if serves else [pools.queued])))
        await upkeep.beat()
        await upkeep.fit_queue()
        chores += asyncio.create_task(watch.poll_forever()), asyncio.create_task(upkeep.forever())
        if takes_jobs:
            await asyncio.to_thread(queue.start_taking, record.id, jobs.compute_from_thread)
        memory.settle()
        logger.info("node=%s is ready, with %d compute processes", record.id, settings.workers)
        yield Node(settings, database, pools, watch, intake, asyncio.Semaphore(settings.workers))
    finally:
        await _drain(settings.drain_seconds, queue if takes_jobs else None, intake, jobs)
        await _cancel(chores)
        with suppress(Unavailable):
            await database.write(nodes.leave, record.id)
        await pools.close()
        database.close()
        logger.info("node=%s has stopped", record.id)


async def work_until_stopped(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(settings, serves=False):
        await stop.wait()


async def _drain(seconds: float, queue: Queue | None, intake: Intake, jobs: Jobs) -> None:
    waits = []
    if queue is not None:
        waits.append(asyncio.to_thread(queue.stop_taking, seconds if jobs.under_way else 0))
    direct = asyncio.gather(*intake.under_way.values(), return_exceptions=True)
    await asyncio.gather(*waits, asyncio.wait([direct], timeout=seconds))
    await _cancel([*intake.under_way.values(), *jobs.under_way])


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
