import json
import random
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, Rig, rows_of, sets, tiny

from ngu import api
from ngu.config.errors import EnvFailure
from ngu.envs import faults
from ngu.envs.gym import make_gym
from ngu.tracking.checkpoints import Checkpoints

SHORT = ["--serial", "--run-dir", "run", *sets(*TINY)]


def failing(when):
    """A `pay` that raises at the calls, counted over all environments, for which `when(call, env)` holds."""
    calls = count(1)

    def pay_or_fall(env, _action):
        if when(next(calls), env):
            raise OSError("the simulator fell over")
        return 1.0

    return pay_or_fall


def test_a_dropped_episode_is_cut_at_its_last_real_observation(script):
    rig = Rig(tiny("actor.envs=1", env="unruly:Scripted-v0"))
    script(pay=failing(lambda call, _: call == 3))
    actor = rig.new_actor(0)
    moments = [actor.player.step() for _ in range(9)]
    rows = np.concatenate([moment.rows for moment in moments])
    assert [moment.observation.item() for moment in moments] == [0, 1, 2, 0, 1, 2, 3, 4, 5]
    assert [np.flatnonzero(rows[flag]).tolist() for flag in ("first", "last", "terminal")] == [[0, 3], [2, 8], [8]]
    assert [(episode.score, episode.length) for moment in moments for episode in moment.finished] == [(5, 5)]
    assert [actor.report().env_errors for _ in range(2)] == [1, 0]


def test_a_run_and_its_evaluation_outlive_errors_and_count_them(ngu):
    flaky = ["unruly:Stumbling-v0", "--env-arg", "step=0.05", "--env-arg", "reset=0.2", *SHORT]
    result = ngu("train", *flaky, "--frames", 400)
    assert (result.status, result.out.count("TimeoutError: the simulator stumbled")) == (0, 1)
    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["restarts"], status["env_errors"]) == (0, rows_of("run/metrics.jsonl")[-1]["env_errors"])
    assert 25 < status["env_errors"] < 120  # about 21 in steps and 26 in resets, and the evaluator's
    assert {episode["score"] for episode in rows_of("run/episodes.jsonl")} == {5}
    ngu("train", *flaky, "--frames", 420)
    assert json.loads(ngu("status", "run", "--json").out)["env_errors"] >= status["env_errors"]
    scores = api.evaluate("run", 20)
    assert (scores.scores, scores.env_errors > 0) == ([5] * 20, True)


def test_one_that_fails_nearly_always_stops_with_its_own_traceback(ngu, script):
    script(pay=failing(lambda call, env: call > 500 and env.steps == 5))
    stopped = ngu("train", "unruly:Scripted-v0", *SHORT, *sets("actor.max_restarts=0"), "--frames", 5000)
    refused = ngu("train", "unruly:Scripted-v0", *SHORT, "--run-dir", "other")
    for result, status in ((stopped, 1), (refused, 2)):
        assert (result.status, "fails nearly always" in result.err) == (status, True)
        assert 'in pay_or_fall\n    raise OSError("the simulator fell over")' in result.err
        assert 'faults.py", line' not in result.err.replace("test_faults.py", "")
    assert not Path("other").exists()
    assert Checkpoints(Path("run")).latest(print).progress.frames > 100


def test_evaluation_does_not_wait_for_ever_for_an_episode_and_films_a_whole_one(ngu, script, monkeypatch):
    monkeypatch.setattr(faults, "GOOD_STEPS", 3)
    ngu("train", "unruly:Scripted-v0", *SHORT, "--frames", 20)
    script(pay=failing(lambda call, _: call == 3))
    scores = api.evaluate("run", 1, video="film.gif")
    assert (scores.lengths, scores.env_errors) == ([5], 1)
    script(pay=failing(lambda _, env: env.steps == 5))
    with pytest.raises(EnvFailure, match="pay_or_fall"):
        api.evaluate("run")


def test_rare_errors_never_add_up_in_endless_episodes_or_across_a_batch(script, monkeypatch):
    monkeypatch.setattr(faults, "GOOD_STEPS", 10)

    def step(env, _action):
        env.steps += 1
        return env.show() * (1 // (env.steps < env.life)), 0, False, False, {}

    for envs, life, steps, errors in ((1, 11, 330, 30), (40, 3, 3, 40)):
        script(step=step, life=life)
        batch = make_gym("unruly:Scripted-v0", {}, envs)
        batch.reset(np.arange(envs))
        for _ in range(steps):
            batch.step(np.zeros(envs, int))
        assert batch.faults.count == errors


def test_a_seed_reaches_every_generator_and_the_callers_own_are_left_alone(ngu):
    def scores(run, seed, callers_seed):
        def seed_own():
            random.seed(callers_seed), np.random.seed(callers_seed), torch.manual_seed(callers_seed)

        def draws():
            return random.random(), np.random.rand(), torch.rand(()).item()

        seed_own()
        expected = draws()
        seed_own()
        settings = {"actors": 2, "actor.envs": 1, "network.width": 8, "evaluator.share": 0.5}
        api.train("unruly:Careless-v0", seed=seed, frames=60, run_dir=run, serial=True, settings=settings)
        evaluated = api.evaluate(run, 2, seed=seed).scores
        api.load(run)
        assert draws() == expected
        return [episode["score"] for episode in rows_of(f"{run}/episodes.jsonl")] + evaluated

    first, other = scores("a", 1, 10), scores("c", 2, 10)
    assert first == scores("b", 1, 20)
    assert len({*first, *other}) == len(first) + len(other) > 20
