from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu import api
from ngu.agents.q_learning.td import TemporalDifference
from ngu.config.errors import BadInput
from ngu.memory.rescoring import rescored
from ngu.models.moments import RunningMoments


@pytest.mark.parametrize("size", [1e-8, 1, 1e4])
def test_the_bonus_keeps_its_size_and_the_leap_to_a_new_episode_has_no_say(size):
    errors, valid = size * torch.tensor([[1.0, 4], [4, 1e6], [7, 4]]), torch.tensor([[1, 1], [1, 0], [1, 1]]).bool()
    found = rescored(errors, valid, RunningMoments((), 100))
    np.testing.assert_allclose(found, [[-(3**0.5), 0], [0, 0], [3**0.5, 0]], atol=1e-5)


def test_one_huge_error_pays_ten_deviations_and_equal_errors_nothing():
    errors, valid = torch.ones(400, 1), torch.ones(400, 1, dtype=torch.bool)
    assert not rescored(errors, valid, RunningMoments((), 1000)).any()
    errors[0] = 1e6
    assert rescored(errors, valid, RunningMoments((), 1000))[0].item() == 10


@pytest.mark.parametrize("agent", ["rnd", "icm"])
def test_the_learner_ignores_a_stale_bonus_and_pays_as_an_actor_with_its_weights_does(agent, monkeypatch):
    rig, paid, errors = Rig(tiny(f"agent={agent}")), [], TemporalDifference.errors
    monkeypatch.setattr(TemporalDifference, "errors", lambda *given: paid.append(given[4]) or errors(*given))
    batch, learner = rig.batch(), rig.learner
    stale = replace(batch, rows=batch.rows._replace(intrinsic=torch.full_like(batch.rows.intrinsic, 1e3)))
    monkeypatch.setattr(learner.agent.inputs, "update", lambda _: None)
    learner.loss(stale)

    burn_in, scorer = rig.settings.replay.burn_in, learner.agent.bonus.scorer(rig.settings.actor.envs)
    rows, scored = paid[-1], []
    with torch.no_grad():
        for t, features in enumerate(learner.agent.inputs(batch.observation[burn_in:])):
            scorer.acted(rows.action[t].numpy())
            scored.append(scorer.score(features, rows.first[t].numpy() | (t == 0))[0])
    real = ~rows.last[:-1]
    assert rows.intrinsic[1:][real].std() > 0.5
    np.testing.assert_allclose(rows.intrinsic[1:][real], np.array(scored)[1:][real], atol=1e-3)


def test_a_bonus_without_a_learner_refuses_to_be_rescored():
    space = gymnasium.spaces.Discrete(2)
    with pytest.raises(BadInput, match="no replay to rescore"):
        api.NGUBonus(space, space, settings={"bonus.kind": "rnd", "bonus.rescore": True})
