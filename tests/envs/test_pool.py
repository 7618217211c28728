"""Environments in several processes, against the same in one."""

import json
import os
import signal
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import TINY, contents, rows_of, sets, tiny, wait_for
from toys import tickets

from ngu.config.errors import EnvFailure
from ngu.envs.guard import guarded
from ngu.envs.make import make_envs
from ngu.envs.pool import make_pooled

SERIAL = ["--serial", *sets(*TINY, "evaluator.share=0")]


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("settings", "count", "errors"),
    [
        (tiny(), 5, False),
        (tiny("env_args.step=0.1", "env_args.reset=0.2", env="unruly:Stumbling-v0"), 5, True),
        (tiny("env_args.max_num_frames_per_episode=50", env="Breakout"), 2, False),
    ],
    ids=["infos", "faults", "atari"],
)
def test_every_arrival_is_as_in_one_process(settings, count, errors):
    def play(processes):
        random = np.random.default_rng(0)
        with closing(make_pooled(settings, 7 + np.arange(count), processes)) as envs:
            arrivals = [envs.reset(7 + np.arange(count))]
            arrivals += [envs.step(random.integers(envs.spec.actions, size=count)) for _ in range(30)]
        fields = ("observation", "reward", "first", "last", "terminal")
        seen = [[*(getattr(a, f).tobytes() for f in fields), a.dropped, *map(a.info, range(count))] for a in arrivals]
        assert any(arrival.last.any() for arrival in arrivals)
        return seen, envs.spec, envs.faults.count, envs.faults.headline

    alone = play(1)
    assert play(3) == alone
    assert bool(alone[2]) == errors


def test_a_run_gives_the_same_episodes_and_weights_with_any_processes_and_inference(ngu):
    def outcome(run, *pairs):
        assert ngu("train", "CartPole-v1", *SERIAL, *sets(*pairs), "--frames", 300, "--run-dir", run).status == 0
        episodes = [row | {"seconds": 0} for row in rows_of(f"{run}/episodes.jsonl")]
        return episodes, [blob for path, blob in sorted(contents(run).items()) if path.suffix == ".safetensors"]

    plain = outcome("a")
    assert all(plain)
    assert outcome("b", "actor.processes=3", "actor.inference=central") == plain


def test_a_frozen_process_costs_its_actor_a_restart(ngu, tmp_path):
    options = ["toys:Flaky-v0", *SERIAL, "--env-arg", "how=freeze", *tickets(tmp_path / "tickets", 1)]
    options += sets("actor.processes=2", "actor.envs=2", "actor.timeout_seconds=1", "replay.warmup=600")
    result = ngu("train", *options, "--frames", 700, "--run-dir", "run")
    assert (result.status, "Restarting actor-0" in result.out, "is frozen" in result.out) == (0, True, True)
    assert json.loads(ngu("status", "run", "--json").out)["restarts"] == 1


@pytest.mark.parametrize(
    ("pay", "words"),
    [
        (lambda *_: os.kill(os.getpid(), signal.SIGKILL), "environments 0 to 1 has died"),
        (lambda *_: 1 / 0, r"(?s)ZeroDivisionError.*test_pool\.py.*fails nearly always"),
        (lambda *_: time.sleep(99), r"test_pool\.py.*it hung for 0\.3 s"),
        (lambda *_: (signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]), time.sleep(99)), "it hung"),
    ],
    ids=["death", "error", "hang", "hang-in-compiled-code"],
)
def test_a_failure_names_its_cause_and_ends_every_process(pay, words, script):
    script(pay=pay)
    seconds = 0.3 if "hung" in words else 30
    envs = make_pooled(tiny(f"actor.timeout_seconds={seconds}", env="unruly:Scripted-v0"), np.arange(4), 2)
    envs.reset(np.arange(4))
    with pytest.raises(EnvFailure, match=words), guarded(seconds):
        [envs.step(np.zeros(4, int)) for _ in range(30)]


def test_the_processes_outlive_a_signal_to_the_whole_job_but_not_their_parent(script, tmp_path):
    script(close=lambda _: (tmp_path / f"closed-{os.getpid()}").touch())
    settings = tiny(env="unruly:Scripted-v0")
    with closing(make_pooled(settings, np.arange(2), 2)) as envs:
        for pid in (pids := envs.envs.pids):
            os.kill(pid, signal.SIGINT), os.kill(pid, signal.SIGTERM)
        assert envs.reset(np.arange(2)).first.all()
    assert all((tmp_path / f"closed-{pid}").exists() for pid in pids)

    script(pay=lambda *_: (os.kill(int(listed.read_text().split()[0]), signal.SIGKILL), time.sleep(99)))
    listed = Path(tmp_path, "pids")
    if not (parent := os.fork()):
        try:
            envs = make_pooled(settings, np.arange(2), 2)
            listed.write_text(" ".join(map(str, [os.getpid(), *envs.envs.pids])))
            envs.reset(np.arange(2)), envs.step(np.zeros(2, int))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(parent, 0)[1]) == -signal.SIGKILL
    wait_for(lambda: all(ended(int(pid)) for pid in listed.read_text().split()), "the orphans to end", 20)


@pytest.mark.parametrize("processes", [1, 2])
def test_an_actors_game_is_cut_off_when_no_reward_has_come_for_too_long(processes):
    settings, seeds = tiny("actor.patience=50", env="Pong"), np.arange(2)
    with closing(make_pooled(settings, seeds, processes)) as envs, closing(make_envs(settings, 2)) as evaluated:
        envs.reset(seeds), evaluated.reset(seeds)
        steps = [envs.step(np.zeros(2, int)) for _ in range(102)]
        assert [number for number, step in enumerate(steps, 1) if step.last[0]] == [50, 101]
        assert not any(step.terminal.any() or step.reward.any() for step in steps)
        assert not any(evaluated.step(np.zeros(2, int)).last.any() for _ in range(102))
    with closing(make_pooled(tiny("actor.patience=70", env="Pong"), seeds, processes)) as envs:
        envs.reset(seeds)  # the first point is lost within 70 steps, and then one in every 35
        assert not any(envs.step(np.zeros(2, int)).last.any() for _ in range(200))
