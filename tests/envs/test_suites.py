"""MiniHack needs an older Gymnasium than the other tests run under, so a stand-in takes its place."""

import enum
import importlib
import json
import sys
import types
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import TINY, rows_of, sets, settings_for

from ngu.config import extras
from ngu.envs import make
from ngu.envs.gym import make_gym, make_one
from ngu.envs.make import make_plain
from ngu.envs.names import identify
from ngu.envs.suites import suite_scores

Status = enum.IntEnum("Status", {"ABORTED": -1, "RUNNING": 0, "TASK_SUCCESSFUL": 2})


@pytest.mark.parametrize(
    ("env", "extra"),
    [("BabyAI-X-v0", "babyai"), ("MiniHack-X-v0", "minihack"), ("ViZDoomX", "vizdoom"), ("Crafter-X", "crafter")],
)
def test_a_missing_suite_prints_its_install_line(ngu, monkeypatch, env, extra):
    monkeypatch.setitem(extras.EXTRAS, extra, ("not_installed",))
    result = ngu("train", env)
    assert (result.status, "pip install" in result.err, f"[{extra}]" in result.err) == (2, True, True)


def test_babyai_prints_nothing(capsys, monkeypatch):
    env = make_one("BabyAI-GoToLocal-v0", {})
    draw = env.unwrapped.gen_mission
    monkeypatch.setattr(env.unwrapped, "gen_mission", lambda: print("Sampling rejected") or draw())
    for shown, printed in (env, False), (env.unwrapped, True):
        shown.reset(seed=0)
        assert bool(capsys.readouterr().out) == printed


def test_crafters_score_is_the_papers_formula():
    assert identify("crafter").name == "CrafterReward-v1"
    rates = {"achievements/a": 0.99, "achievements/b": 0.0, "achievements/c": 0.09, "other": 5}
    assert suite_scores("CrafterReward-v1", rates) == {"crafter_score": pytest.approx((100 * 1 * 10) ** (1 / 3) - 1)}


def test_a_crafter_run_gives_its_score(ngu, monkeypatch):
    monkeypatch.setattr(make, "PROBE_STEPS", 4)
    small = sets(*TINY, "env_args.area=[9, 9]", "env_args.length=4", "actor.envs=1", "evaluator.share=0")
    assert not ngu("train", "Crafter", "--agent", "r2d2", "--serial", "--frames", 8, "--run-dir", "run", *small).status
    row = rows_of("run/episodes.jsonl")[0]
    assert (len(row["info"]), row["length"]) == (22, 4)
    wood = {name: float(name.endswith("/collect_wood")) for name in row["info"]}
    rows = [row | {"info": wood}, row | {"info": dict.fromkeys(wood, 0)}, row | {"info": wood, "source": "evaluator"}]
    Path("run/episodes.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    info = json.loads(ngu("eval", "run", "--episodes", 1, "--json").out)["info"]
    assert ("crafter_score" in info, info["training/crafter_score"]) == (True, pytest.approx(51 ** (1 / 22) - 1))


def test_vizdooms_time_limit_is_a_truncation_and_no_success(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # it writes its own settings there
    with closing(make_plain(settings_for(identify("MyWayHome").name, "env_args.episode_timeout=20"))) as env:
        env.reset(seed=0)
        while not any((result := env.step(1))[2:4]):
            pass
    screen = result[0]["screen"]
    assert (screen.shape, screen.any(), *result[2:]) == ((36, 48, 3), True, False, True, {"success": False})


class Dungeon(gymnasium.Env):
    """As MiniHack: it reuses its arrays, clears them at the end, and is seeded by a method of its own."""

    __module__ = "minihack.base"
    action_space, level = spaces.Discrete(2), 0
    observation_space = spaces.Dict(
        chars_crop=spaces.Box(0, 255, (9, 9), np.uint8), message=spaces.Box(0, 255, (8,), np.uint8)
    )

    def seed(self, core, disp, reseed):
        self.level = core % 200 + 1

    def reset(self, seed=None, options=None):
        self.shown = {"chars_crop": np.full((9, 9), self.level, np.uint8), "message": np.zeros(8, np.uint8)}
        return self.shown, {}

    def step(self, action):
        self.shown["chars_crop"][:] = 0
        return self.shown, 0.0, True, False, {"end_status": Status.TASK_SUCCESSFUL if action else Status.ABORTED}


def test_minihack_is_seeded_read_as_ids_and_tells_its_endings_apart(monkeypatch):
    monkeypatch.setitem(sys.modules, "minihack", types.ModuleType("minihack"))
    importlib.import_module("ngu.envs.suites.nethack")
    monkeypatch.setitem(gymnasium.registry, "Dungeon-v0", gymnasium.envs.registration.EnvSpec("Dungeon-v0", Dungeon))
    envs = make_gym("Dungeon-v0", {}, 3)
    assert [block.kind for block in envs.spec.blocks] == ["grid", "text"]
    levels = envs.reset(np.array([1, 1, 2])).observation[:, 0].tolist()
    assert levels[0] == levels[1] != levels[2]
    end = envs.step(np.array([0, 1, 1]))
    assert (end.last.all(), end.terminal.tolist(), end.observation[0, 0]) == (True, [False, True, True], levels[0])
    assert [end.info(index)["success"] for index in range(3)] == [0, 1, 1]
