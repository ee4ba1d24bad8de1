"""What every process does between runs: show that it is alive, take over from those that are not, and tidy up."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable

from truerisk.store import lifecycle, nodes, runs, shares
from truerisk.store.database import Database, Unavailable
from truerisk.store.lifecycle import Custody
from truerisk.store.nodes import NodeRecord
from truerisk.workers.intake import Intake
from truerisk.workers.queue import Queue

_BEATS_PER_LEASE = 5
_DELETIONS_PER_TRANSACTION = 500

logger = logging.getLogger(__name__)


class Upkeep:
    """A node is dead once its lease has lapsed. Should it come back, whatever it then writes does no harm."""

    def __init__(
        self, node: NodeRecord, lease_seconds: float, database: Database, queue: Queue, intake: Intake
    ) -> None:
        self._node = node
        self._lease = lease_seconds
        self._database = database
        self._queue = queue
        self._intake = intake
        self._last_beat = math.inf
        self._judge_from = 0.0

    async def beat(self) -> None:
        await self._database.write(nodes.beat, self._node, self._lease)
        now = time.monotonic()
        if now - self._last_beat > self._lease / 2:
            # After an outage every lease has lapsed. The others get one more before they are taken for dead.
            self._judge_from = now + self._lease
        self._last_beat = now

    async def fit_queue(self) -> None:
        """Let workers take as many jobs as the largest of them can compute, so that no core is idle."""
        if self._node.job_slots:
            alive = await self._database.read(nodes.alive)
            await asyncio.to_thread(self._queue.set_width, max(node.job_slots for node in [self._node, *alive]))

    async def forever(self) -> None:
        await asyncio.gather(self._repeat(self.beat), self._repeat(self._recover), self._repeat(self._tidy))

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await step()
            except Unavailable as error:
                logger.warning("the database is unavailable: %s", error)
            except Exception:
                logger.exception("upkeep failed, and will be tried again")
            await asyncio.sleep(self._lease / _BEATS_PER_LEASE)

    async def _recover(self) -> None:
        now = time.monotonic()
        if now < self._judge_from or now - self._last_beat > self._lease / 2:
            return
        await self.fit_queue()
        for job in await asyncio.to_thread(self._queue.retry_interrupted):
            logger.warning("run=%s job=%d was interrupted, and is queued again", job.run_id, job.number)
        outside = await self._database.read(lifecycle.outside_queue)
        alive = await self._database.read(nodes.alive) if outside else []
        for custody in outside:
            if self._is_abandoned(custody, alive):
                logger.warning("run=%s was abandoned, and is queued from the start", custody.run_id)
                await self._database.write(self._queue.add_run, custody.run_id, custody.generation)
                await asyncio.to_thread(self._queue.purge_stale, custody.run_id, custody.generation)
        self._queue.wake()

    def _is_abandoned(self, custody: Custody, alive: list[NodeRecord]) -> bool:
        if custody.owner == self._node.id:
            # Its insert committed, but the reply was lost.
            return custody.run_id not in self._intake.under_way
        if custody.owner is not None:
            return all(node.id != custody.owner for node in alive)
        # It was queued for other versions, and their last worker has gone.
        served = any(node.job_slots and node.versions == custody.versions for node in alive)
        return self._node.job_slots > 0 and not served

    async def _tidy(self) -> None:
        while await self._database.write(runs.delete_expired, _DELETIONS_PER_TRANSACTION):
            pass
        await self._database.write(shares.delete_expired)
        await self._database.write(nodes.delete_dead)
        await asyncio.to_thread(self._queue.purge_finished)
