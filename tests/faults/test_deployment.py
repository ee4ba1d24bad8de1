"""Every accepted run ends once, with the result of an undisturbed run, or fails with a reason."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg

from benchmarks.server import until
from tests.workloads import AT_ONCE, ENDLESS, LONG, SWEEP, TINY, assert_problem, busy_process, ended, post, started

BRIEFLY = {"Prefer": "wait=0.01"}


def assert_ends_undisturbed(client, run, undisturbed):
    finished = ended(client, run)
    assert (finished["status"], finished["error"]) == ("succeeded", None)
    assert finished["result"] == undisturbed
    return finished


def kill_and_leave_nothing(node):
    node.process.kill()
    node.process.wait()
    until(lambda: not node.members(), what="the node's other processes to end")


def query(deployment, sql, *parameters):
    with closing(psycopg.connect(deployment.database_url, autocommit=True)) as connection:
        return connection.execute(sql, parameters).fetchall()


def test_four_processes_migrate_an_empty_database_together(deployment, clients):
    assert query(deployment, "SELECT count(*) FROM alembic_version") == [(1,)]
    for node in deployment.replicas + deployment.workers:
        assert "Traceback" not in node.log
    assert "truerisk_live_workers 2.0" in clients[0].get("/metrics").text


def test_a_large_run_spreads_over_all_workers_and_stops_on_all_when_cancelled(deployment, clients):
    run = post(clients[0], ENDLESS, AT_ONCE)
    until(lambda: all(map(busy_process, deployment.workers)), what="both workers to be busy")
    clients[1].post(run["links"]["cancel"])
    until(lambda: not any(map(busy_process, deployment.workers)), what="both workers to stop")


def test_a_waiter_on_one_replica_sees_a_run_posted_to_another(clients, undisturbed):
    assert_ends_undisturbed(clients[1], post(clients[0], LONG, AT_ONCE), undisturbed)


def test_one_idempotency_key_sent_twenty_times_at_once_makes_one_run(clients):
    def send(number):
        headers = {"Idempotency-Key": "once", "Prefer": "wait=60" if number % 4 < 2 else "respond-async"}
        return clients[number % 2].post("/v1/runs", json=TINY | {"tags": {"sent": "twenty"}}, headers=headers)

    with ThreadPoolExecutor(20) as threads:
        answers = list(threads.map(send, range(20)))
    assert sorted(answer.status_code for answer in answers) == [200] * 19 + [201]
    [stored] = clients[0].get("/v1/runs?tag=sent:twenty").json()["items"]
    assert {answer.json()["id"] for answer in answers} == {stored["id"]}


def test_cancel_and_delete_racing_a_finish_leave_one_ending(deployment, clients):
    request = SWEEP | {"replicates": 20}
    expected = post(clients[0], request)["result"]

    def race(number):
        run = post(clients[0], request, AT_ONCE if number % 2 else BRIEFLY)
        time.sleep(0.015 * number)
        if number % 3 == 0:
            return run, clients[1].delete(run["links"]["self"]).status_code
        return run, clients[1].post(f"{run['links']['self']}/cancel").status_code

    with ThreadPoolExecutor(3) as threads:
        outcomes = list(threads.map(race, range(18)))
    until(lambda: query(deployment, "SELECT count(*) FROM dbos.workflow_status") == [(0,)], what="the queue to empty")
    for run, status in outcomes:
        answer = clients[0].get(run["links"]["self"])
        seen = 404 if answer.status_code == 404 else (answer.json()["status"], answer.json()["result"])
        assert seen == {204: 404, 200: ("cancelled", None), 409: ("succeeded", expected)}[status]
    assert query(deployment, "SELECT count(*) FROM run_parts") == [(0,)]


def test_killing_busy_compute_processes_changes_nothing(deployment, clients, undisturbed):
    run = post(clients[0], LONG, BRIEFLY)
    os.kill(until(lambda: busy_process(deployment.replicas[0])), signal.SIGKILL)
    worker = deployment.busy_worker()
    os.kill(worker.compute_processes()[0].pid, signal.SIGKILL)
    assert_ends_undisturbed(clients[0], run, undisturbed)
    assert f"run={run['id']} goes to the queue" in deployment.replicas[0].log


def test_killing_idle_compute_processes_changes_nothing(deployment, clients):
    expected = post(clients[0], TINY)["result"]
    for node in deployment.replicas + deployment.workers:
        for member in node.compute_processes():
            os.kill(member.pid, signal.SIGKILL)
    assert post(clients[0], TINY)["result"] == expected
    assert ended(clients[1], post(clients[1], TINY, AT_ONCE))["result"] == expected


def test_a_run_that_always_kills_its_process_fails_with_a_reason(deployment, clients):
    run = post(clients[0], ENDLESS, AT_ONCE)

    def kill_until_it_ends():
        for worker in deployment.workers:
            for member in worker.compute_processes():
                with suppress(ProcessLookupError):
                    os.kill(member.pid, signal.SIGKILL)
        return clients[0].get(run["links"]["self"]).json()["finished_at"]

    until(kill_until_it_ends)
    failed = ended(clients[0], run)
    assert failed["status"] == "failed"
    assert "died 5 times" in failed["error"]["detail"]
    assert ended(clients[0], post(clients[0], TINY, AT_ONCE))["status"] == "succeeded"


def test_a_worker_frozen_and_thawed_after_its_job_moved_on_changes_nothing(deployment, clients, undisturbed):
    run = post(clients[0], LONG, AT_ONCE)
    frozen = deployment.busy_worker()
    frozen.signal_all(signal.SIGSTOP)
    try:
        finished = assert_ends_undisturbed(clients[0], run, undisturbed)
    finally:
        frozen.signal_all(signal.SIGCONT)
    endless = post(clients[0], ENDLESS, AT_ONCE)
    until(lambda: "truerisk_live_workers 2.0" in clients[0].get("/metrics").text and busy_process(frozen))
    clients[0].delete(endless["links"]["self"])
    assert ended(clients[0], run) == finished


def test_while_postgres_is_stopped_the_answer_is_503_and_nothing_needs_a_restart(deployment, clients, undisturbed):
    runs = [started(clients[0], post(clients[0], LONG, way)) for way in (AT_ONCE, BRIEFLY)]
    deployment.postgres.stop()
    try:
        for answer in (clients[0].post("/v1/runs", json=TINY), clients[1].get("/v1/runs"), clients[1].get("/readyz")):
            assert_problem(answer, 503)
            assert answer.headers["Retry-After"]
        assert clients[0].get("/healthz").status_code == 200
        assert "truerisk_database_up 0.0" in clients[0].get("/metrics").text
        # Long enough for every lease to lapse.
        time.sleep(2.5)
    finally:
        deployment.postgres.start()
    for run in runs:
        assert_ends_undisturbed(clients[1], run, undisturbed)
    assert all(node.process.poll() is None for node in deployment.replicas + deployment.workers)


def test_a_run_queued_by_another_version_starts_afresh_once_its_workers_are_gone(deployment, clients, undisturbed):
    run = post(clients[0], LONG, AT_ONCE)
    # What an upgrade leaves behind: parts and jobs that today's workers must not touch.
    stranded = "UPDATE runs SET versions = '{}', generation = 7 WHERE id = %s AND finished_at IS NULL RETURNING id"
    assert query(deployment, stranded, run["id"])
    query(deployment, "INSERT INTO run_parts VALUES (%s, 999, 'default', 'old') RETURNING job", run["id"])
    assert assert_ends_undisturbed(clients[0], run, undisturbed)["versions"] == run["versions"]


def test_killing_a_replica_and_a_worker_loses_no_run_and_leaves_no_process(deployment, clients, undisturbed):
    queued = post(clients[0], LONG, AT_ONCE)
    worker = deployment.busy_worker()
    direct = post(clients[0], LONG, BRIEFLY)
    assert direct["status"] == "running"
    worker.process.kill()
    for node in (deployment.replicas[0], worker):
        kill_and_leave_nothing(node)
    for run in (queued, direct):
        assert_ends_undisturbed(clients[1], run, undisturbed)


def test_sigterm_drains(deployment, clients, undisturbed):
    # Nodes outlive a test, so their logs may tell of the faults of earlier ones.
    earlier = {node: node.log for node in deployment.replicas + deployment.workers}
    queued = post(clients[0], LONG, AT_ONCE)
    worker, replica = deployment.busy_worker(), deployment.replicas[0]
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(post, clients[0], LONG)
        until(lambda: len(clients[1].get("/v1/runs?status=running&limit=2").json()["items"]) == 2 or waiting.done())
        for node in (replica, worker):
            node.process.terminate()
        direct = waiting.result()
    for node in (replica, worker):
        assert node.process.wait(60) == 0
        until(lambda: not node.members())  # noqa: B023
        assert "Traceback" not in node.log.removeprefix(earlier[node])
    for run in (queued, direct):
        assert_ends_undisturbed(clients[1], run, undisturbed)
    for node in deployment.replicas + deployment.workers:
        assert f"run={queued['id']} job" not in node.log
        assert f"run={direct['id']} was abandoned" not in node.log
