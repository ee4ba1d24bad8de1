"""The durable queue, on DBOS. It lives in our own database, so a run and its jobs commit together."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient

from truerisk.store import lifecycle, nodes
from truerisk.store.database import Database, reporting_outage
from truerisk.store.lifecycle import VERSIONS, Unfinished
from truerisk.store.tables import digest

_APPLICATION = "truerisk"
_QUEUE = "jobs"
_WORKFLOW = "job"
# A worker takes only the jobs of its own versions, so no result mixes blocks from two.
_VERSION = digest(VERSIONS)[:16]
_POLL_SECONDS = 0.1
_LONGEST_YIELD_SECONDS = 30
# Priorities are 32-bit, so deadlines count from here instead of 1970.
_PRIORITY_EPOCH = 1_700_000_000


@dataclass(frozen=True)
class Job:
    """Part `number` of a run's `count`.

    A run has at most `lanes` jobs in the queue, each of which adds its successor as it finishes. So large
    runs take turns, and a cancelled one leaves little behind.
    """

    run_id: str
    workspace: str
    generation: int
    number: int
    count: int
    lanes: int
    # For this long, the job lets those of smaller runs pass. After that nothing overtakes it.
    yields_seconds: int
    attempt: int = 1

    def successor(self) -> "Job | None":
        number = self.number + self.lanes
        return replace(self, number=number, attempt=1) if number < self.count else None


def job_count(run: Unfinished) -> int:
    """About a second of work for each job, but a run of a few seconds is still cut up enough to spread."""
    seconds = run.estimated_seconds
    return max(1, min(run.blocks, max(math.ceil(seconds), min(20, int(seconds / 0.2)))))


class Queue:
    """Any process can add jobs; those that call `start_taking` compute them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            application_name=_APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )
        self._taking = False
        self._width = 0

    def add_run(self, connection: sa.Connection, run_id: str, generation: int) -> None:
        """Queue a run from the start, unless it has ended or has moved on from `generation`."""
        if run := lifecycle.next_generation(connection, run_id, generation):
            count = job_count(run)
            lanes = max(8, 2 * sum(node.job_slots for node in nodes.alive(connection)))
            yields = round(min(run.estimated_seconds, _LONGEST_YIELD_SECONDS))
            for number in range(min(count, lanes)):
                self.add(connection, Job(run.id, run.workspace, run.generation, number, count, lanes, yields))

    def add(self, connection: sa.Connection, job: Job) -> None:
        """Queue a job. Adding the same attempt twice does nothing."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_id": f"{job.run_id}.{job.generation}.{job.number}.{job.attempt}",
                "workflow_name": _WORKFLOW,
                "queue_name": _QUEUE,
                "app_version": _VERSION,
                "queue_partition_key": job.workspace,
                "priority": max(1, int(time.time()) - _PRIORITY_EPOCH + job.yields_seconds),
            },
            asdict(job),
        )

    def start_taking(self, node_id: str, compute: Callable[[Job], None]) -> None:
        """Call `compute` in a thread for each job that this process takes. `set_width` must have been called."""

        def workflow(job: dict[str, Any]) -> None:
            compute(Job(**job))

        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": self._database.url,
                "system_database_engine": self._database.engine,
                "executor_id": node_id,
                "application_version": _VERSION,
                "run_migrations": False,
                "use_listen_notify": False,
                # We send no notifications, so this poll makes no query. But DBOS waits it out before it stops.
                "notification_listener_polling_interval_sec": 0.025,
                "log_level": "WARNING",
            }
        )
        DBOS.workflow(name=_WORKFLOW)(workflow)
        with reporting_outage():
            DBOS.launch()
        self._taking = True

    def set_width(self, width: int) -> None:
        """Let each worker take so many jobs at once. DBOS keeps one such number for all of them."""
        if width != self._width:
            # A limit on partitions is what makes DBOS visit them, our workspaces, in turn.
            with reporting_outage():
                self._client.register_queue(
                    _QUEUE,
                    worker_concurrency=width,
                    partition_worker_concurrency=width,
                    polling_interval_sec=_POLL_SECONDS,
                )
            self._width = width

    def wake(self) -> None:
        """Look for jobs now, instead of at the next poll."""
        if self._taking:
            DBOS.wake_queue(_QUEUE)

    def stop_taking(self, patience_seconds: float) -> None:
        """Take no more jobs, and wait so long for those under way."""
        self._taking = False
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=math.ceil(patience_seconds))

    def retry_interrupted(self) -> list[Job]:
        """Queue again the jobs that broke off, and those that dead workers had taken. DBOS does neither."""
        with reporting_outage():
            begun = self._client.list_workflows(status=["PENDING", "ERROR"], app_version=_VERSION, load_output=False)
        if not begun:
            return []
        # Read second, so a worker that took its job a moment ago is among them.
        with self._database.reading() as connection:
            alive = {node.id for node in nodes.alive(connection)}
        lost = [workflow for workflow in begun if workflow.status == "ERROR" or workflow.executor_id not in alive]
        jobs = [Job(**workflow.input["args"][0]) for workflow in lost if workflow.input]
        for job in jobs:
            with self._database.writing() as connection:
                self.add(connection, replace(job, attempt=job.attempt + 1))
        self._forget([workflow.workflow_id for workflow in lost])
        return jobs

    def purge_finished(self) -> None:
        self._forget(self._ids(status="SUCCESS", limit=5_000))

    def purge_stale(self, run_id: str, generation: int) -> None:
        """Forget the jobs of a run's past generation, which no worker of today's versions would take."""
        self._forget(self._ids(workflow_id_prefix=f"{run_id}.{generation}."))

    def _ids(self, **conditions: Any) -> list[str]:
        with reporting_outage():
            found = self._client.list_workflows(load_input=False, load_output=False, **conditions)
        return [workflow.workflow_id for workflow in found]

    def _forget(self, workflow_ids: Collection[str]) -> None:
        if workflow_ids:
            with reporting_outage():
                self._client.delete_workflows(list(workflow_ids))
