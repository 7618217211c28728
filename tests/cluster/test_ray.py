"""Whole runs on a real Ray. A start takes long, so each test follows one through several checks."""

import ipaddress
import json
import re
import shutil
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
import redis
from commands import NGU, Training
from helpers import TINY, sets, wait_for

ENDLESS = ["toys:Recall-v0", "--actors", 1, *sets(*TINY, "evaluator.share=0")]


def dashboard_actors(status, token):
    request = urllib.request.Request(
        f"{status['dashboard_url']}/api/v0/actors", headers={"Authorization": f"Bearer {token}"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
        return {actor["name"] for actor in json.load(reply)["data"]["result"]["result"]}


@pytest.mark.cluster
def test_two_runs_coexist_one_on_redis_and_sigkill_leaves_no_process(tmp_path, redis_url, ngu):
    saving = sets("tracking.checkpoint_minutes=0.02")
    with (
        Training(tmp_path / "a", *ENDLESS, *saving) as a,
        Training(tmp_path / "b", *ENDLESS, "--redis", redis_url) as b,
    ):
        live = [run.until(lambda status: status["updates"] > 30) for run in (a, b)]
        tokens = [Path(status["dashboard_token_file"]).read_text() for status in live]
        assert dashboard_actors(live[0], tokens[0]) == {"actor-0", "learner", "replay", "weights"}
        assert dashboard_actors(live[1], tokens[1]) == {"actor-0", "learner", "replay"}
        with pytest.raises(urllib.error.HTTPError, match=r"40[13]"):
            dashboard_actors(live[0], tokens[1])
        server = redis.Redis.from_url(redis_url)
        assert [int(server.hget(key, "version")) >= 30 for key in server.keys()] == [True]  # noqa: SIM118

        ours = a.processes()
        assert {p.pid for p in ours} > {p["pid"] for p in live[0]["processes"]}
        listening = [c.laddr.ip for p in ours for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
        assert listening
        assert all(map(is_loopback, listening)), listening

        wait_for(lambda: list(a.folder.glob("checkpoints/*/state.json")), "a checkpoint")
        a.process.kill()
        a.wait()
        wait_for(lambda: not a.processes(), "the killed run's processes to end", 30)
        assert not Path(live[0]["dashboard_token_file"]).exists()
        assert json.loads(ngu("status", a.folder, "--json").out)["state"] == "failed"
        assert ngu("eval", a.folder, "--episodes", 1).status == 0

        updates = b.status()["updates"]
        b.until(lambda status: status["updates"] > updates)
        for process in b.processes():  # as systemd and Slurm do
            process.terminate()
        assert b.wait() == 128 + signal.SIGTERM, b.output
    assert b.status()["state"] == "stopped"
    assert json.loads(ngu("eval", b.folder, "--json", "--episodes", 1).out)["frames"] == b.status()["frames"]
    assert server.keys() == []
    assert not any(b"s3cret" in path.read_bytes() for path in b.folder.glob("*.*"))


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.cluster
def test_a_resumed_run_contacts_nothing_outside_and_a_nan_stops_it(tmp_path, ngu):
    """It runs in a network namespace with no way out, where strace still sees every attempt."""
    isolate = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if missing := [program for program in ("strace", "unshare", "ip") if not shutil.which(program)]:
        pytest.skip(f"not installed: {', '.join(missing)}")
    if subprocess.run([*isolate, "true"], check=False).returncode:
        pytest.skip("this user may not create a network namespace")
    options = ["toys:Counter-v0", "--actors", 1, "--env-arg", "nan_reward_at=1000", *sets(*TINY)]
    assert ngu("train", *options, "--serial", "--frames", 300, "--run-dir", tmp_path / "run").status == 0
    trace = tmp_path / "trace"
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,sendto",
        "-e",
        "signal=none",
        "-s0",
        "-o",
        trace,
    ]
    with Training(tmp_path / "run", *options, "--frames", "1M", launcher=[*isolate, *strace, *NGU]) as run:
        assert run.wait() == 1, run.output
    assert "Resuming at frame 30" in run.output
    assert "Error: The environment returned a reward that is NaN" in run.output
    assert "Traceback" not in run.output
    assert run.status()["state"] == "failed"
    assert run.status()["updates"] > 30
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text()))
    assert "127.0.0.1" in addresses
    assert all(map(is_loopback, addresses)), addresses
