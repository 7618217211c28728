"""A cluster across network namespaces, where strace sees every address that any process tries."""

import os
import re
import shutil
import subprocess
import uuid
from contextlib import ExitStack

import pytest
from commands import NGU, Command, Training
from helpers import EXAMPLES, SUPPORT, TINY, sets

pytestmark = pytest.mark.cluster

HEAD, WORKER = "10.77.0.1", "10.77.0.2"


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@pytest.fixture
def machines():
    """The names of two namespaces, joined by a cable that is called `cable` in both."""
    if os.geteuid() or not all(map(shutil.which, ("ip", "strace"))):
        pytest.skip("it needs root, ip and strace")
    names = [f"ngu-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    with ExitStack() as stack:
        for name in names:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"link add cable netns {names[0]} type veth peer cable netns {names[1]}")
        for name, address in zip(names, (HEAD, WORKER), strict=True):
            ip(f"-n {name} address add {address}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield names


def test_a_worker_with_no_shared_disk_gets_the_users_module_and_comes_back_after_a_cut(machines, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", uuid.uuid4().hex)
    (user := tmp_path / "user").mkdir()
    (user / "mine.py").write_text("import gymnasium\ngymnasium.register('Mine-v0', 'parts:Recall')")
    shutil.copy(SUPPORT / "toys.py", user / "parts.py")
    for example in EXAMPLES.glob("*.py"):
        shutil.copy(example, user)

    def on(machine, name, *prefix):
        strace = f"strace -f --seccomp-bpf -e trace=connect,sendto -e signal=none -s0 -o {tmp_path / name}.trace"
        return ["ip", "netns", "exec", machine, *prefix, *strace.split(), *NGU]

    hide = ["sh", "-c", f'mount -t tmpfs none {user} && exec "$@"', "sh"]  # `ip netns exec` keeps mounts private
    options = ["mine:Mine-v0", "--address", HEAD, "--agent", "sarsa:Sarsa", *sets(*TINY, "network.encoder=gated:build")]
    with (
        Command(tmp_path / "head.log", *on(machines[0], "head"), "head", HEAD),
        Command(tmp_path / "worker.log", *on(machines[1], "worker", *hide), "worker", HEAD, "--actors", 1) as worker,
    ):
        worker.until_it_says("Joined as")
        stranger = ["env", "RAY_AUTH_TOKEN=wrong", *on(machines[1], "stranger"), "worker", HEAD]
        with Command(tmp_path / "stranger.log", *stranger) as refused:
            assert (refused.wait(), "refused this machine's token" in refused.output) == (2, True), refused.output
        with Training(user / "run", *options, launcher=on(machines[0], "run")) as run:
            before = run.until(lambda status: status["updates"] > 20 and len(status["processes"]) == 4)
            nodes = {process["role"]: process["node"] for process in before["processes"]}
            assert nodes == {"actor": WORKER, "learner": HEAD, "replay": HEAD, "evaluator": HEAD}
            ip(f"-n {machines[1]} link set cable down")
            alone = run.until(lambda status: status["actors"] == 0)
            ip(f"-n {machines[1]} link set cable up")
            after = run.until(lambda status: status["updates"] > alone["updates"] + 20 and status["actors"] == 1)
            assert [p for p in after["processes"] if p["role"] != "actor"] == alone["processes"]
    traces = "".join(path.read_text() for path in tmp_path.glob("*.trace"))
    tried = {address.removeprefix("::ffff:") for address in re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', traces)}
    assert {HEAD, WORKER} <= tried <= {HEAD, WORKER, "127.0.0.1", "::1"}
