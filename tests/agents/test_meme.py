"""MEME's switches, against values worked out by hand."""

import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.agents.batch import Rows
from ngu.agents.q_learning.td import TemporalDifference
from ngu.replay.sequence import ROW

PLAIN = ["learner.rescale_values=false", "learner.reward_size=0", "learner.action_gap=0", "bonus.scale=1"]
ONE = [*PLAIN, "agent=noisy-r2d2", "mixtures.gamma_exploit=0.5"]
SPLIT = [*PLAIN, "agent=agent57", "mixtures.count=2", "mixtures.beta=1", "mixtures.gamma_bonus=0.5"]


def rows(count, **fields):
    made = np.zeros((count, 1), ROW)
    for name, values in fields.items():
        made[name][:, 0] = values
    return Rows.of(made)


@pytest.mark.parametrize(("tolerance", "first_target"), [(0.2, 1 + 0.5 * (0.5 * 10 + 0.5 * 4)), (0.05, 1 + 0.5 * 10)])
def test_soft_watkins_cuts_a_trace_only_for_a_clearly_worse_action(tolerance, first_target):
    pairs = "learner.returns=soft-watkins", "learner.trace_lambda=0.5", f"learner.trace_tolerance={tolerance}"
    q = torch.tensor([[0.0, 3], [9, 10], [4, 1]])[:, None]  # the second action taken is 10% worse than the best
    errors = TemporalDifference(tiny(*ONE, *pairs)).errors(q, q, q, rows(3, reward=[0, 1, 2]))
    assert errors[:, 0].tolist() == pytest.approx([first_target - 0, 2 + 0.5 * 4 - 9])


def test_errors_are_divided_by_the_larger_of_the_batch_and_the_running_deviation():
    td = TemporalDifference(tiny(*ONE, "learner.normalise_errors=true"))
    errors, steps = torch.tensor([[1.0], [0], [5]]), rows(4, last=[False, True, False, False])
    assert td.steady(errors, None, steps)[0].flatten().tolist() == [0.5, 0, 2.5]  # 1 and 5 deviate by 2
    assert td.steady(errors / 1000, None, steps)[0][2].item() == pytest.approx(0.005 / 0.01)
    for _ in range(100):
        td.steady(10 * errors, None, steps, learn=True)
    assert td.steady(errors, None, steps)[0][0].item() == pytest.approx(1 / (20 * (1 - 0.99**100)), rel=1e-4)


def test_the_trust_region_masks_only_steps_that_are_outside_it_and_heading_away():
    td = TemporalDifference(tiny(*ONE, "learner.trust_region=2", "learner.target_period=10"))
    errors = torch.tensor([1.0, -1, 1, -1, 1, -1])[:, None]  # deviation 1
    drift = torch.tensor([3.0, 3, -3, -3, 1.9, -1.9, 0])[:, None, None] * torch.tensor([0.0, 1])
    ranked, trained = td.steady(errors, drift, rows(7, action=1))
    assert trained.flatten().tolist() == [0, -1, 1, 0, 1, -1]
    assert ranked.flatten().tolist() == errors.flatten().tolist()


def test_with_a_trust_region_the_online_network_gives_the_targets():
    def loss(*pairs, shift=0.3):
        rig = Rig(tiny("learner.target_period=100", *pairs))
        batch = rig.batch()
        for weight in rig.learner.loss.target.parameters():
            weight.add_(shift)
        return rig.learner.loss(batch).logged["q_loss"].item()

    plain = Rig(tiny())
    online = plain.learner.loss(plain.batch()).logged["q_loss"].item()
    assert loss("learner.trust_region=1e9") == pytest.approx(online)
    assert min(loss("learner.trust_region=1e-9", shift=shift) for shift in (0.3, -0.3)) < 0.9 * online
    assert loss() != pytest.approx(online)


def test_the_mixture_that_played_gets_its_own_share_of_the_loss():
    errors = torch.tensor([[[1.0, 2, 3, 4]]])  # mixture 0's two parts, then mixture 1's
    td = TemporalDifference(tiny(*SPLIT, "mixtures.own_share=0.5"))
    assert td.loss(errors, rows(2, mixture=1)).item() == 0.5 * 25 + 0.5 * (5 + 25) / 2


def test_a_setback_ends_the_intrinsic_return_alone():
    pairs = "bonus.setbacks=true", "bonus.kind=places", "network.scenes=4", "mixtures.gamma_explore=0.5"
    td, q = TemporalDifference(tiny(*SPLIT, *pairs)), torch.full((2, 1, 2 * 2 * 3), 8.0)
    for bonus, target in ((2, 2 + 4), (-1, -1)):
        assert (td.errors(q, q, q, rows(2, intrinsic=bonus))[0, 0, 2:] + 8).tolist() == [4, target]


def test_two_trunks_share_nothing():
    rig = Rig(tiny("agent=agent57", "network.trunks=2"))
    q, batch = rig.learner.agent.q, rig.batch()
    assert batch.state.shape[1] == 4
    hidden = rig.learner.loss.unroll(q, rig.learner.agent.inputs(batch.observation), batch)
    q.head(hidden).unflatten(-1, (4, 2, -1))[..., 1, :].square().sum().backward()
    trained = {name for name, weight in q.named_parameters() if weight.grad is not None and weight.grad.any()}
    assert "intrinsic.encoder.join.weight" in trained
    assert all("intrinsic" in name for name in trained)
