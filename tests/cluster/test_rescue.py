"""A run that has to end while a part of it is lost. Serial roles stand in for those on Ray."""

import json
import signal
from pathlib import Path

import pytest
from helpers import TINY, rows_of, sets

from ngu.cluster.serial import SerialRoles
from ngu.cluster.supervision.restarts import Lost
from ngu.config.errors import EnvFailure, NotFinite
from ngu.tracking.checkpoints import Checkpoints

TRAIN = ["train", "toys:Recall-v0", "--serial", "--run-dir", "run", *sets(*TINY, "agent=r2d2", "evaluator.share=0")]


def saved():
    return Checkpoints(Path("run")).latest(pytest.fail)


@pytest.fixture
def fault(ngu, monkeypatch):
    """Trains until `error` is raised after the 12th update. With `lost` parts, SIGTERM comes too."""

    def train(error, *, lost=()):
        advance, reach = SerialRoles.advance, SerialRoles.reach

        def failing(roles, *arguments):
            if roles.learner.updates < 12:
                return advance(roles, *arguments)
            if lost:
                signal.raise_signal(signal.SIGTERM)
            raise error

        with monkeypatch.context() as patch:
            patch.setattr(SerialRoles, "advance", failing)
            patch.setattr(SerialRoles, "reach", lambda *given: reach(*given)._replace(**dict.fromkeys(lost)))
            return ngu(*TRAIN, "--frames", "1M")

    return train


def resumed(ngu, frames):
    assert ngu(*TRAIN, "--frames", frames).status == 0
    updates = [row["updates"] for row in rows_of("run/metrics.jsonl")]
    assert updates == sorted(updates)
    return json.loads(ngu("status", "run", "--json").out)


@pytest.mark.parametrize("earlier", [0, 200])
def test_without_replay_the_learner_is_saved_and_goes_on_at_its_ratio(ngu, fault, earlier):
    if earlier:
        ngu(*TRAIN, "--frames", earlier)
    sequences = saved().replay().end if earlier else 0
    stopped = fault(Lost("It froze."), lost=["replay"])
    assert (stopped.status, "It froze." in stopped.out, "Replay could not be saved" in stopped.out) == (143, True, True)
    assert (saved().progress.updates, saved().replay().end) == (12, sequences)
    after = resumed(ngu, saved().progress.frames + 300)
    # 300 frames are 400 rows, and at a ratio of 0.5 each 48 earn a batch of 24. A new replay first warms up for 48.
    assert after["updates"] == pytest.approx(12 + 400 / 48 - (not earlier), abs=2)
    assert after["replay_ratio"] == pytest.approx(0.5, rel=0.15)


def test_without_the_learner_replay_is_saved_and_the_exit_status_says_failure(ngu, fault):
    nothing = fault(Lost("It froze."), lost=["learner"])
    assert (nothing.status, "learner could not be saved" in nothing.err, saved()) == (1, True, None)
    ngu(*TRAIN, "--frames", 200)
    weights, sequences = saved().weights(), saved().replay().end
    failed = fault(Lost("It froze."), lost=["learner"])
    assert (failed.status, "Replay was saved" in failed.err, "learner could not be" in failed.err) == (1, True, True)
    assert (saved().weights(), saved().replay().end > sequences) == (weights, True)
    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["state"], status["updates"]) == ("failed", weights.version)
    assert resumed(ngu, status["frames"] + 100)["updates"] > 12


def test_an_environments_failure_saves_the_run_and_a_nan_does_not(ngu, fault):
    assert (fault(NotFinite("A NaN.")).status, saved()) == (1, None)
    failed = fault(EnvFailure("It fell over."))
    assert (failed.status, "It fell over." in failed.err, "The run was saved" in failed.out) == (1, True, True)
    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["state"], status["updates"], status["frames"]) == ("failed", 12, saved().progress.frames)
    assert saved().progress.updates == 12
