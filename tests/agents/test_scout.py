"""The scout: what it is paid, what it learns from, and when it plays."""

import numpy as np
import pytest
import torch
from helpers import Rig, settings_for, tiny

from ngu.agents.agent import Agent
from ngu.agents.batch import Batch, Rows
from ngu.agents.exploration.random_actions import EzGreedy
from ngu.agents.q_learning.scout import Scout, Scouted
from ngu.agents.q_learning.td import TemporalDifference
from ngu.config.settings import NoiseSettings
from ngu.config.spec import EnvSpec
from ngu.config.unread import unread
from ngu.memory.places.scouting import Scouting
from ngu.replay.sequence import ROW

SPEC, LIVE = EnvSpec((12, 12, 1), 0, "uint8", 4), torch.ones(3, dtype=bool)


def agent57(*pairs):
    return tiny("agent=agent57", "network.scenes=4", *pairs, env="Breakout")


def counted(*steps):
    scouting = Scouting(3, 8, 40)
    scouting.begun.fill_(True)
    scouting.spend(torch.arange(3), ~LIVE, torch.tensor(steps), LIVE)
    return scouting


def paid(scouting, before, after, weight=0.0):
    before, after = (torch.tensor([place], dtype=torch.float32) for place in (before, after))
    return scouting.pay(before, after, torch.tensor([weight]), torch.tensor(5.0)).item()


def test_a_scene_is_rare_by_how_far_it_falls_short_of_the_time_in_the_typical_one():
    scouting, scenes = counted(900.0, 100.0, 0.0), torch.tensor([0, 1, 2, -1])
    assert scouting.rarity(scenes).tolist() == pytest.approx([0, 1 - 100 / (900**0.9 * 100**0.1), 1, 1])
    scouting.begun.fill_(False)
    assert not scouting.rarity(scenes).any()


def test_a_lone_scene_is_never_rare_and_is_still_counted_in_a_very_long_run():
    for steps in np.random.default_rng(0).uniform(1, 1e9, 100).tolist():
        scouting = counted(steps, 0.0, 0.0)
        before = scouting.steps[0].item()
        scouting.spend(torch.zeros(7, dtype=int), torch.zeros(7), torch.ones(7), LIVE)
        assert (scouting.rarity(torch.tensor([0])).item(), scouting.steps[0].item()) == (0, before + 7)


def test_once_begun_it_goes_on_where_the_updates_count_afresh():
    agent = Agent(agent57("noise.scout_after=4800"), SPEC)  # 100 updates
    scout, begun = Scout(agent), []
    for updates in 99, 100, 1:
        scout.after_update(updates)
        begun.append(agent.bonus.scouting.begun.item())
    assert begun == [False, True, True]


def test_a_cell_pays_by_how_seldom_it_was_entered_and_a_new_scene_pays_most():
    scouting = counted(900.0, 100.0, 0.0)
    for column, entries in (2, 9000.0), (4, 1000.0):
        paid(scouting, (0, 0, 1), (0, column, 1), entries)
    typical = 9000**0.9 * 1000**0.1
    rewards = [paid(scouting, (0, 1.9, 1), (0, column, 1)) for column in (2, 4, 6)]
    assert rewards == pytest.approx([typical / 9001, typical / 1001, 20], rel=1e-4)
    assert paid(scouting, (0, 0, 1), (0, 2, 2), 99.0) == pytest.approx(10)
    assert paid(scouting, (0, 0, -2), (0, 2, -2), 1e6) == 20
    assert scouting.entries.sum() == 10_099


@pytest.mark.parametrize(
    ("before", "after"),
    [((0, 0, 2), (1, 1, 1)), ((0, 0, 1), (0, 6, 1)), ((0, 0, 0), (0, 2, 1)), ((0, 0, 0), (0, 2, 0))],
    ids=["lingering", "a leap", "from a common scene", "a common scene"],
)
def test_what_is_neither_paid_nor_counted(before, after):
    scouting = counted(900.0, 100.0, 0.0)
    assert paid(scouting, before, after, 1.0) == 0
    assert not scouting.entries.any()


def test_a_scenes_counts_go_with_it():
    scouting = counted(900.0, 100.0, 5.0)
    paid(scouting, (0, 0, 1), (0, 2, 1), 7.0)
    scouting.spend(torch.tensor([2, -1]), torch.zeros(2), torch.ones(2), torch.tensor([True, False, True]))
    assert (scouting.steps.tolist(), scouting.entries.any()) == ([900, 0, 6], False)


def test_steps_are_counted_as_they_were_played_and_a_setback_stays_one():
    agent = Agent(agent57("noise.scout_after=0", "replay.importance_exponent=0.5"), SPEC)
    scout, rows, weights = Scout(agent), np.zeros((3, 3), ROW), []
    rows["intrinsic"][2, 0], rows["last"][0, 1] = -1, True
    agent.bonus.scouting.pay = lambda *step: weights.append(step[2].view(2, 3)) or torch.full((6,), 7.0)
    marks = torch.tensor([[False, False, True]] * 2)
    batch = Batch(torch.zeros(3, 3, 144), Rows.of(rows), None, torch.tensor([1, 0.5, 1]), marks=marks)
    assert scout(batch, batch.observation) is None
    scout.after_update(1)
    assert scout(batch, batch.observation).reward.tolist() == [[7, 7, 7], [-1, 7, 7]]
    np.testing.assert_allclose(weights[0], [[2.4, 0, 0], [2.4, 0.6, 0]], rtol=1e-6)


