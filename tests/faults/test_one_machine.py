"""The operator's commands, and a crash, on one machine with the embedded store."""

import signal
import socket
from contextlib import closing

import pytest
from typer.testing import CliRunner

from benchmarks.postgres import free_port
from benchmarks.server import Server
from tests.workloads import AT_ONCE, LONG, TINY, assert_problem, ended, post
from truerisk.cli import app


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/new folder/truerisk.db"


@pytest.fixture
def command(database_url):
    def command(*arguments, **variables):
        return CliRunner().invoke(app, arguments, env={"TRUERISK_DATABASE_URL": database_url} | variables)

    return command


@pytest.fixture
def start(database_url):
    servers = []

    def start(*arguments, **settings):
        servers.append(Server(*arguments, database_url=database_url, workers=1, lease_seconds=1, **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.stop(gently=False)


def test_accepted_runs_finish_after_kill_9_and_a_restart_and_keys_then_lock_the_service(start, command):
    first = start(direct_seconds=60).ready()
    with first.client() as client:
        runs = [post(client, LONG, way) for way in (AT_ONCE, {"Prefer": "wait=0.01"})]
    first.process.send_signal(signal.SIGKILL)
    second = start().ready()
    with second.client() as client:
        queued, direct = (ended(client, run) for run in runs)
        assert (queued["status"], queued["result"]) == ("succeeded", direct["result"])
        assert command("health").exit_code == command("health", "--url", second.url).exit_code == 0

        [key] = command("keys", "create", "--workspace", "default").stdout.splitlines()
        holder = {"Authorization": f"Bearer {key}"}
        assert_problem(client.get(queued["links"]["self"]), 401)
        assert client.get(queued["links"]["self"], headers=holder).json() == queued
        listed = command("keys", "list").stdout
        assert key not in listed
        assert command("keys", "revoke", listed.split()[0]).exit_code == 0
        assert "revoked" in command("keys", "list").stdout
        for headers in (holder, {}):
            assert_problem(client.post("/v1/runs", json=TINY, headers=headers), 401)
    second.process.send_signal(signal.SIGINT)
    assert second.process.wait(60) == 0
    assert command("health").exit_code == command("health", "--url", second.url).exit_code == 1


def test_serve_says_why_it_will_not_start(start):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        refusals = {"needs keys": start("--host", "0.0.0.0"), "in use": start(port=taken.getsockname()[1])}
        for words, server in refusals.items():
            assert server.process.wait(60) == 1
            assert words in server.log
            assert "Traceback" not in server.log


def test_mistakes_in_commands_and_settings_are_named_without_the_password(command):
    for result, words in [
        (command("migrate", TRUERISK_DATABASE_URL="mysql://me:hunter2@localhost/db"), "TRUERISK_DATABASE_URL"),
        (command("migrate", TRUERISK_DATABASE_URL="postgres://me:hunter2@localhost:port/db"), "TRUERISK_DATABASE_URL"),
        (
            command("migrate", TRUERISK_DATABASE_URL=f"postgres://me:hunter2@127.0.0.1:{free_port()}/db"),
            "cannot be reached",
        ),
        (command("migrate", TRUERISK_MAX_N="many"), "TRUERISK_MAX_N"),
        (command("keys", "create", "--workspace", "two words"), "workspace's name"),
        (command("keys", "revoke", "tr_nothing"), "no such key"),
    ]:
        assert (result.exit_code, words in result.stderr, "hunter2" in result.output) == (1, True, False), result.output
