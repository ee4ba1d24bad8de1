"""docker-compose.yml is valid, and its commands and settings work as processes. No image is built."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from benchmarks.postgres import free_port
from benchmarks.server import SINE, Node, environment
from truerisk.client import Client, Problem
from truerisk.settings import Settings

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """The services as Compose itself resolves them, with no variable set."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            folder = tmp_path_factory.mktemp("compose")
            shutil.copy(ROOT / "docker-compose.yml", folder)
            settings = environment() | {"POSTGRES_PASSWORD": ""}
            return yaml.safe_load(subprocess.check_output([*command, "config"], cwd=folder, env=settings))["services"]
    return pytest.skip("Docker Compose is not installed")


def test_only_the_api_is_published_and_on_loopback(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    (port,) = services["api"]["ports"]
    assert (port["host_ip"] if isinstance(port, dict) else port.split(":")[0]) == "127.0.0.1"
    assert not any(
        "container_name" in service or "volumes" in service for service in map(services.get, ["api", "worker"])
    )
    assert services["db"]["volumes"]


def test_the_database_url_leads_to_the_database(services):
    given = services["db"]["environment"]
    for name in ("api", "worker"):
        url = urlsplit(services[name]["environment"]["TRUERISK_DATABASE_URL"])
        assert (url.username, url.password) == (given["POSTGRES_USER"], given["POSTGRES_PASSWORD"])
        assert (url.hostname, url.path) == ("db", f"/{given['POSTGRES_DB']}")
        assert set(services[name]["networks"]) & set(services["db"]["networks"])
        assert (
            int(services[name]["stop_grace_period"].removesuffix("s")) > Settings.model_fields["drain_seconds"].default
        )


def test_the_image_is_not_root_and_defaults_to_the_api(services):
    assert int(re.search(r"^USER (\d+)$", DOCKERFILE, re.MULTILINE)[1]) > 0
    check, command = map(json.loads, re.findall(r"\bCMD (\[.*\])", DOCKERFILE))
    assert command == services["api"]["command"]
    assert check == services["api"]["healthcheck"]["test"][1:]


def test_the_build_context_is_enough_to_build_the_package(tmp_path):
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=tmp_path, check=True)
    assert (tmp_path / "constraints.txt").exists()


def test_the_commands_start_a_keyed_service_whose_worker_computes(services, postgres):
    database_url, port = postgres.create_database(), str(free_port())

    def on_loopback(command):
        assert command[0] == "truerisk"
        return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", port) for word in command[1:]]

    def settings(name):
        given = {key.removeprefix("TRUERISK_").lower(): value for key, value in services[name]["environment"].items()}
        assert given.keys() <= Settings.model_fields.keys()
        return given | {"database_url": database_url}

    def is_healthy(name):
        check = on_loopback(services[name]["healthcheck"]["test"][1:])
        return not subprocess.run(
            [sys.executable, "-m", "truerisk", *check], env=environment(**settings(name))
        ).returncode

    with ExitStack() as stack:
        # The API is kept from the queue, so that only the worker can finish the run.
        api = Node(*on_loopback(services["api"]["command"]), **settings("api"), take_jobs=False)
        stack.callback(api.stop)
        worker = Node(*on_loopback(services["worker"]["command"]), **settings("worker"))
        stack.callback(worker.stop)
        key = api.logged(r"not shown again:\n(\S+)")[1]
        url = api.logged(r"serving at (\S+)")[1]
        worker.ready()
        assert is_healthy("api") and is_healthy("worker")

        request = {"analysis": "bias_variance", "population": SINE, "estimator": {"kind": "bayes"}, "sample": {"n": 9}}
        with Client(url, key="") as stranger, pytest.raises(Problem) as refused:
            stranger.run(request)
        assert refused.value.status == 401
        with Client(url, key) as client:
            run = client.wait(client.submit(request), timeout=120)
        assert run.metrics["population_risk"].value == pytest.approx(0.09)
        assert api.log.count(key) == 1