def test_its_value_has_its_own_reward_and_choice_and_the_others_are_as_without_it():
    plain = ("learner.rescale_values=false", "mixtures.count=2", "mixtures.gamma_bonus=0.5", "learner.action_gap=0")
    td = TemporalDifference(settings_for("Pong", "agent=agent57", *plain))
    rows, q = np.zeros((2, 1), ROW), torch.tensor([[[0.0] * 8], [[9, 1, 2, 6, 3, 4, 5, 7]]])
    rows["reward"], rows["intrinsic"] = 1, 8
    slot = torch.tensor([[False, True], [False, False]])
    without = td.errors(q, q, q, Rows.of(rows))
    scouted = td.errors(q, q, q, Rows.of(rows), None, Scouted(torch.tensor([[40.0]]), slot))
    assert (without[0, 0, 1], scouted[0, 0, 1]) == (8 / 4 + 2 / 2, 40 / 4 + 6 / 2)
    assert torch.equal(scouted[..., [0, 2, 3]], without[..., [0, 2, 3]])
    assert torch.equal(td.errors(q, q, q, Rows.of(rows), None, Scouted(torch.ones(1, 1), slot & False)), without)
    assert td.preferences(q[1].expand(2, -1), torch.tensor([0, 2])).tolist() == [[9, 1], [2, 6]]


def test_it_plays_near_the_best_score_as_often_as_the_scene_is_rare_and_is_never_bored():
    walk = EzGreedy(NoiseSettings(scouts=0.8, patience=1), 8000, np.random.default_rng(0))
    rows = np.zeros(8000, ROW)
    for reward in np.repeat([10, 8, 10, 7], 2000), 0, 0:
        rows["reward"] = reward
        walk.notice(rows)
    walk.plans.rarity = np.repeat([1, 0.5, 0, 1], 2000)
    assert walk.plans.scouting.reshape(4, -1).mean(1) == pytest.approx([0.8, 0.4, 0, 0], abs=0.03)
    wanders = walk.choose(np.zeros(8000, int), np.zeros(8000), 1000)[0] != 0
    assert (wanders[walk.plans.scouting].any(), wanders[~walk.plans.scouting].mean()) == (
        False,
        pytest.approx(0.25, abs=0.03),
    )


def test_far_below_the_best_score_it_plays_for_every_mixture_but_the_greedy_one():
    walk, rows = EzGreedy(NoiseSettings(scouts=1), 3, np.random.default_rng(0)), np.zeros(3, ROW)
    rows["reward"], rows["mixture"], walk.plans.rarity = [10, 1, 1], [0, 0, 1], np.ones(3)
    walk.notice(rows)
    assert walk.plans.scouting.tolist() == [True, False, True]


def test_it_takes_over_from_the_greedy_mixture_after_a_setback_in_a_rare_scene_until_a_reward():
    walk, rows, played = EzGreedy(NoiseSettings(scouts=1), 2, np.random.default_rng(0)), np.zeros(2, ROW), []
    for reward, intrinsic, rarity in (0, -1, 0), (0, 0, 1), (0, -1, 1), (0, 0, 1), (1, 0, 1):
        rows["reward"], rows["intrinsic"], walk.plans.rarity = [100, reward], intrinsic, np.full(2, rarity)
        rows["first"] = not played
        walk.notice(rows)
        played.append(walk.plans.scouting[1])
    assert played == [False, False, True, True, False]


def trained(*pairs):
    rig = Rig(agent57("actor.refresh_steps=1", *pairs))
    for _ in range(3):
        rig.learner.update(rig.batch())
        rig.store.publish(rig.learner.weights())
    return rig


def test_until_it_begins_the_learner_learns_as_without_it():
    waiting, without = Rig(agent57()), Rig(agent57("noise.scouts=0"))
    for _ in range(3):
        batch = without.batch()
        for rig in waiting, without:
            rig.learner.update(batch)
    torch.testing.assert_close(
        waiting.learner.agent.q.state_dict(), without.learner.agent.q.state_dict(), rtol=0, atol=0
    )
    assert not waiting.learner.agent.bonus.scouting.steps.any()


def test_once_it_has_begun_an_actor_in_a_rare_scene_plays_by_its_value():
    rig = trained("noise.scout_after=0", "noise.scouts=1")
    scouting = rig.learner.agent.bonus.scouting
    assert scouting.steps.sum() > 0
    scouting.steps.zero_()
    rig.learner.updates += 1
    rig.store.publish(rig.learner.weights())
    rig.actor.weights.tick()
    moment = rig.actor.player.step()
    assert rig.actor.player.policy.wandering.plans.scouting.all()
    np.testing.assert_array_equal(moment.q, moment.outputs.reshape(len(moment.q), -1, 2, moment.q.shape[1])[:, 0, 1])


def test_a_run_may_take_scouts_on_or_give_them_up():
    scouts, none, other = (Agent(agent57(f"noise.scouts={share}"), SPEC) for share in (0.8, 0, 0.5))
    scouts.load_weights(none.dump_weights())
    assert not scouts.bonus.scouting.steps.any()
    scouts.bonus.scouting.steps += 3
    for agent in none, other:
        agent.load_weights(scouts.dump_weights())
    assert other.bonus.scouting.steps.tolist() == [3] * 4


@pytest.mark.parametrize("pair", ["bonus.kind=ngu", "mixtures.count=1"])
def test_an_agent_that_cannot_scout_runs_without_and_says_so(pair):
    settings = agent57("noise.scouts=0.8", pair)
    assert not settings.scouts
    assert "noise.scouts" in unread(settings, ["noise.scouts"])
