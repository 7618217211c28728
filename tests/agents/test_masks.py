import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import TINY, Rig, sets, tiny

from ngu import api
from ngu.agents.actor_critic.loss import actor_critic_loss
from ngu.agents.agent import Agent
from ngu.agents.batch import Rows
from ngu.agents.q_learning.td import TemporalDifference
from ngu.config.errors import BadInput
from ngu.config.spaces import UNRECORDED
from ngu.config.spec import EnvSpec
from ngu.envs.make import make_envs
from ngu.envs.masks import MaskReader
from ngu.replay.sequence import ROW

DOORS = "masked:Doors"
RANDOM = ["noise.epsilon=0.5", "noise.max_repeat=9", "noise.random_steps=60", "evaluator.epsilon=0.5"]


@pytest.mark.parametrize(
    ("agent", "where", "pairs"),
    [
        ("ngu", "info", [*RANDOM, "learner.returns=retrace"]),
        ("dqn", "observation", ["evaluator.epsilon=0.5"]),
        ("a3c", "info", []),
        ("nec", "observation", ["learner.n_step=3", "dictionary.capacity=500"]),
    ],
)
def test_no_forbidden_action_is_sent_in_training_scoring_or_by_an_exported_file(ngu, agent, where, pairs):
    options = "--agent", agent, "--env-arg", f"where={where}", *sets(*TINY, *pairs)
    trained = ngu("train", DOORS, "--serial", "--frames", 200, "--run-dir", "run", *options)
    assert trained.status == 0, trained.err
    assert api.evaluate("run", 2).lengths == [7, 7]
    about, loaded = api.export("run", "policy.onnx"), api.load("run")
    session, env = onnxruntime.InferenceSession("policy.onnx"), loaded.make_env()
    observation, info = env.reset(seed=0)
    inputs = {name: np.zeros(**form) for name, form in about["state"].items()} | {"previous_action": np.array(0)}
    inputs |= {"observation.steps": observation["steps"], "reward": np.zeros((), np.float32)}
    assert env.unwrapped.mask[loaded.act(observation) - 1]
    assert env.unwrapped.mask[loaded.act(dict(observation), 0, info) - 1]
    masks = [*np.eye(5, dtype=np.int8), np.zeros(5, np.int8)]
    assert [session.run(["action"], inputs | {"action_mask": mask})[0] for mask in masks] == [0, 1, 2, 3, 4, 5]
    if where == "info":
        with pytest.raises(BadInput, match="action_mask is missing"):
            loaded.act(dict(observation), 0, {})
        with pytest.warns(UserWarning, match="forbidden action may be chosen"):
            assert loaded.act(dict(observation)) in env.action_space


@pytest.mark.parametrize("repeat", [1, 9])
def test_random_actions_are_stored_with_their_chance_among_the_allowed(repeat):
    rig = Rig(tiny("noise.epsilon=1", f"noise.max_repeat={repeat}", "noise.random_steps=0", env=DOORS))
    assert set(rig.records()["rows"]["probability"][:, 4:].ravel()) == {0.5}


def rows_with(actions, probability=1.0):
    rows = np.zeros((len(actions), 1), ROW)
    rows["action"][:, 0], rows["probability"] = actions, probability
    return Rows.of(rows)


@pytest.mark.parametrize("returns", ["retrace", "peng", "soft-watkins", "nstep"])
def test_errors_are_those_of_an_environment_without_the_forbidden_action(returns):
    pairs = f"learner.returns={returns}", "learner.action_gap=0.5", "learner.target_epsilon=0.3"
    td, rows = TemporalDifference(tiny(*pairs, "learner.rescale_values=true")), rows_with([0, 1, 0, 0, 1, 1], 0.9)
    values = torch.randn(3, 6, 1, len(td.deviation), 3) + torch.tensor([0, 0, 50])
    allowed = torch.tensor([True, True, False]).expand(6, 1, 3)
    expected = td.errors(*values[..., :2].flatten(-2), rows)
    torch.testing.assert_close(td.errors(*values.flatten(-2), rows, allowed), expected)


def test_the_actor_critics_loss_is_that_of_the_allowed_actions():
    agent, rows = Agent(tiny("agent=a3c"), EnvSpec(None, 4, "float32", 3)), rows_with([0, 1, 0, 1])
    outputs = torch.randn(4, 1, 4, requires_grad=True)
    masked = actor_critic_loss(agent, outputs, rows, torch.tensor([True, True, False]).expand(4, 1, 3))
    without = actor_critic_loss(agent, outputs[..., [0, 1, 3]], rows)
    torch.testing.assert_close(masked, without)
    torch.testing.assert_close(*(torch.autograd.grad(loss, outputs) for loss, _ in (masked, without)))


def test_episodic_control_bootstraps_from_allowed_actions(monkeypatch):
    rig = Rig(tiny("agent=nec", "learner.n_step=1", "dictionary.capacity=500", env=DOORS))
    values = torch.arange(5.0).expand(4, 5)
    monkeypatch.setattr(rig.actor.player.policy, "_judge", lambda *_: (values, values))
    records = rig.records()
    reached, best = records["rows"][:, 4:], (records["observation"][:, 4:, -5:] * np.arange(5)).max(-1)
    expected = reached["reward"] + rig.settings.mixtures.gamma_exploit * best * ~reached["terminal"]
    np.testing.assert_allclose(records["target"], expected, rtol=1e-5)


def test_masks_of_several_choices():
    read = MaskReader(spaces.MultiDiscrete([2, 3]), None)
    for mask in [0, 1, 1, 0, 1], (np.array([0, 1]), [True, False, True]), np.array([[0, 0, 0], [1, 0, 1]]):
        assert read(None, {"action_mask": mask}).tolist() == [0, 0, 0, 1, 0, 1]
    for mask, cause in ([1, 1], "2 values"), ([0, -np.inf, 0, 0, 0], "-inf"), ([0, 0, 1, 1, 1], "is empty"):
        with pytest.raises(BadInput, match=cause):
            read(None, {"action_mask": mask}, truncated=True)


@pytest.mark.parametrize(("argument", "cause"), [("empty_at=3", "is empty"), ("silent_reset=true", "first reset")])
def test_a_broken_mask_is_refused(ngu, argument, cause):
    result = ngu("train", DOORS, "--serial", "--env-arg", argument)
    assert (result.status, cause in " ".join(result.err.split())) == (2, True)


def test_a_run_that_began_without_masks_goes_on_without(ngu):
    taxi = tiny(env=api.runs.resolve_named("Taxi", {}, print).env)
    envs = make_envs(taxi, 1)
    assert (envs.spec.masked, envs.spec.size) == (True, 506)
    for stored in UNRECORDED, replace(envs.spaces, info_mask=False):
        assert make_envs(taxi.with_spaces(stored), 1).spec == EnvSpec(None, 500, "uint8", 6)

    options = "--env-arg", "where=observation", "--env-arg", "silent_reset=true", "--run-dir", "run", "--frames", 30
    assert ngu("train", DOORS, "--serial", *options, *sets(*TINY, "readings.action_mask=vector")).status == 0
    manifest, config = json.loads(Path("run/manifest.json").read_text()), Path("run/config.toml")
    del manifest["spaces"]["info_mask"]  # as an earlier release stored it
    Path("run/manifest.json").write_text(json.dumps(manifest))
    config.write_text(config.read_text().replace('action_mask = "vector"', ""))
    assert api.load("run").spec == EnvSpec(None, 6, "float32", 5)
