import sys
from types import ModuleType

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from helpers import TINY, rows_of, sets

from ngu.config.errors import BadInput, NotFinite
from ngu.envs.gym import make_gym

SHORT = ["--serial", "--run-dir", "run", "--frames", 100, *sets(*TINY)]


def box(dtype, *shape):
    return Box(0, 1, shape or (2,), dtype)


@pytest.mark.parametrize(
    ("space", "value", "words"),
    [
        (box(np.uint8), np.float32([0.5, 0]), ["0.5 (float32)", "uint8"]),
        (box(np.uint8, 6, 6), np.full((6, 6), 0.5), ["0.5 (float64)", "uint8"]),
        (box(np.uint8), [0, 256], ["256 (int64)", "uint8"]),
        (box(np.uint8), [0, -1], ["-1 (int64)", "uint8"]),
        (box(np.bool_), [0, 2], ["2 (int64)", "bool"]),
        (box(np.int32), [0, 2**40], [str(2**40), "int32"]),
        (box(np.int64), [0, 2**70], ["e+21", "int64"]),
        (box(np.float16), [0, 1e6], ["1000000.0", "float16"]),
        (box(np.float32), [0, 1e300], ["1e+300 (float64)", "float32"]),
        (box(np.float64), [0, 1e300], ["1e+300 (float64)", "float32"]),
        (box(np.float32), [0, 1j], ["1j", "real numbers"]),
        (box(np.float32), None, ["None"]),
        (box(np.float32), ["0", "1"], ["'0'"]),
        (box(np.uint8, 3, 6, 7), np.zeros((6, 7, 3), np.uint8), ["(6, 7, 3)", "(3, 6, 7)"]),
        (Discrete(3), 3, ["returned 3", "Discrete(3)"]),
        (Discrete(3, start=1), 0, ["returned 0", "Discrete(3, start=1)"]),
        (Discrete(3), 1.5, ["1.5", "int64"]),
        (MultiDiscrete([2, 3]), [2, 0], ["returned 2", "MultiDiscrete([2, 3])"]),
        (MultiBinary(2), [0, -1], ["returned -1", "MultiBinary"]),
        (Dict(a=Tuple([box(np.uint8)])), {"a": ([0.5, 0],)}, ["a/0", "uint8"]),
        (Dict(a=box(np.uint8)), {"b": [0, 0]}, ["no a"]),
    ],
)
def test_a_value_that_its_space_cannot_hold_is_refused(stepped, space, value, words):
    with pytest.raises(BadInput) as refusal:
        stepped(observation_space=space, show=lambda _: value)
    assert all(word in str(refusal.value) for word in words), refusal.value


@pytest.mark.parametrize(
    ("space", "value", "flat"),
    [
        (box(np.uint8), [3.0, 255.0], [3, 255]),
        (box(np.float32), np.float64([1.25, -0.5]), [1.25, -0.5]),
        (box(np.float32), torch.tensor([0.5, 1], requires_grad=True), [0.5, 1]),
        (box(np.float32), np.array([0.5, 1], object), [0.5, 1]),
        (box(np.float32), np.float32([[0.5, 1]]), [0.5, 1]),
        (box(np.int64), (np.True_, np.False_), [1, 0]),
        (box(np.int64), [2**40, 0], [2**40, 0]),
        (box(np.float32, 1), 0.5, [0.5]),
        (Discrete(3, start=-1), np.float32([1]), [0, 0, 1]),
        (Discrete(2), np.True_, [0, 1]),
        (MultiDiscrete([2, 2], start=[0, 5]), [1, 5], [0, 1, 1, 0]),
        (Dict(a=MultiBinary(2)), {"a": [True, False], "more": "text"}, [1, 0]),
    ],
)
def test_harmless_forms_are_read(stepped, space, value, flat):
    assert stepped(observation_space=space, show=lambda _: value).observation.tolist() == [flat]


def test_a_nan_is_not_turned_into_a_whole_number(stepped):
    with pytest.raises(NotFinite):
        stepped(observation_space=box(np.uint8), show=lambda _: [np.nan, 0])


@pytest.mark.parametrize("reward", [np.array([1.0]), [[1]], torch.ones(1, requires_grad=True), np.True_, np.int8(1)])
def test_a_reward_and_the_flags_may_come_in_brackets(stepped, reward):
    end = stepped(step=lambda env, _: (env.show(), reward, np.array([True]), torch.tensor([False]), None))
    assert (end.reward.tolist(), end.terminal.tolist()) == ([1], [True])


