"""Real `truerisk` processes on loopback, for benchmarks and tests."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import httpx

from truerisk.store import keys
from truerisk.store.database import Database

T = TypeVar("T")

SINE = {
    "kind": "regression",
    "features": [{"name": "x", "distribution": "uniform"}],
    "mean": "sin(2*pi*x)",
    "noise": {"sd": 0.3},
}
KNN_SWEEP = {
    "analysis": "bias_variance",
    "population": SINE,
    "estimator": {"kind": "knn"},
    "sample": {"n": 200},
    "sweep": {"parameter": "k", "values": list(range(1, 101))},
}


def until(condition: Callable[[], T], seconds: float = 60, what: str = "the condition") -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} seconds for {what}")
        time.sleep(0.02)
    return value


def environment(**settings: object) -> dict[str, str]:
    """This process's environment, with only the given truerisk settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TRUERISK_")}
    return inherited | {f"TRUERISK_{name.upper()}": str(value) for name, value in settings.items()}


@dataclass(frozen=True)
class Member:
    """A process of a node, as Linux describes it."""

    pid: int
    parent: int
    niceness: int
    processor_seconds: float
    resident_mb: float


class Node:
    """A `truerisk` command in a process group of its own. Keyword arguments are settings."""

    def __init__(self, *arguments: str, database_url: str, **settings: object) -> None:
        self.database_url = database_url
        self._folder = tempfile.TemporaryDirectory(prefix="truerisk-node-")
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "truerisk", *arguments],
                # A killed process cannot remove its temporary files, so they go where `stop` will.
                env=environment(database_url=database_url, **settings) | {"TMPDIR": self._folder.name},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def log(self) -> str:
        return self._log.read_text()

    def logged(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            if ended and not match:
                raise RuntimeError(f"the process ended without logging {pattern!r}:\n{self.log}")
            return match

        return until(found, 120, f"{pattern!r} in the log")  # type: ignore[return-value]

    def ready(self) -> Self:
        self.logged("is ready")
        return self

    def members(self) -> list[Member]:
        """The live processes that this one started, and itself."""
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                stat = path.read_text().rpartition(")")[2].split()
                if int(stat[3]) == self.process.pid and stat[0] != "Z":
                    seconds = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
                    megabytes = int(stat[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20
                    found.append(Member(int(path.parent.name), int(stat[1]), int(stat[16]), seconds, megabytes))
        return found

    def compute_processes(self) -> list[Member]:
        """The children of the fork server."""
        members = self.members()
        children = {member.pid for member in members if member.parent == self.process.pid}
        return [member for member in members if member.parent in children]

    def signal_all(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self, gently: bool = True) -> None:
        if gently:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
        self.process.kill()
        self.process.wait()
        # The rest end by themselves, and the last of them releases the node's semaphores.
        self.signal_all(signal.SIGCONT)
        with suppress(TimeoutError):
            until(lambda: not self.members(), 5)
        self.signal_all(signal.SIGKILL)
        self._folder.cleanup()


class Server(Node):
    """`truerisk serve`, by default on a free port."""

    def __init__(self, *arguments: str, port: int = 0, database_url: str, **settings: object) -> None:
        super().__init__("serve", "--port", str(port), *arguments, database_url=database_url, **settings)
        self.url = ""

    def ready(self) -> Self:
        self.url = self.logged(r"serving at (\S+)")[1]
        return self

    def key(self, workspace: str) -> str:
        with closing(Database(self.database_url)) as database, database.writing() as connection:
            return keys.create(connection, workspace)

    def client(self, workspace: str | None = None) -> httpx.Client:
        """A client; with a workspace, it holds a new key."""
        headers = {"Authorization": f"Bearer {self.key(workspace)}"} if workspace else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)


@contextmanager
def running(database_url: str | None = None, **settings: object) -> Iterator[Server]:
    """A warm server, on a new SQLite file unless a database is given. Keyword arguments are settings."""
    with tempfile.TemporaryDirectory(prefix="truerisk-") as folder:
        url = database_url or f"sqlite:///{folder}/truerisk.db"
        server = Server(database_url=url, **settings)
        try:
            with server.ready().client() as client:
                for replicates in (2, 200, 2_000):
                    request = {"analysis": "bias_variance", "population": SINE, "estimator": {"kind": "knn", "k": 5}}
                    answer = client.post("/v1/runs", json=request | {"sample": {"n": 50}, "replicates": replicates})
                    if answer.is_success:
                        client.delete(answer.headers["Location"])
            yield server
        finally:
            server.stop()
