"""The size large, which is small with a few settings replaced."""

import pytest
import torch
from helpers import settings_for

from ngu.agents.agent import Agent
from ngu.config import layers
from ngu.config.spec import EnvSpec
from ngu.config.text import flatten
from ngu.envs.summary import summary
from ngu.models.encoders.impala import Residual

SCREEN = EnvSpec((84, 84, 1), 0, "uint8", 4)
RESIZED = {
    *(f"network.{name}" for name in ("image_size", "residual_channels", "width", "head_width")),
    *("size", "bonus.image_size", "replay.capacity", "replay.ratio", "learner.batch_size", "actor.inference"),
    *("actor.envs", "learner.publish_period"),
}


@pytest.mark.parametrize("env", ["Pong", "CartPole-v1", "DiscoMaze-v0"])
def test_every_agent_keeps_the_rest_of_its_tuning(env):
    for agent in layers.AGENTS:
        small, large = (
            flatten(settings_for(env, f"agent={agent}", f"size={s}").model_dump()) for s in ("small", "large")
        )
        assert {key for key in small if small[key] != large[key]} <= RESIZED
        assert large["learner.batch_size"] > small["learner.batch_size"]
        assert large["network.head_width"] >= small["network.head_width"]


def test_it_replaces_an_agents_tables_for_small_but_not_its_own_or_those_for_large(monkeypatch):
    small = {"small.network.width": 1, "small.atari.learner.batch_size": 2, "small.atari.noise.patience": 3}
    own = {"learner.method": layers.AGENTS["ngu"]["learner.method"], "network.head_width": 4}
    monkeypatch.setitem(layers.AGENTS, "mine", small | own | {"large.atari.replay.ratio": 5})
    s = settings_for("Pong", "agent=mine", "size=large")
    assert (s.network.width, s.learner.batch_size) == (512, 64)
    assert (s.noise.patience, s.network.head_width, s.replay.ratio) == (3, 4, 5)


@pytest.mark.parametrize(
    ("spec", "residual"),
    [
        (EnvSpec((40, 40, 3), 2, "uint8", 4), 6),
        (EnvSpec((7, 7, 3), 0, "uint8", 4), 0),
        (EnvSpec(None, 4, "float32", 2), 0),
    ],
)
def test_only_a_picture_gets_the_residual_trunk(spec, residual):
    agent = Agent(settings_for("CartPole-v1", "size=large"), spec)
    assert sum(isinstance(module, Residual) for module in agent.modules()) == residual
    assert ("impala" in summary(agent.settings, spec, None)) == bool(residual)
    assert agent.q.encoder(torch.zeros(3, 2, spec.size)).shape == (3, 2, 256)


def test_the_network_sees_the_whole_screen_and_the_bonus_what_it_sees_at_small():
    screens = torch.zeros(2, 84, 84, dtype=torch.uint8)
    screens[1, 21:30, 60:63] = 200
    sights = []
    for size in ("small", "large"):
        agent = Agent(settings_for("Pong", f"size={size}"), SCREEN)
        features = agent.inputs(screens.flatten(1))
        agent.inputs.update(features[:1])
        sights.append(agent.bonus.see(features[1:]))
    assert features.shape == (2, 84 * 84)
    torch.testing.assert_close(sights[0].foreground, sights[1].foreground)
    torch.testing.assert_close(sights[0].place, sights[1].place, atol=1.5, rtol=0)