@pytest.mark.parametrize(("reward", "words"), [(np.ones(2), r"shape \(2,\) as a reward"), (None, "None as a reward")])
def test_a_reward_that_is_not_one_number_is_refused(stepped, reward, words):
    with pytest.raises(BadInput, match=words):
        stepped(pay=lambda *_: reward)


def test_environments_may_share_and_overwrite_one_buffer(script):
    buffer = np.zeros(1, np.float32)
    script(show=lambda _: np.add(buffer, 1, out=buffer))
    envs = make_gym("unruly:Scripted-v0", {}, 2)
    arrivals = [envs.reset(np.arange(2)), envs.step(np.zeros(2, int))]
    assert [arrival.observation.tolist() for arrival in arrivals] == [[[1], [2]], [[3], [4]]]


def test_changes_that_float32_would_hide_are_refused(ngu, script):
    script(observation_space=Box(0, 2**62, (1,), np.int64), show=lambda env: [2**60 + env.steps])
    result = ngu("train", "unruly:Scripted-v0", *SHORT)
    assert (result.status, "int64" in result.err, "float32" in result.err) == (2, True, True)


def test_a_huge_reward_is_scaled_or_else_the_setting_is_named(ngu, script):
    script(pay=lambda *_: 1e9)
    for options in (["--size", "paper"], ["--agent", "nec"]):
        result = ngu("config", "unruly:Scripted-v0", *options)
        assert (result.status, "1e+09" in result.err, "learner.reward_factor=1e-09" in result.err) == (2, True, True)
    assert ngu("config", "unruly:Scripted-v0").status == 0
    options = ["--agent", "dqn", *sets("learner.reward_size=0", "learner.reward_factor=1e-9", "tracking.log_frames=50")]
    assert ngu("train", "unruly:Scripted-v0", *SHORT, *options, "--frames", 200).status == 0
    assert {episode["score"] for episode in rows_of("run/episodes.jsonl")} == {5e9}
    assert 0 < rows_of("run/metrics.jsonl")[-1]["q_loss"] < 100


def test_a_huge_reward_that_comes_late_is_told_once(ngu, script):
    calls = iter(range(10**6))
    script(pay=lambda *_: -3e6 * (next(calls) > 256))
    result = ngu("train", "unruly:Scripted-v0", *SHORT, *sets("learner.reward_size=0"))
    assert (result.status, result.out.count("reach 3e+06")) == (0, 1)


OLD_SPACE = type("Discrete", (), {"__module__": "gym.spaces.discrete"})()


@pytest.mark.parametrize(
    ("hooks", "sign"),
    [
        ({"step": lambda env, _: (env.show(), 0, False, {})}, "four results"),
        ({"reset": lambda env: env.show()}, "does not take seed"),
        ({"reset": lambda env, **_: np.zeros(2)}, "reset does not return"),
        ({"observation_space": OLD_SPACE}, "gym.spaces"),
        ({"action_space": OLD_SPACE}, "gym.spaces"),
    ],
)
def test_old_gyms_interface_is_named_with_the_fix(ngu, script, hooks, sign):
    script(**hooks)
    result = ngu("train", "unruly:Scripted-v0", *SHORT)
    assert (result.status, sign in result.err, "old Gym" in result.err, "shimmy" in result.err) == (2, True, True, True)


@pytest.mark.parametrize(
    ("name", "source", "installed", "sign"),
    [
        ("absent", "import gym", False, "imports gym"),
        ("elsewhere", "import gym", True, "Gymnasium's registry has no elsewhere-v0"),
        ("classic", "import gymnasium\ngymnasium.register('classic-v0', object)", True, "not a gymnasium.Env"),
    ],
)
def test_a_module_for_old_gym_is_named(ngu, monkeypatch, tmp_path, name, source, installed, sign):
    monkeypatch.setitem(sys.modules, "gym", ModuleType("gym") if installed else None)
    (tmp_path / f"{name}.py").write_text(source)
    result = ngu("train", f"{name}:{name}-v0", *SHORT)
    assert (result.status, sign in result.err, "old Gym" in result.err) == (2, True, True), result.err
