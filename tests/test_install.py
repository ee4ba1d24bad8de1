"""The package works away from its checkout. The installs borrow this environment's dependencies, to be quick."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from benchmarks.postgres import free_port
from benchmarks.server import SINE, environment
from truerisk.client import Client

ROOT = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments], check=True, timeout=120)


def wheel(folder):
    pip("wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def last_commit(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_an_install_migrates_serves_and_answers_a_run(source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    # A folder named in a .pth file has its own .pth files ignored, so the editable install stays out of sight.
    next(home.glob("lib/python*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip("--python", home / "bin" / "python", "install", *OFFLINE, "--ignore-installed", source(tmp_path))

    settings = environment(workers=1) | {"XDG_DATA_HOME": str(tmp_path / "data"), "PYTHONPATH": ""}
    away = {"cwd": tmp_path, "env": settings}
    where = subprocess.check_output(
        [home / "bin" / "python", "-c", "import truerisk; print(truerisk.__file__)"], **away
    )
    assert Path(os.fsdecode(where)).is_relative_to(home)
    subprocess.run([home / "bin" / "truerisk", "migrate"], check=True, timeout=120, **away)

    port = free_port()
    with (
        subprocess.Popen([home / "bin" / "truerisk", "serve", "--port", str(port)], **away) as process,
        Client(f"http://127.0.0.1:{port}", key="", retries=8) as client,
    ):
        try:
            run = client.run(
                {"analysis": "risk", "population": SINE, "estimator": {"kind": "bayes"}, "sample": {"n": 9}}
            )
            assert run.metrics["population_risk"].value == pytest.approx(0.09)
            assert b"<html" in client.download(run.links["report"])
            assert b"<html" in client.download("/docs")
        finally:
            process.terminate()
