import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.agents.exploration.random_actions import EzGreedy
from ngu.config.settings import NoiseSettings
from ngu.replay.sequence import ROW

ENVS, ACTIONS = 2000, 1000
GREEDY = np.zeros(ENVS, int)


def wandering(**settings):
    return EzGreedy(NoiseSettings(**settings), ENVS, np.random.default_rng(0))


def test_a_random_action_lasts_for_a_zipf_length_up_to_the_limit():
    walk = wandering(max_repeat=4)
    chosen = [walk.choose(GREEDY, np.full(ENVS, float(step == 0)), ACTIONS) for step in range(5)]
    going = [(action != 0).mean() for action, _ in chosen]
    tail = 1 - np.cumsum([0, 1, 1 / 4, 1 / 9]) * 6 / np.pi**2
    assert going == pytest.approx([*tail, 0], abs=0.03)
    (first, _), (second, probability) = chosen[:2]
    assert (second == first)[second != 0].all()
    assert (probability[second != 0] == 1 / ACTIONS).all()


@pytest.mark.parametrize(("field", "value"), [("reward", -1), ("intrinsic", 0.5), ("first", True)])
def test_a_dull_stretch_brings_random_actions_until_something_happens(field, value):
    walk, rows, shares = wandering(patience=2), np.zeros(ENVS, ROW), []
    for step in range(5):
        rows[field] = value * (step == 4)
        walk.notice(rows)
        shares.append((walk.choose(GREEDY, np.zeros(ENVS), ACTIONS)[0] != 0).mean())
    assert shares == pytest.approx([0, 0, 0.25, 0.25, 0], abs=0.03)


def test_the_handover_comes_early_only_in_an_episode_with_the_best_score_yet():
    walk = EzGreedy(NoiseSettings(handover=4, frontier=1), 3, np.random.default_rng(0))
    rows, handed = np.zeros(3, ROW), []
    for reward in ([0, 0, 0], [0, 0, 0], [5, 3, 0], [0, 0, 0], [0, 0, 0], [0, 3, 0], [0, 0, 0], [0, 0, 0]):
        rows["reward"] = reward
        walk.notice(rows)
        handed.append(np.flatnonzero(walk.handed_over).tolist())
    assert handed == [[], [], [], [], [0, 2], [2], [2], [0, 1, 2]]


def test_the_wait_at_the_frontier_is_spread_evenly_on_a_logarithmic_scale():
    walk, rows, shares = wandering(handover=99, frontier=2, frontier_spread=16), np.zeros(ENVS, ROW), []
    for step in range(34):
        rows["reward"] = step == 0
        walk.notice(rows)
        shares.append(walk.handed_over.mean())
    assert [shares[step] for step in (2, 4, 8, 16, 32)] == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.03)


def test_some_episodes_play_at_random_for_the_last_reward_of_the_best_and_for_no_other():
    walk, rows, shares = wandering(backtrack=0.3, frontier=1), np.zeros(ENVS, ROW), []
    for step, reward in enumerate([0, 1, 1, 1, *[0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0]]):
        rows["first"], rows["reward"] = step in (0, 4), reward
        walk.notice(rows)
        shares.append((walk.choose(GREEDY, np.zeros(ENVS), ACTIONS)[0] != 0).mean())
    assert shares == pytest.approx([0] * 12 + [0.3, 0.3, 0, 0, 0], abs=0.03)


def test_actors_play_at_random_until_the_learner_has_trained_on_the_warm_up():
    rig = Rig(tiny("noise.random_steps=144", "actor.refresh_steps=1"))  # (144 - 48) x 0.5 / 24 steps: two updates

    def probabilities():
        rig.parcel()
        return rig.records()["rows"]["probability"]

    for _ in range(2):
        assert np.allclose(probabilities(), 1 / rig.probe.spec.actions)
        rig.learner.update(rig.batch())
        rig.store.publish(rig.learner.weights())
    assert probabilities().max() > 0.9


def test_after_too_long_without_a_reward_the_most_exploring_mixture_plays():
    rig = Rig(tiny("noise.handover=2", "noise.enabled=true", "mixtures.beta=100"))
    policy, rows = rig.actor.player.policy, np.zeros(4, ROW)
    policy.mixture[:] = 0
    explored = []
    for reward in (0, 0, 0, 1):
        rows["reward"] = reward
        with torch.inference_mode():
            q = policy.act(torch.ones(4, rig.probe.spec.size), rows).q
        values = policy.outputs.reshape(4, 4, 2, -1)
        explored.append(np.allclose(q, values[:, 3, 0] + 100 * values[:, 3, 1], atol=1e-4))
        assert explored[-1] != np.allclose(q, values[:, 0, 0])
    assert explored == [False, False, True, False]
