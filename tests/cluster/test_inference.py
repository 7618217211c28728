"""Central inference on a real Ray."""

import json
import signal
import sys

import psutil
import pytest
from commands import Training
from helpers import rows_of, sets, wait_for

pytestmark = pytest.mark.cluster

SHORT = "from ngu.cluster.supervision import silence; silence.FROZEN_SECONDS = 6"
IMPATIENT = [sys.executable, "-c", f"{SHORT}; from ngu.cli.main import main; main()"]


def pids(status, role):
    return sorted(process["pid"] for process in status["processes"] if process["role"] == role)


def test_cartpole_is_learned_through_a_server_that_is_killed_and_frozen_while_actors_come_and_go(tmp_path, ngu):
    def playing(restarts, actors):
        up = run.until(lambda s: s["restarts"] >= restarts and s["actors"] == actors and pids(s, "inference"))
        status = run.until(lambda s: s["frames"] > up["frames"] + 2000 and s["inference_batch"])
        assert status["restarts"] == restarts, run.output
        return status

    options = ["CartPole-v1", "--actors", 3, *sets("actor.inference=central", "evaluator.share=0")]
    with Training(tmp_path / "run", *options, launcher=IMPATIENT) as run:
        first = playing(0, 3)
        run.until(lambda s: s["inference_batch"] > 32)  # one actor has 32 environments

        (frozen := psutil.Process(*pids(first, "inference"))).suspend()
        assert ngu("scale", run.folder, 2).status == 0
        second = playing(1, 2)
        assert set(pids(second, "actor")) < set(pids(first, "actor"))

        lost, kept = pids(second, "actor")
        for pid in (lost, *pids(second, "inference")):
            psutil.Process(pid).kill()
        assert kept in pids(playing(3, 2), "actor")
        assert run.output.count("Restarting the inference server") == 2
        assert not frozen.is_running() or frozen.status() == psutil.STATUS_ZOMBIE

        last = run.until(lambda s: s["actor_score"] > 100)
        psutil.Process(*pids(last, "inference")).suspend()
        run.process.send_signal(signal.SIGTERM)
        assert run.wait() == 128 + signal.SIGTERM, run.output
        wait_for(lambda: not run.processes(), "the processes to end", 30)
    assert rows_of(run.folder / "metrics.jsonl")[-1]["frames"] >= last["frames"]
    assert min(json.loads(ngu("eval", run.folder, "--episodes", 3, "--json").out)["scores"]) > 60  # chance is 22
