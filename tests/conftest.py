import os
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass

import pytest
import redis
import standin
import torch
from helpers import wait_for

from ngu.cli.main import main

torch.set_num_threads(1)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every system program, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def gpu():
    """The stand-in device, which `device=cuda` and `device=auto` then choose."""
    with standin.plugged_in() as counters:
        yield counters


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def ngu(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ngu", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Result(exit_.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def redis_url(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", "s3cret", "--save", ""]
    url = f"redis://:s3cret@127.0.0.1:{port}"

    def answers():
        try:
            return redis.Redis.from_url(url).ping()
        except redis.ConnectionError:
            return False

    with subprocess.Popen(["redis-server", *options], cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(answers, "redis-server")
            yield url
        finally:
            server.kill()
