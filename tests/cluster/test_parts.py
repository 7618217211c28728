"""The small pieces of supervision, without Ray."""

import os
import random
import signal
import sys
import time
from collections import Counter
from types import SimpleNamespace

import psutil
import pytest

from ngu.agents.messages import Weights
from ngu.cluster import limits
from ngu.cluster.ray import user_code
from ngu.cluster.ray.address import HeadAddress
from ngu.cluster.ray.placement import spread
from ngu.cluster.supervision import child, silence
from ngu.cluster.supervision.child import Link, run_in_child
from ngu.cluster.supervision.restarts import Lost, RestartLimit
from ngu.cluster.weights import channel as weights
from ngu.config.errors import BadInput, RunFailure
from ngu.envs.names import identify


def test_actors_are_spread_by_cores_and_stay_where_they_are():
    assert spread(6, {"a": 8, "b": 4, "head": 0}, {}) == {"a": 4, "b": 2}
    assert spread(1, {"a": 1, "b": 1}, {"b": 1}) == {"b": 1}
    assert spread(3, {"head": 0}, {}) == {}
    chance = random.Random(0)
    for _ in range(200):
        cpus = {str(node): chance.randint(1, 9) for node in range(chance.randint(1, 6))}
        actors = chance.randint(1, 80)
        assert spread(sum(cpus.values()), cpus, {}) == cpus
        shares = spread(actors, cpus, Counter(chance.choices(list(cpus), k=actors)))
        assert shares.total() == actors
        assert all(abs(shares[node] - actors * cpus[node] / sum(cpus.values())) < 2 for node in cpus)
        assert spread(actors, cpus, shares) == shares


def test_the_runs_of_a_study_fill_a_cluster_between_them():
    cpus = dict.fromkeys("abcdef", 1) | {"g": 4, "h": 2, "head": 0}
    runs = [spread(4, cpus, {}, before=before) for before in (0, 4, 8)]
    assert sum(runs, Counter()) == Counter(cpus)
    assert spread(4, cpus, runs[1], before=4) == runs[1]


def test_no_node_gets_more_actors_than_its_memory_holds():
    assert spread(12, {"a": 8, "b": 4}, {}, {"a": 3, "b": 100}) == {"a": 3, "b": 9}
    assert spread(1000, {"a": 8, "b": 4, "c": 4}, {"c": 1}, {"a": 3, "b": 5, "c": 0}) == {"a": 3, "b": 5}


def test_only_failures_in_a_row_of_one_role_end_a_run():
    limit = RestartLimit(2)
    for _ in range(20):
        limit.spend("actor-0", "rare", had_recovered=True)
    limit.spend("actor-1", "another's", had_recovered=False)
    limit.spend("actor-0", "soon after", had_recovered=False)
    with pytest.raises(RunFailure, match=r"(?s)the cause.*actor-0 restarted 2 times"):
        limit.spend("actor-0", "the cause", had_recovered=False)


V2 = {
    "proc/self/cgroup": "0::/jobs/ours\n",
    "sys/fs/cgroup/jobs/cpu.max": "250000 100000\n",
    "sys/fs/cgroup/jobs/ours/cpu.max": "max 100000\n",
    "sys/fs/cgroup/jobs/ours/memory.max": "5000\n",
    "sys/fs/cgroup/jobs/ours/memory.stat": "anon 1000\nfile 3500\n",
}
V1_IN_A_CONTAINER = {
    "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
    "sys/fs/cgroup/memory/memory.stat": "rss 1\ntotal_cache 3500\ntotal_rss 1000\n",
}


