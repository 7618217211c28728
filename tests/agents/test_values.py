"""Split values, a value for every mixture, and the reward's scale."""

import numpy as np
import pytest
import torch
from helpers import Rig, settings_for, tiny

from ngu.agents.batch import Rows
from ngu.agents.exploration.mixtures import mixtures
from ngu.agents.q_learning.td import TemporalDifference
from ngu.replay.sequence import ROW

PLAIN = ("size=paper", "learner.rescale_values=false", "mixtures.count=2", "mixtures.beta=2")
HALVES = ("mixtures.gamma_exploit=0.5", "mixtures.gamma_explore=0.25")
SPLIT, ALL = "mixtures.split_values=true", "mixtures.train_all=true"


def td_for(*pairs):
    return TemporalDifference(settings_for("Pong", *PLAIN, *HALVES, *pairs))


def rows_with(shape, **fields):
    rows = np.zeros(shape, ROW)
    for name, values in ({"probability": 1} | fields).items():
        rows[name] = values
    return Rows.of(rows)


@pytest.mark.parametrize(
    ("mixture", "more", "expected"),
    [
        (0, [], [1 + 8 / 2, 30 + 0 / 2]),  # greedy on [8, 4]
        (1, [], [1 + 4 / 4, 30 + 12 / 4]),  # greedy on [8, 4] + 2 * [0, 12]
        (1, ["mixtures.gamma_bonus=0.75", "bonus.scale=0.1"], [1 + 4 / 4, 3 + 12 * 0.75]),
    ],
)
def test_each_part_learns_its_own_reward_under_one_policy(mixture, more, expected):
    q = torch.tensor([[[0.0] * 4], [[8, 4, 0, 12]]])
    rows = rows_with((2, 1), reward=1, intrinsic=30, mixture=mixture)
    assert td_for(SPLIT, "learner.returns=peng", *more).errors(q, q, q, rows).tolist() == [[pytest.approx(expected)]]


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("kind", ["retrace", "peng", "nstep"])
def test_every_mixture_learns_from_a_sequence_as_if_it_had_played_it(kind, parts):
    random, shape = np.random.default_rng(0), (7, 5)
    last = random.random(shape) < 0.2
    fields = {name: random.random(shape) for name in ("reward", "intrinsic", "probability")}
    fields |= {"action": random.integers(3, size=shape), "last": last, "terminal": last & (random.random(shape) < 0.5)}
    q, choices = torch.randn(3, *shape, 2, parts * 3), [f"learner.returns={kind}", *[SPLIT] * (parts - 1)]
    td, rows = td_for(ALL, *choices), rows_with(shape, mixture=random.integers(2, size=shape), **fields)
    together = td.errors(*q.flatten(-2), rows)
    alone = [td_for(*choices).errors(*q[..., j, :], rows_with(shape, mixture=j, **fields)) for j in range(2)]
    torch.testing.assert_close(together, torch.dstack(alone))
    torch.testing.assert_close(td.loss(together), sum(e.square().reshape(6, 5, -1).sum((0, 2)) for e in alone) / 2)


def test_logarithmic_rewards_keep_their_sign_and_order():
    rows = rows_with((4, 1), reward=[[0], [np.e - 1], [1 - np.e**2], [np.e**7 - 1]])
    assert td_for("learner.reward_log=25").normalise(rows).reward[:, 0].tolist() == pytest.approx([0, 25, -50, 175])
    assert torch.equal(td_for().normalise(rows).reward, rows.reward)


def test_clipped_rewards_lie_within_1_and_a_clipped_error_pulls_no_harder_than_1():
    td, rows = (
        td_for("learner.clip_rewards=true", "learner.clip_errors=true"),
        rows_with((3, 1), reward=[[9], [-2], [0.5]]),
    )
    assert td.normalise(rows).reward[:, 0].tolist() == [1, -1, 0.5]
    errors = torch.tensor([[0.5], [1], [-30]], requires_grad=True)
    (loss := td.loss(errors)).backward()
    assert (loss.item(), errors.grad[:, 0].tolist()) == (0.25 + 1 + 59, [1, 2, -2])


def test_a_mixture_acts_on_its_own_outputs():
    q = torch.tensor([[1.0, 2, 30, 40, 5, 6, 70, 80]] * 2)
    assert td_for(SPLIT, ALL).preferences(q, torch.tensor([1, 0])).tolist() == [[5 + 140, 6 + 160], [1, 2]]


def test_the_action_gap_lowers_worse_actions_in_the_mixture_without_a_bonus_alone():
    q = torch.tensor([[[10.0, 6]] * 3, [[0, 0]] * 3])
    rows = rows_with((2, 3), action=[0, 1, 1], mixture=[0, 0, 1], reward=1)
    assert td_for("learner.action_gap=0.75").errors(0 * q, q, q, rows).tolist() == [[1, 1 - 0.75 * 4, 1]]


def test_a_geometric_ladder_of_betas():
    beta, _ = mixtures(settings_for("Pong", "mixtures.count=4", "mixtures.beta=8", "mixtures.beta_ratio=0.25"))
    assert beta.tolist() == [0, 0.5, 2, 8]


def test_rewards_are_measured_against_the_richest_sequence_that_the_learner_has_seen():
    td = td_for("learner.reward_size=10")

    def scaled(rewards, **learn):
        return td.normalise(rows_with(np.shape(rewards), reward=rewards), **learn).reward.tolist()

    assert scaled([[0, 0]], learn=True) == [[0, 0]]
    assert scaled([[1e-20, -3]]) == [[10, -10]]
    assert scaled([[-1], [3]]) == [[-2.5], [7.5]]
    assert scaled([[3, 2], [-1, 0]], learn=True) == [[7.5, 5], [-2.5, 0]]
    assert scaled([[1, 400]]) == [[2.5, 10]]
    assert scaled([[1, 2]], learn=True) == [[2.5, 5]]
    assert scaled([[2.0**127]] * 3, learn=True) == [[pytest.approx(5)]] * 3  # their sum is beyond float32


def test_training_is_the_same_at_any_scale_of_reward():
    def trained(prize):
        rig = Rig(tiny(f"env_args.prize={prize}", "actor.refresh_steps=1", env="toys:Recall-v0"))
        for _ in range(5):
            rig.learner.update(rig.batch())
            rig.store.publish(rig.learner.weights())
        assert rig.learner.agent.td.largest_reward >= prize
        return rig.learner.agent.q.state_dict()

    torch.testing.assert_close(trained(2.0**-30), trained(2.0**30), rtol=0, atol=0)


def test_extra_epsilon_spares_mixture_0_and_is_most_often_small():
    policy = Rig(tiny("actor.envs=8")).actor.player.policy
    drawn = []
    for _ in range(500):
        policy.begin_episodes(np.ones(8, bool))
        drawn += zip(policy.mixture, policy.epsilon - 0.01, strict=True)
    mixture, extra = np.transpose(drawn)
    assert not extra[mixture == 0].any()
    np.testing.assert_allclose(np.quantile(extra[mixture > 0], [0, 0.5, 1]), [0, 0.1, 0.4], atol=0.015)
