"""For operators: probes and Prometheus metrics. They need no key, and say nothing of any workspace."""

from contextlib import suppress
from typing import Literal, get_args

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, Gauge, Histogram, generate_latest
from pydantic import BaseModel, Field

from truerisk.api.problems import documented
from truerisk.store import lifecycle, nodes
from truerisk.store.database import Unavailable
from truerisk.store.runs import Status
from truerisk.store.tables import now

router = APIRouter(tags=["Operations"])

LATENCY = Histogram(
    "truerisk_request_duration_seconds",
    "Time to answer a request, waiting included.",
    ["method", "route", "status"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
)


class Health(BaseModel):
    """A probe's answer."""

    status: Literal["ok"] = Field(description="Always `ok`: trouble is a 503.")


@router.get("/healthz")
async def check_health() -> Health:
    """This process is alive."""
    return Health(status="ok")


@router.get("/readyz", responses=documented(503))
async def check_readiness(request: Request) -> Health:
    """This process can reach its database."""
    await request.state.gate.node.database.read(nodes.alive)
    return Health(status="ok")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(request: Request) -> Response:
    """This process's latencies, and the whole deployment's queue, runs and workers, in Prometheus's format."""
    deployment = CollectorRegistry()
    up = Gauge("truerisk_database_up", "Whether this process can reach the database.", registry=deployment)
    with suppress(Unavailable):
        await request.state.gate.node.database.read(_measure, deployment)
        up.set(1)
    return Response(generate_latest(REGISTRY) + generate_latest(deployment), media_type=CONTENT_TYPE_LATEST)


def _measure(connection: sa.Connection, registry: CollectorRegistry) -> None:
    counts, oldest = lifecycle.count_by_status(connection), lifecycle.oldest_queued(connection)
    slots = [node.job_slots for node in nodes.alive(connection) if node.job_slots]
    by_status = Gauge("truerisk_runs", "Stored runs.", ["status"], registry=registry)
    for status in get_args(Status):
        by_status.labels(status).set(counts.get(status, 0))
    for name, meaning, value in (
        ("queue_depth", "Runs that no worker has started.", counts.get("queued", 0)),
        ("queue_age_seconds", "How long the oldest of them has waited.", (now() - (oldest or now())).total_seconds()),
        ("live_workers", "Processes that take jobs and have a fresh heartbeat.", len(slots)),
        ("job_slots", "Jobs that they can compute at once.", sum(slots)),
    ):
        Gauge(f"truerisk_{name}", meaning, registry=registry).set(max(value, 0))
