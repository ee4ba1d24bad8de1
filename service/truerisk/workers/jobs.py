"""Computing queued jobs. A job may run twice, or after its run has ended; what it writes then is ignored."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from truerisk.core.errors import Failure
from truerisk.settings import Settings
from truerisk.store import lifecycle
from truerisk.store.database import Database
from truerisk.store.lifecycle import Ending, Unfinished
from truerisk.workers import tasks
from truerisk.workers.endings import failed, patiently, record
from truerisk.workers.pool import Overran, Pool, ProcessDied
from truerisk.workers.queue import Job, Queue
from truerisk.workers.tasks import Work
from truerisk.workers.watch import Watch

T = TypeVar("T")

MAX_ATTEMPTS = 5

logger = logging.getLogger(__name__)


class Jobs:
    """The jobs that this process has taken from the queue."""

    def __init__(self, settings: Settings, database: Database, queue: Queue, pool: Pool, watch: Watch) -> None:
        self._settings = settings
        self._database = database
        self._queue = queue
        self._pool = pool
        self._watch = watch
        self._loop = asyncio.get_running_loop()
        self.under_way: set[asyncio.Task[None]] = set()

    def compute_from_thread(self, job: Job) -> None:
        asyncio.run_coroutine_threadsafe(self._take(job), self._loop).result()

    async def _take(self, job: Job) -> None:
        task = asyncio.create_task(self._watch.while_unfinished(job.run_id, self._see_through(job)))
        self.under_way.add(task)
        try:
            await task
        finally:
            self.under_way.remove(task)
            # DBOS frees the job's place only once it has written down that the job is done.
            for delay in (0.005, 0.02):
                self._loop.call_later(delay, self._queue.wake)

    async def _see_through(self, job: Job) -> None:
        cause = "its worker was lost"
        for attempt in range(job.attempt, MAX_ATTEMPTS + 1):
            try:
                ending = await patiently(lambda: self._compute(job))
                break
            except ProcessDied as death:
                cause = str(death)
                logger.warning("run=%s job=%d attempt=%d lost its process: %s", job.run_id, job.number, attempt, cause)
            except Exception as error:
                ending = failed(job.run_id, error)
                break
        else:
            ending = Ending(
                "failed",
                f"The process computing this run died {MAX_ATTEMPTS} times ({cause}). The usual cause is a lack of "
                "memory: use fewer rows or features, or a shorter sweep.",
            )
        if ending is not None:
            await record(self._database, self._watch, job.run_id, job.generation, ending)

    async def _compute(self, job: Job) -> Ending | None:
        """Do the job and, if it was the last of its run, combine the parts."""
        started = await self._database.write(lifecycle.start, job.run_id, job.generation)
        if started is None:
            return None
        run, request = started
        work = Work(run.id, run.workspace, request)
        if job.count == 1:
            return await self._in_time(run, tasks.compute_whole, work)
        done = await self._database.read(lifecycle.jobs_done, run)
        if job.number not in done:
            content, seconds = await self._in_time(run, tasks.compute_part, work, job.number, job.count)
            done = await patiently(lambda: self._database.write(self._save, run, job, content, seconds))
            run = replace(run, spent_seconds=run.spent_seconds + seconds)
        if len(done) < job.count:
            return None
        parts = await self._database.read(lifecycle.parts, run)
        return await self._in_time(run, tasks.combine, work, parts) if len(parts) == job.count else None

    def _save(self, connection: sa.Connection, run: Unfinished, job: Job, content: bytes, seconds: float) -> set[int]:
        if lifecycle.add_part(connection, run, job.number, content):
            blocks = len(tasks.blocks_of(job.number, job.count, run.blocks))
            lifecycle.advance(connection, run.id, run.generation, blocks, seconds)
            if successor := job.successor():
                self._queue.add(connection, successor)
        return lifecycle.jobs_done(connection, run)

    async def _in_time(self, run: Unfinished, function: Callable[..., T], *args: object) -> T:
        limit = self._settings.max_run_seconds
        try:
            if run.spent_seconds >= limit:
                raise Overran
            return await self._pool.run(run.workspace, limit - run.spent_seconds, function, *args)
        except Overran:
            raise Failure(
                f"The run was stopped at the limit of {limit:,g} seconds of computing (max_run_seconds). "
                "Use fewer replicates or rows, or a shorter sweep."
            ) from None
