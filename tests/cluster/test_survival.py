"""Faults in a run's own machine: its environments, its disk and its processes."""

import json
import os
import random
import resource
import signal
import time
from itertools import pairwise
from pathlib import Path

import pytest
from commands import Training
from helpers import TINY, rows_of, sets, tiny, wait_for
from toys import tickets

from ngu.cluster.training import Invocation, train
from ngu.tracking import checkpoints
from ngu.tracking.checkpoints import Checkpoints

FLAKY = ["toys:Flaky-v0", *sets(*TINY, "evaluator.share=0", "actor.timeout_seconds=1")]


def assert_curves_only_advance(run):
    rows = rows_of(run / "metrics.jsonl")
    assert len(rows) > 3
    for key, least in (("frames", 1), ("updates", 0), ("seconds", 0)):
        assert all(later[key] - earlier[key] >= least for earlier, later in pairwise(rows)), key


def test_a_hung_environment_is_restarted_a_few_times_and_then_ends_the_run(ngu, tmp_path):
    options = ["train", *FLAKY, "--serial", "--run-dir", "run", "--env-arg", "how=hang"]
    done = ngu(*options, *tickets(tmp_path / "tickets", 2), "--frames", 3000)
    assert (done.status, done.out.count("Restarting actor-0")) == (0, 2)
    assert json.loads(ngu("status", "run", "--json").out)["restarts"] == 2
    failed = ngu(*options, *tickets(tmp_path / "tickets", 5), "--frames", "1M")
    assert (failed.status, len(list(Path("tickets").iterdir()))) == (1, 1)
    assert "hung for 1 s" in failed.err
    assert "in step (" in failed.err
    assert "toys.py" in failed.err


def in_a_fork(work):
    """The pid of a copy of this process that does `work`. That spares each copy the imports."""
    if not (pid := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    return pid


def test_twenty_kills_during_saves_leave_a_run_that_opens_every_time(ngu, tmp_path, monkeypatch):
    run, chance, reached = tmp_path / "run", random.Random(0), 0
    options = ["toys:Recall-v0", "--serial", "--run-dir", run, *sets(*TINY, "tracking.checkpoint_minutes=0.002")]
    assert ngu("train", *options, "--frames", 300).status == 0

    def train_until_killed(saves, delay):
        def save(*arguments, real=checkpoints.Checkpoints.save):
            began = time.monotonic()
            if len(took) == saves:
                signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
                signal.setitimer(signal.ITIMER_REAL, delay * min(took))
            real(*arguments)
            if len(took) == saves:
                os.kill(os.getpid(), signal.SIGKILL)
            took.append(time.monotonic() - began)

        took = []
        monkeypatch.setattr(checkpoints.Checkpoints, "save", save)
        ngu("train", *options, "--frames", "1M")

    for _ in range(20):
        moment = chance.randint(1, 2), chance.uniform(0.02, 1)
        assert os.waitpid(in_a_fork(lambda: train_until_killed(*moment)), 0)[1] == signal.SIGKILL  # noqa: B023
        saved = Checkpoints(run).latest(pytest.fail)
        assert saved.progress.frames >= reached
        assert saved.replay().end == max(segment.end for segment in saved.segments())
        reached = saved.progress.frames
    assert ngu("train", *options, "--frames", reached + 500).status == 0
    assert json.loads(ngu("status", run, "--json").out)["restarts"] == 20
    assert len(list(run.glob("checkpoints/*"))) == 2
    assert_curves_only_advance(run)


def test_a_disk_that_fills_under_the_logs_gives_a_clear_error_and_spoils_nothing(ngu):
    options = ["toys:Recall-v0", "--serial", "--run-dir", "run", *sets(*TINY)]
    assert ngu("train", *options, "--frames", 1000).status == 0
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("run/episodes.jsonl").stat().st_size + 5000, before[1]))
    try:
        full = ngu("train", *options, "--frames", 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (full.status, "Cannot write in run" in full.err, "Free some space" in full.err) == (1, True, True)
    assert "Resuming at frame 1,0" in ngu("train", *options, "--frames", 2000).out
    assert len(rows_of("run/episodes.jsonl")) == json.loads(ngu("status", "run", "--json").out)["episodes"]


def test_a_serial_run_scales_and_a_request_ends_with_its_call(ngu, tmp_path):
    counts = []

    def show(status):
        counts.append(status.actors)
        if status.actors == 1:
            assert "Warning: 3 actors is more than" in ngu("scale", "run", 3).err
        elif status.actors == 3 and status.state != "stopped":
            signal.raise_signal(signal.SIGTERM)

    for _ in range(2):
        counts.clear()
        assert train(tiny(), [], Invocation(tmp_path / "run", serial=True), print, show) == signal.SIGTERM
        assert list(dict.fromkeys(counts)) == [0, 1, 3]
    refused = ngu("scale", "run", 2)
    assert (refused.status, "is not training" in refused.err) == (2, True)
    assert [ngu("scale", "run", count).status for count in (0, 5000)] == [2, 2]


@pytest.mark.cluster
def test_a_ray_run_scales_and_outlives_each_of_its_processes(tmp_path, ngu):
    options = ["toys:Flaky-v0", "--actors", 1, *tickets(tmp_path / "tickets", 0)]
    options += sets(*TINY, "tracking.checkpoint_minutes=0.03", "actor.max_restarts=1")

    def training(actors, restarts):
        up = run.until(lambda s: (s["actors"], len(s["processes"]), s["restarts"]) == (actors, actors + 3, restarts))
        return run.until(lambda s: s["updates"] > up["updates"] and s["frames"] > up["frames"])

    def pids(status, *roles):
        return {process["pid"] for process in status["processes"] if process["role"] in roles}

    with Training(tmp_path / "run", *options) as run:
        first = training(1, 0)
        assert ngu("scale", run.folder, 2).status == 0
        assert pids(training(2, 0), "actor") > pids(first, "actor")
        assert ngu("scale", run.folder, 1).status == 0
        status = training(1, 0)
        for pid in pids(status, "actor", "evaluator"):
            os.kill(pid, signal.SIGKILL)
        status = training(1, 2)
        assert pids(status, "learner", "replay") == pids(first, "learner", "replay")
        for restarts, role in ((3, "learner"), (4, "replay")):
            saved = wait_for(lambda: Checkpoints(run.folder).latest(print, whole=False), "a checkpoint").progress
            os.kill(*pids(status, role), signal.SIGKILL)
            after = training(1, restarts)
            assert (after["frames"] > saved.frames, after["replay_steps"]) == (True, 600)
            assert pids(after, "actor") == pids(status, "actor")
            status = after
        assert status["replay_ratio"] == pytest.approx(0.5, rel=0.1)
        tickets(tmp_path / "tickets", 3)
        os.kill(*pids(status, "actor"), signal.SIGKILL)  # its successor's environments reach their 300th step
        assert run.until(lambda s: s["env_errors"] == 3)["restarts"] == 5
        (tmp_path / "tickets").rmdir()
        assert run.wait() == 1, run.output
        wait_for(lambda: not run.processes(), "the processes to end", 30)
    assert "the simulator fell over" in run.status()["error"]
    assert 'in step\n    raise OSError("the simulator fell over")' in run.output
    assert_curves_only_advance(run.folder)
    assert Checkpoints(run.folder).latest(pytest.fail).progress.frames == run.status()["frames"] > status["frames"]
