"""Sharded replay on a real Ray."""

import json
import signal

import psutil
import pytest
from commands import IMPATIENT, Training
from helpers import TINY, sets

from ngu.tracking.checkpoints import Checkpoints

pytestmark = pytest.mark.cluster


def saved(folder):
    checkpoint = Checkpoints(folder).latest(pytest.fail)
    blobs = {i: blob for segment in checkpoint.segments() for i, blob in enumerate(segment.blobs, segment.start)}
    state = checkpoint.replay()
    return checkpoint.progress, {i: blobs[i] for i in range(state.start, state.end)}


def test_shards_take_over_a_serial_run_are_replaced_when_lost_and_hand_it_back_whole(tmp_path, ngu):
    folder = tmp_path / "run"
    options = ["toys:Recall-v0", "--actors", 1]
    options += sets(*TINY, "replay.capacity=1M", "evaluator.share=0", "tracking.checkpoint_minutes=0.03")
    assert ngu("train", *options, "--serial", "--frames", 300, "--run-dir", folder).status == 0
    first = saved(folder)[1]

    def shards(restarts):
        up = run.until(lambda s: s["restarts"] == restarts and len(s["processes"]) == 4)
        status = run.until(lambda s: s["updates"] > up["updates"] + 20 and s["frames"] > up["frames"])
        assert status["restarts"] == restarts, run.output
        return {p["name"]: psutil.Process(p["pid"]) for p in status["processes"] if p["role"] == "replay"}

    with Training(folder, *options, "--frames", "1M", *sets("replay.shards=2"), launcher=IMPATIENT) as run:
        shards(0)["replay-0"].kill()
        shards(1)["replay-1"].suspend()
        assert set(shards(2)) == {"replay-0", "replay-1"}
        run.process.terminate()
        assert run.wait() == 128 + signal.SIGTERM, run.output
    assert "replay-1 has been frozen" in run.output
    assert "Restarting actor" not in run.output
    progress, second = saved(folder)
    assert first.items() < second.items()
    assert len(set(second.values())) > 0.9 * len(second)
    assert run.status()["replay_bytes"] == sum(map(len, second.values()))
    owed = (len(second) * 6 - 48) * 0.5 / 24 - progress.updates
    assert -1 <= owed <= 8 + (4 + 2 + 2 * 16) / 2

    more = ["--frames", progress.frames + 100, "--change", "replay.shards=5"]
    assert ngu("train", *options, "--serial", *more, "--run-dir", folder).status == 0
    assert second.items() < saved(folder)[1].items()
    assert json.loads(ngu("status", folder, "--json").out)["replay_ratio"] == pytest.approx(0.5, rel=0.05)
