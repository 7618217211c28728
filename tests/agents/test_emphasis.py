"""Replay's emphasis on the scenes that are rare and dangerous."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.agents.q_learning.emphasis import emphasis, emphasised_weights
from ngu.config.unread import unread
from ngu.memory.places.hazards import Hazards

LIVE = torch.ones(3, dtype=bool)


def agent57(*pairs):
    return tiny("agent=agent57", "network.scenes=4", *pairs, env="Breakout")


def counted(*scenes):
    """Each is its steps, and how many of them were setbacks."""
    hazards, weights = Hazards(3), [count for steps, setbacks in scenes for count in (steps - setbacks, setbacks)]
    rows = torch.arange(len(weights))
    hazards.update(rows // 2, rows % 2 == 1, torch.tensor(weights).float(), LIVE)
    return hazards


def rig_with(hazard, *pairs):
    """Every scene has this hazard, for the actor and the learner."""
    rig = Rig(agent57("noise.scout_after=0", *pairs))
    for agent in rig.learner.agent, rig.actor.weights.agent:
        agent.bonus.hazard = lambda features: torch.full((len(features),), hazard)
    return rig


def test_a_scene_counts_for_being_rare_and_for_setting_back():
    typical = 8999**0.9 * 499**0.1  # about one step in a hundred is a setback
    hazards = counted((8999, 60), (499, 40), (499, 0))(torch.tensor([0, 1, 2, -1]))
    expected = [typical / 9000 * 61 / 91, typical / 500 * 41 / 6, typical / 500 / 6, typical]
    assert hazards.tolist() == pytest.approx(expected, rel=0.003)


@pytest.mark.parametrize("setbacks", [0, 3, 500])
def test_a_lone_scene_is_typical(setbacks):
    assert counted((5000, setbacks))(torch.tensor([0])).item() == pytest.approx(1, abs=1e-3)


def test_the_counts_fade_and_a_scene_that_is_gone_is_forgotten():
    hazards = counted((100, 10), (100, 10))
    hazards.update(torch.tensor([-1]), torch.tensor([True]), torch.tensor([1e6]), torch.tensor([True, False, True]))
    assert hazards.counts.flatten().tolist() == pytest.approx([100 / math.e, 10 / math.e, 0, 0, 0, 0])


def test_until_the_scout_begins_nothing_is_emphasised():
    rig = Rig(agent57())
    for _ in range(3):
        rig.learner.update(batch := rig.batch())
    agent = rig.learner.agent
    assert emphasis(agent, agent.inputs(batch.observation[-1])).unique().tolist() == [1]


def test_the_learner_counts_the_setbacks_that_it_replays():
    rig = Rig(agent57("noise.scout_after=0"))
    for _ in range(3):
        rig.learner.update(batch := rig.batch())
    counts = rig.learner.agent.bonus.scouting.hazards.counts.zero_()
    rig.learner.update(replace(batch, rows=batch.rows._replace(intrinsic=batch.rows.intrinsic * 0 - 1)))
    assert counts[:, 1].sum() == counts[:, 0].sum() > 0


@pytest.mark.parametrize(("hazard", "factor"), [(0.2, 1), (4.0, 4), (500.0, 30)])
def test_actor_and_learner_raise_priorities_alike_up_to_the_limit(hazard, factor):
    def priorities(rig):
        while (parcel := rig.actor.step()) is None:
            pass
        return np.concatenate([parcel.priorities, rig.learner.update(rig.batch())])

    plain = priorities(rig_with(hazard, "replay.emphasis=1", "replay.priority_exponent=0"))
    np.testing.assert_allclose(priorities(rig_with(hazard, "replay.priority_exponent=0")), factor * plain, rtol=1e-5)


def test_the_loss_does_not_correct_for_it_and_a_route_has_none():
    rig, factors = Rig(agent57()), torch.tensor([1.0, 20, 5, 9])
    errors, marks = torch.tensor([1.0, 1, 3, 1]), torch.tensor([[False, False, False, True]])
    weights = ((errors * factors) ** 0.9) ** -0.6
    batch = replace(rig.batch(), weights=weights, marks=marks)
    expected = [1, 1, 3**-0.54, 9**-0.54]
    assert emphasised_weights(rig.learner.agent, batch, factors).tolist() == pytest.approx(expected)


def test_without_a_scout_it_is_said_to_be_unread():
    assert "replay.emphasis" in unread(agent57("noise.scouts=0"), ["replay.emphasis"])
    assert not unread(agent57(), ["replay.emphasis"])
