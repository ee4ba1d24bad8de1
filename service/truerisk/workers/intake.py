"""Accepting a run. A small one whose caller is waiting is computed here at once; the rest are queued."""

import asyncio
import logging
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from truerisk.core.errors import Failure, Refusal
from truerisk.settings import Settings
from truerisk.store import lifecycle
from truerisk.store.database import Database, Unavailable
from truerisk.store.datasets import NoSuchDataset
from truerisk.store.lifecycle import Ending, Plan, Ticket
from truerisk.store.runs import StoredRun
from truerisk.workers import tasks
from truerisk.workers.endings import failed, patiently, record
from truerisk.workers.pool import Overran, ProcessDied
from truerisk.workers.pools import BRIEF_SECONDS, Pools
from truerisk.workers.queue import Queue
from truerisk.workers.tasks import Work
from truerisk.workers.watch import Watch

# Below this estimate, spreading a run over processes costs more than it saves.
_WORTH_SPREADING_SECONDS = 0.01
# A brief run has no more blocks than this.
_MOST_BRIEF_PARTS = 4
# A run that ends this soon is written once, finished. Until its answer is sent, nobody has been promised anything.
_BEFORE_STORING_SECONDS = 0.5
# Parts of about this length let other callers in between, and show progress.
_PART_SECONDS = 0.2

logger = logging.getLogger(__name__)


