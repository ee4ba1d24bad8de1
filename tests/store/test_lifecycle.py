import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa

from truerisk.store import keys, lifecycle, nodes, runs, search, shares, tables
from truerisk.store.lifecycle import Ending, Plan, Ticket
from truerisk.store.nodes import NodeRecord

PLAN = Plan("risk", "knn", None, {"week": "1"}, None, frozenset(), 4, 1.0, '{"z":1,"a":2}')
SUCCESS = Ending("succeeded", result='{"z":1e-320,"a":2}', evidence="{}", metrics="{}")


@pytest.fixture
def workspace():
    return secrets.token_hex(4)


@pytest.fixture
def call(database):
    def call(query, *arguments):
        with database.writing() as connection:
            return query(connection, *arguments)

    return call


def ticket(workspace):
    return Ticket(tables.new_id(tables.now()), workspace, tables.now())


def rows(connection, table, run_id):
    return connection.scalar(sa.select(sa.func.count()).where(table.c.run_id == run_id))


def test_of_racing_endings_exactly_one_holds(call, workspace):
    run = call(lifecycle.add_unfinished, ticket(workspace), PLAN, None, 1)
    endings = [SUCCESS, Ending("failed", "why"), Ending("cancelled")] * 3
    with ThreadPoolExecutor(len(endings)) as threads:
        held = list(threads.map(lambda ending: call(lifecycle.end, run.id, 0, ending), endings))
    assert sum(held) == 1
    assert call(runs.get, workspace, run.id).status == endings[held.index(True)].status
    assert call(lifecycle.next_generation, run.id, 0) is call(lifecycle.start, run.id, 0) is None


def test_json_is_stored_byte_for_byte(call, workspace):
    run = call(lifecycle.add_finished, ticket(workspace), PLAN, SUCCESS)
    assert call(runs.get, workspace, run.id) == run
    assert (run.request, run.result) == (PLAN.request, SUCCESS.result)


def test_work_from_an_earlier_generation_is_ignored(call, workspace):
    run = call(lifecycle.add_unfinished, ticket(workspace), PLAN, None, 1)
    old = call(lifecycle.next_generation, run.id, 0)
    assert [call(lifecycle.add_part, old, 0, b"old") for _ in range(2)] == [True, False]
    new = call(lifecycle.next_generation, run.id, old.generation)
    assert not call(lifecycle.add_part, old, 1, b"old")
    assert not call(lifecycle.end, run.id, old.generation, SUCCESS)
    for job in (1, 0):
        call(lifecycle.add_part, new, job, b"new %d" % job)
    assert (call(lifecycle.parts, new), call(lifecycle.parts, old)) == ([b"new 0", b"new 1"], [])
    assert call(lifecycle.end, run.id, new.generation, SUCCESS)
    assert call(rows, tables.run_parts, run.id) == 0


def test_the_quota_holds_under_a_burst(call, workspace):
    def admitted(_):
        try:
            return bool(call(lifecycle.add_unfinished, ticket(workspace), PLAN, None, 3))
        except lifecycle.TooManyRuns:
            return False

    with ThreadPoolExecutor(10) as threads:
        assert sum(threads.map(admitted, range(10))) == call(search.count, workspace, search.RunFilter()) == 3


def test_the_sweep_removes_expired_runs_with_all_that_is_theirs(call, workspace):
    kept = call(lifecycle.add_finished, ticket(workspace), replace(PLAN, expires_in=1e30), SUCCESS)
    gone = call(lifecycle.add_finished, ticket(workspace), replace(PLAN, expires_in=0), SUCCESS)
    _, token = call(shares.add, workspace, gone.id, ["fit"], None)
    assert call(runs.delete_expired, 100) == 1
    assert (call(rows, tables.run_tags, gone.id), call(shares.opened_by, token)) == (0, None)
    assert call(runs.get, workspace, kept.id) == kept


def test_a_key_is_stored_only_as_a_digest_and_revoking_it_does_not_open_the_service(call):
    key = call(keys.create_first)
    assert call(keys.workspace_of, key) == "default"
    assert key[-20:] not in str(call(lambda connection: connection.execute(tables.api_keys.select()).all()))
    assert call(keys.revoke, call(keys.records)[0].id)
    assert call(keys.workspace_of, key) is call(keys.create_first) is None
    assert call(keys.ever_created)


def test_a_node_is_alive_until_its_lease_lapses(call):
    node = NodeRecord("a", "host", "{}", 2)
    call(nodes.beat, node, -1)
    assert call(nodes.alive) == []
    call(nodes.beat, node, 60)
    call(nodes.delete_dead)
    assert call(nodes.alive) == [node]
