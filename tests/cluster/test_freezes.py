"""Processes that are stopped, and so still alive to Ray."""

import json
import os
import signal

import psutil
import pytest
from commands import IMPATIENT, Training
from helpers import TINY, sets, wait_for

from ngu.tracking.checkpoints import Checkpoints

pytestmark = pytest.mark.cluster


def freeze(*processes):
    for process in processes:
        process.suspend()
    return processes


def role(status, name):
    return next(psutil.Process(process["pid"]) for process in status["processes"] if process["role"] == name)


def named(run, word):
    return next(process for process in run.processes() if word in " ".join(process.cmdline()[:1]))


def gone(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


def test_each_frozen_process_is_replaced_a_slow_one_is_not_and_a_signal_saves_what_answers(tmp_path, ngu):
    ticket = tmp_path / "ticket"
    options = ["toys:Recall-v0", "--actors", 1]
    options += sets(
        *TINY, "tracking.checkpoint_minutes=0.05", "bonus.kind=slow_bonus:Slow", f"bonus.args.ticket={ticket}"
    )

    def training(restarts, frozen=()):
        up = run.until(lambda s: s["restarts"] >= restarts and len(s["processes"]) == 4)
        status = run.until(lambda s: s["updates"] > up["updates"] and len(s["processes"]) == 4)
        assert status["restarts"] == restarts, run.output
        wait_for(lambda: gone(frozen), "the frozen processes to end", 30)
        return status

    with Training(tmp_path / "run", *options, launcher=IMPATIENT) as run:
        status = training(0)
        (tmp_path / "long").write_text("12")
        (tmp_path / "long").rename(ticket)
        wait_for(lambda: not ticket.exists(), "the long update")
        run.until(lambda s: s["seconds"] > status["seconds"] + 14)
        status = training(0)
        status = training(3, freeze(role(status, "actor"), role(status, "evaluator"), named(run, "WeightStore")))
        run.until(lambda s: s["weight_staleness"] < s["updates"] - status["updates"] - 50)  # weights flow again
        status = training(4, freeze(role(status, "learner")))
        status = training(5, freeze(role(status, "replay")))
        status = training(6, freeze(named(run, "raylet"), role(status, "actor")))

        freeze(role(status, "replay"))
        os.kill(run.process.pid, signal.SIGTERM)
        assert run.wait() == 128 + signal.SIGTERM, run.output
        wait_for(lambda: not run.processes(), "the processes to end", 30)
    assert "Replay could not be saved" in run.output
    saved = Checkpoints(run.folder).latest(pytest.fail).progress
    assert (run.status()["frames"], run.status()["updates"]) == (saved.frames, saved.updates)
    assert saved.updates >= status["updates"]
    assert ngu("train", *options, "--serial", "--frames", saved.frames + 500, "--run-dir", run.folder).status == 0
    assert json.loads(ngu("status", run.folder, "--json").out)["updates"] > saved.updates