@pytest.mark.parametrize("files", [V2, V1_IN_A_CONTAINER])
def test_a_containers_limits_bound_the_cores_and_the_memory(tmp_path, monkeypatch, files):
    monkeypatch.setattr(limits, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert limits.cores() == 64
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (limits.cores(), limits.free_memory()) == (3, 4000)


def test_a_learner_waits_out_an_outage_and_refills_an_empty_channel(monkeypatch):
    class Unreliable(weights.WeightStore):
        up = True

        def publish(self, new):
            if not self.up:
                raise weights.ChannelDown("it is down")
            super().publish(new)

    monkeypatch.setattr(weights, "RETRY_SECONDS", 0)
    channel = Unreliable()
    publisher = weights.Publisher(channel, lambda: Weights(3, b"w"))
    channel.up = False
    assert (publisher.publish(new=True), publisher.publish(new=False)) == (False, False)
    channel.up = True
    assert (publisher.publish(new=False), channel.fetch(-1)) == (True, Weights(3, b"w"))
    channel.publish(None)
    assert (publisher.publish(new=False), channel.fetch(-1)) == (True, None)
    monkeypatch.setattr(weights, "REPEAT_SECONDS", 0)
    assert (publisher.publish(new=False), channel.fetch(-1)) == (True, Weights(3, b"w"))
    monkeypatch.setattr(weights, "OUTAGE_SECONDS", 0)
    channel.up = False
    with pytest.raises(RunFailure, match="it is down"):
        publisher.publish(new=False)


def test_a_child_brings_back_its_words_and_errors_and_its_death_is_a_loss(capsys):
    def work(link):
        print("printed")
        link.tell("told")
        while not link.stopping():
            pass
        raise BadInput("its own error")

    told = []
    link = Link(told.append, told.append, lambda: bool(told))
    with pytest.raises(BadInput, match="its own error"):
        run_in_child(work, link)
    assert (told, capsys.readouterr().out) == (["told"], "printed\n")
    with pytest.raises(Lost):
        run_in_child(lambda _: os.kill(os.getpid(), signal.SIGKILL), link)


def freeze(_=None):
    os.kill(os.getpid(), signal.SIGSTOP)


def test_a_frozen_child_is_lost_and_gone_and_a_quiet_one_is_not(monkeypatch):
    monkeypatch.setattr(silence, "FROZEN_SECONDS", 1)
    monkeypatch.setattr(child, "BEAT_SECONDS", 0.05)
    pids = []
    link = Link(print, pids.append, lambda: False)
    run_in_child(lambda _: time.sleep(1.5), link)
    with pytest.raises(Lost, match="frozen"):
        run_in_child(lambda link: freeze(link.show(os.getpid())), link)
    assert not psutil.pid_exists(*pids)


def test_a_child_that_hangs_as_it_tidies_up_keeps_its_outcome(monkeypatch):
    monkeypatch.setattr(child, "TIDY_SECONDS", 0.1)
    link = Link(print, print, lambda: False)
    run_in_child(lambda link: freeze(link.ending(None)), link)
    with pytest.raises(BadInput, match="its own"):
        run_in_child(lambda link: freeze(link.ending(BadInput("its own"))), link)


def test_the_time_that_a_whole_job_was_suspended_is_no_silence(monkeypatch):
    now = 0
    monkeypatch.setattr(silence, "time", SimpleNamespace(monotonic=lambda: now))
    quiet = silence.Silence()
    now += 3600
    verdicts = []
    for _ in range(30):
        verdicts.append((quiet.means_frozen(hurried=True), quiet.means_frozen(), quiet.means_frozen(started=False)))
        now += 1
    assert [sum(column) for column in zip(*verdicts, strict=True)] == [21, 1, 0]  # from 2 s: past 10, 30 and 300


def test_addresses():
    assert HeadAddress.parse(" head:7000 ") == HeadAddress("head", 7000)
    assert HeadAddress.parse("10.0.0.5") == HeadAddress("10.0.0.5", 6379)


def test_a_users_modules_are_found_with_what_they_import_and_within_a_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "walls").mkdir()
    (tmp_path / "walls/__init__.py").write_text("import numpy")
    (tmp_path / "unused.py").touch()
    (tmp_path / "mazes.py").write_text("import walls, toys, gymnasium\ngymnasium.register('Mine-v0', toys.Recall)")
    found = user_code.user_modules(identify("mazes:Mine-v0").name)
    assert [path.name for path in found if path.parent == tmp_path] == ["mazes.py", "walls"]
    assert not {"numpy", "gymnasium", "json", "ngu"} & {path.name for path in found}
    monkeypatch.setattr(user_code, "MAX_BYTES", 10)
    with pytest.raises(BadInput, match="install it on every node"):
        user_code.user_modules("mazes:Mine-v0")


def test_a_slow_channel_is_asked_so_rarely_that_it_takes_only_its_share_of_the_time(monkeypatch):
    now = spent = 0.0

    class Slow(weights.WeightStore):
        def fetch(self, held_version):
            nonlocal now, spent
            now, spent = now + 0.1, spent + 0.1

    monkeypatch.setattr(weights, "time", SimpleNamespace(monotonic=lambda: now))
    fetch = weights.patient_fetch(Slow(), share=0.02)
    for _ in range(10_000):
        now += 0.05
        fetch(0)
    assert spent / now == pytest.approx(0.02, rel=0.03)
