"""Every agent through the commands."""

import json
import os
import signal

import pytest
from commands import Training
from helpers import TINY, rows_of, sets, wait_for

from ngu.config.layers import AGENTS
from ngu.tracking.checkpoints import Checkpoints

SHORT = ["--serial", "--run-dir", "run", *sets(*TINY)]
PONG = ["Pong", "--env-arg", "max_num_frames_per_episode=200", *sets("actor.envs=1", "learner.n_step=3")]
PONG += sets("evaluator.episodes=1")


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        *((agent, ["CartPole-v1", "--actors", 2, *sets("learner.n_step=3")]) for agent in AGENTS),
        *((agent, PONG) for agent in ("noisy-dqn", "noisy-a3c", "icm", "nec")),
        *(
            (agent, [*PONG, "--size", "paper", *sets("dictionary.capacity=99")])
            for agent in ("a3c", "dueling", "nec", "agent57")
        ),
    ],
)
def test_it_trains_resumes_and_is_scored(ngu, agent, options):
    statuses = []
    for frames in (400, 700):
        result = ngu("train", *SHORT, *options, "--agent", agent, "--frames", frames)
        assert result.status == 0, result.err
        statuses.append(json.loads(ngu("status", "run", "--json").out))
    assert "Resuming at frame 4" in result.out
    assert 0 < statuses[0]["updates"] < statuses[1]["updates"]
    assert (statuses[1]["replay_steps"] == 0) == agent.endswith("a3c")
    assert ("sigma_bar" in rows_of("run/metrics.jsonl")[-1]) == (
        agent in ("ngu", "agent57", "rnd", "icm") or "noisy" in agent
    )
    scores = json.loads(ngu("eval", "run", "--json", "--episodes", 1, "--noise").out)
    assert scores["frames"] == statuses[1]["frames"]


@pytest.mark.parametrize("agent", ["dqn", "noisy-dueling", "a3c", "noisy-a3c", "nec"])
def test_it_learns_a_task_that_needs_its_stack_of_frames(ngu, agent):
    quick = sets("network.stack=4") + (sets("replay.warmup=500", "replay.ratio=4") if "a3c" not in agent else [])
    result = ngu("train", "toys:Recall-v0", "--serial", "--run-dir", "run", "--frames", 6000, "--agent", agent, *quick)
    assert result.status == 0
    assert all(json.loads(ngu("eval", "run", "--json", "--episodes", 50).out)["scores"])


@pytest.mark.cluster
def test_a3c_on_ray_has_no_replay_learns_from_stale_gradients_scales_and_outlives_its_learner(tmp_path, ngu):
    options = ["toys:Recall-v0", "--agent", "noisy-a3c", "--actors", 1]
    options += sets("evaluator.share=0", "tracking.checkpoint_minutes=0.02", "tracking.log_frames=2000")
    with Training(tmp_path / "run", *options) as run:
        run.until(lambda status: status["actors"] == 1)
        assert ngu("scale", run.folder, 2).status == 0
        live = run.until(lambda status: status["actors"] == 2)
        assert sorted(process["role"] for process in live["processes"]) == ["actor", "actor", "learner"]
        live = run.until(lambda status: status["updates"] > live["updates"] + 100 and status["actor_score"] == 1)
        wait_for(lambda: Checkpoints(run.folder).latest(print, whole=False), "a checkpoint")
        assert max(row.get("gradient_staleness", 0) for row in rows_of(run.folder / "metrics.jsonl")) > 0.3
        os.kill(next(p["pid"] for p in live["processes"] if p["role"] == "learner"), signal.SIGKILL)
        run.until(lambda status: status["restarts"] == 1 and status["updates"] > live["updates"] + 100)
        run.process.terminate()
        assert run.wait() == 128 + signal.SIGTERM, run.output
    assert not (run.folder / "replay").exists()
    assert json.loads(ngu("eval", run.folder, "--json", "--episodes", 50).out)["mean"] == 1


@pytest.mark.cluster
@pytest.mark.parametrize("agent", ["nec", "noisy-dueling", "icm"])
def test_it_learns_on_ray_and_resumes_there_from_a_serial_run(tmp_path, ngu, agent):
    options = ["toys:Recall-v0", "--agent", agent, *(sets("network.stack=4") if agent == "nec" else [])]
    assert ngu("train", *options, "--serial", "--frames", 2000, "--run-dir", tmp_path / "run").status == 0
    with Training(tmp_path / "run", *options, "--frames", 30_000) as run:
        assert run.wait() == 0, run.output
    assert sum(episode["score"] for episode in rows_of(run.folder / "episodes.jsonl")[-300:]) > 0.7 * 300
    assert json.loads(ngu("eval", run.folder, "--json", "--episodes", 50).out)["mean"] == 1