@dataclass
class Intake:
    """The runs that this process accepts, and those of them that it is computing."""

    node_id: str
    settings: Settings
    database: Database
    queue: Queue
    pools: Pools
    watch: Watch

    def __post_init__(self) -> None:
        self.under_way: dict[str, asyncio.Task[Any]] = {}
        # Estimated milliseconds of direct work, by workspace.
        self._backlog: Counter[str] = Counter()

    async def submit(self, ticket: Ticket, body: object, wait_seconds: float) -> StoredRun:
        """Store a run and see that it gets computed. Raises `Refusal`, `NoSuchDataset`, `KeyTaken` or `TooManyRuns`."""
        direct_seconds = min(self.settings.direct_seconds, self.settings.max_run_seconds) if wait_seconds else 0
        try:
            plan, ending = await self._plan_briefly(ticket, body, direct_seconds)
        except (Refusal, NoSuchDataset, Unavailable):
            raise
        except Exception as error:
            # Either checking the request is slow, or its estimate was far too low.
            logger.info("run=%s is not brief: %r", ticket.run_id, error)
            plan, _ = await self.pools.call(ticket.workspace, tasks.plan, ticket.run_id, ticket.workspace, body, 0)
            ending, direct_seconds = None, 0
        if ending is not None:
            return await self.database.write(lifecycle.add_finished, ticket, plan, ending)
        if plan.seconds + self._backlog[ticket.workspace] / 1000 / self.settings.workers < direct_seconds:
            return await self._begin_directly(ticket, plan, wait_seconds)
        run = await self.database.write(self._add_queued, ticket, plan)
        self.queue.wake()
        return run

    async def _plan_briefly(self, ticket: Ticket, body: object, direct_seconds: float) -> tuple[Plan, Ending | None]:
        """Check a request in one process, or one with replicates in several, which go straight on to their parts."""
        pool, run_id, workspace, seconds = self.pools.brief, ticket.run_id, ticket.workspace, self._patience(0)
        replicated = isinstance(body, dict) and body.get("analysis") == "bias_variance"
        count = max(1, min(pool.idle, _MOST_BRIEF_PARTS)) if replicated and direct_seconds else 1
        below = min(direct_seconds, _WORTH_SPREADING_SECONDS if pool.idle > count == 1 else BRIEF_SECONDS)
        check = partial(tasks.plan, run_id, workspace, body, below, parts=count)
        # Whoever holds the last idle process asks for no other, so holders cannot all wait for each other.
        async with pool.holding(workspace) as first:
            calls = (pool.run(workspace, seconds, check, part) for part in range(1, count))
            others = asyncio.gather(*calls, return_exceptions=True)
            plan, own = await first.run(seconds, check, 0)
            if not isinstance(own, bytes):
                return plan, own
            parts = [own]
            for answer in await others:
                if isinstance(answer, BaseException):
                    raise answer
                if not isinstance(answer[1], bytes):
                    return answer[0], answer[1]
                parts.append(answer[1])
            try:
                return plan, await first.run(seconds, tasks.combine, Work(run_id, workspace, plan.request), parts)
            except Failure as failure:
                return plan, failed(run_id, failure)

    def _patience(self, estimate: float) -> float:
        """How long a task may take on the direct way before its run is left to the queue."""
        return min(3 + 20 * estimate, self.settings.max_run_seconds)

    def _add_queued(self, connection: sa.Connection, ticket: Ticket, plan: Plan) -> StoredRun:
        run = lifecycle.add_unfinished(connection, ticket, plan, None, self.settings.max_unfinished_runs)
        self.queue.add_run(connection, run.id, 0)
        return run

    async def _begin_directly(self, ticket: Ticket, plan: Plan, wait_seconds: float) -> StoredRun:
        milliseconds = Counter({ticket.workspace: round(1000 * plan.seconds)})
        self._backlog += milliseconds
        computing = asyncio.create_task(self._compute(Work(ticket.run_id, ticket.workspace, plan.request), plan))
        computing.add_done_callback(lambda _: self._backlog.subtract(milliseconds))
        self.under_way[ticket.run_id] = computing
        try:
            if plan.seconds < _BEFORE_STORING_SECONDS:
                await asyncio.wait([computing], timeout=min(wait_seconds, _BEFORE_STORING_SECONDS))
                if computing.done() and (ending := computing.result()):
                    return await self.database.write(lifecycle.add_finished, ticket, plan, ending)
            quota = self.settings.max_unfinished_runs
            run = await self.database.write(lifecycle.add_unfinished, ticket, plan, self.node_id, quota)
        except BaseException:
            computing.cancel()
            raise
        finally:
            del self.under_way[ticket.run_id]
        finishing = asyncio.create_task(self.watch.while_unfinished(run.id, self._finish(run.id, computing)))
        finishing.add_done_callback(lambda _: self.under_way.pop(run.id))
        self.under_way[run.id] = finishing
        return run

    async def _finish(self, run_id: str, computing: asyncio.Task[Ending | None]) -> None:
        if ending := await computing:
            await record(self.database, self.watch, run_id, 0, ending)
        else:
            await patiently(lambda: self.database.write(self.queue.add_run, run_id, 0))
            self.queue.wake()

    async def _compute(self, work: Work, plan: Plan) -> Ending | None:
        """The run's ending, or None if the queue has to take over."""
        try:
            async with asyncio.timeout(self.settings.max_run_seconds / min(plan.blocks, self.settings.workers)):
                return await self._spread(work, plan)
        except (Overran, TimeoutError, ProcessDied, Unavailable) as error:
            logger.warning("run=%s goes to the queue: %r", work.run_id, error)
            return None
        except Exception as error:
            return failed(work.run_id, error)

    async def _spread(self, work: Work, plan: Plan) -> Ending:
        pool = self.pools.suited_to(plan.seconds)
        rounds = int(plan.seconds / _PART_SECONDS / pool.size)
        count = min(plan.blocks, pool.size * rounds if rounds else min(pool.idle, int(plan.seconds / 0.005)))
        if count <= 1:
            return await pool.run(work.workspace, self._patience(plan.seconds), tasks.compute_whole, work)
        seconds = self._patience(plan.seconds / count)
        parts = [b""] * count
        numbers = iter(range(count))

        async def lane() -> None:
            for number in numbers:
                parts[number], spent = await pool.run(work.workspace, seconds, tasks.compute_part, work, number, count)
                if rounds > 1:
                    blocks = len(tasks.blocks_of(number, count, plan.blocks))
                    await self.database.write(lifecycle.advance, work.run_id, 0, blocks, spent)

        lanes = [asyncio.create_task(lane()) for _ in range(min(count, pool.size))]
        try:
            await asyncio.gather(*lanes)
        finally:
            for task in lanes:
                task.cancel()
        return await pool.run(work.workspace, seconds, tasks.combine, work, parts)
