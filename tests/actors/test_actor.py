from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import Rig, settings_for, tiny

from ngu.actors.evaluator import Evaluator
from ngu.config.errors import NotFinite
from ngu.memory.ngu.episodic import EpisodicMemory

LENGTHS = (1, 2, -3, 11, -1, 5)  # of toys.Counter


def stream(rig, parcels):
    """Each environment's trained rows from several parcels, joined: observations [N, T, 4] and rows [N, T]."""
    replay = rig.settings.replay
    own = slice(replay.burn_in, replay.burn_in + replay.period)
    records = [rig.records() for _ in range(parcels)]
    return (np.concatenate([r[field][:, own] for r in records], axis=1) for field in ("observation", "rows"))


@pytest.mark.parametrize(("burn_in", "period"), [(3, 6), (0, 6), (9, 2)])
def test_every_step_of_every_episode_is_stored_once_with_its_own_action_and_reward(burn_in, period):
    observations, rows = stream(Rig(tiny(f"replay.burn_in={burn_in}", f"replay.period={period}")), 72 // period)
    for env in range(4):
        script = [
            (episode, step, step == abs(length), step == length)
            for episode in range(1, 40)
            for length in [LENGTHS[(env + episode) % 6]]
            for step in range(abs(length) + 1)
        ]
        for (episode, step, last, terminal), seen, row in zip(script, observations[env], rows[env], strict=False):
            assert seen[:3].tolist() == [env, episode, step]
            assert (row["first"], row["last"], row["terminal"]) == (step == 0, last, terminal)
            if step:
                assert (row["action"], row["reward"]) == (seen[3] - 1, 10 * step + seen[3] - 1)
            else:
                assert row["reward"] == row["intrinsic"] == 0
        assert len(set(rows[env]["action"])) > 1


def test_sequences_overlap_and_the_first_opens_with_filler():
    rig = Rig(tiny("replay.period=2"))
    records = [rig.records() for _ in range(5)]
    assert records[0]["rows"]["last"][:, :3].all()
    assert records[0]["rows"]["first"][:, 3].all()
    for earlier, later in pairwise(records):
        for field in ("observation", "rows"):
            assert np.array_equal(earlier[field][:, 2:], later[field][:, :-2])


@pytest.mark.parametrize(
    "settings",
    [
        tiny("noise.enabled=false"),
        tiny("noise.enabled=false", "size=paper", "replay.period=2"),
        tiny("noise.enabled=false", "replay.burn_in=0", "env_args.lengths=[40]"),
        tiny("noise.enabled=false", "actor.envs=2", "env_args.max_num_frames_per_episode=50", env="Breakout"),
    ],
    ids=["small", "paper", "stored state alone", "atari"],
)
@torch.no_grad()
def test_the_learner_reproduces_the_actors_q_values_and_first_priorities(settings):
    rig, acted = Rig(settings), []
    rig.learner.agent.td.largest_reward.fill_(1e4)  # above any sequence here, so that the loss leaves it alone
    rig.store.publish(replace(rig.learner.weights(), version=1))
    rig.actor = rig.new_actor(0)
    step = rig.actor.player.step
    rig.actor.player.step = lambda: acted.append(step()) or acted[-1]
    agent, rows = rig.learner.agent, settings.replay.length + 1
    for _ in range(8):
        parcel = rig.parcel()
        batch = rig.batch(parcel)
        read = replace(batch, rows=agent.td.normalise(batch.rows))
        q = agent.q.head(rig.learner.loss.unroll(agent.q, agent.inputs.scale(agent.inputs(batch.observation)), read))
        np.testing.assert_allclose(q, [moment.outputs for moment in acted[-rows:]], atol=2e-4)  # the state is float16
        np.testing.assert_allclose(rig.learner.loss(batch).priorities, parcel.priorities, atol=1e-3)
        agent.load_weights(rig.store.fetch(-1).blob)  # the loss has moved the whitening


def test_nothing_carries_over_into_the_next_episode_or_another_environment():
    rig = Rig(tiny("noise.enabled=false", "mixtures.count=1", "bonus.lifelong=false"))
    alone = Evaluator(rig.settings, np.array([0]), rig.store.fetch).player
    openings = 0
    for _ in range(40):
        moment = rig.actor.player.step()
        for env in np.flatnonzero(moment.rows["first"]):
            blank = np.zeros(1, moment.rows.dtype)
            blank["first"] = True
            alone.policy.state = torch.zeros(1, 2, 16)
            with torch.no_grad():
                expected = alone.policy.act(torch.tensor(moment.observation[env : env + 1]), blank).q[0]
            np.testing.assert_allclose(moment.q[env], expected, atol=1e-5)
            openings += 1
    assert openings > 20


@torch.no_grad()
def test_both_bonus_terms_score_the_arrival_and_memory_spans_the_whole_episode():
    rig = Rig(tiny("env_args.lengths=[40, 3]", "actor.envs=2"))
    agent = rig.actor.weights.agent
    seen, _ = stream(Rig(rig.settings), 12)
    agent.bonus.rnd.errors.update(agent.bonus.rnd(agent.inputs.whiten(torch.tensor(seen).flatten(0, 1))))
    observations, rows = stream(rig, 12)
    memory, multipliers = EpisodicMemory(2, 32, 1000, 10, rig.settings.bonus.kernel_epsilon), []
    for t in range(rows.shape[1]):
        x = agent.inputs.whiten(torch.tensor(observations[:, t]))
        episodic = memory.visit(agent.bonus.inverse.embed(x).numpy(), observations[:, t, 2] == 0)
        multipliers.append((1 + agent.bonus.rnd.standardise(agent.bonus.rnd(x))).clamp(1, 5).numpy())
        np.testing.assert_allclose(rows["intrinsic"][:, t], np.minimum(episodic, 5) * multipliers[-1], rtol=1e-4)
    assert np.std(multipliers) > 0.05


def test_noise_is_new_for_every_step_environment_and_actor():
    rig = Rig(tiny("agent=noisy-r2d2"))
    rows = rig.actor.player.step().rows
    assert rows["first"].all()
    with torch.no_grad():
        policies = [rig.actor.player.policy] * 3 + [rig.new_actor(seed).player.policy for seed in (4, 8)]
        q = np.concatenate([policy.act(torch.zeros(4, 4), rows).q for policy in policies])
    assert len(np.unique(q, axis=0)) == 20


def test_each_episode_draws_its_own_mixture_and_epsilon_whatever_the_actor_count():
    player = Rig(tiny("noise.enabled=false", "actor.envs=1", "env_args.lengths=[2]")).actor.player
    drawn = np.array([(player.step().rows["mixture"][0], player.policy.epsilon[0]) for _ in range(900)])
    episodes = drawn.reshape(-1, 3, 2)
    assert (episodes == episodes[:, :1]).all()
    assert set(drawn[:, 0]) == set(range(4))
    rungs = (np.log(episodes[:, 0, 1]) / np.log(0.4) - 1) * 255 / 7
    np.testing.assert_allclose(rungs, rungs.round(), atol=1e-6)
    assert (rungs.min() < 10, rungs.max() > 245, len(set(rungs)) > 150) == (True, True, True)


def test_the_stored_probability_is_that_of_the_action_under_the_noise_drawn():
    player = Rig(tiny("noise.epsilon=0.3", "noise.extra_epsilon=0", "actor.envs=16")).actor.player
    moments = [player.step() for _ in range(100)]
    greedy = np.array([now.q.argmax(1) == then.rows["action"] for now, then in pairwise(moments)])
    np.testing.assert_allclose([m.rows["probability"] for m in moments[1:]], np.where(greedy, 0.8, 0.1))
    assert greedy.mean() == pytest.approx(0.8, abs=0.03)


def test_reports_count_real_steps_and_raw_scores():
    rig = Rig(tiny("env_args.lengths=[2]", "actor.envs=1"))
    for _ in range(9):
        rig.actor.step()
    report = rig.actor.report()
    assert (report.steps, rig.actor.report().steps) == (6, 0)
    assert [(e.length, e.source, e.info) for e in report.episodes] == [(2, "actor", {"steps": 2})] * 3
    assert all(30 <= episode.score <= 34 for episode in report.episodes)


def test_actors_take_new_weights_on_their_clock_and_new_ones_start_from_the_mean_distance():
    rig = Rig(tiny("actor.refresh_steps=10"))
    rig.learner.update(rig.batch())  # takes 7 steps
    rig.store.publish(rig.learner.weights())
    assert [(rig.actor.step(), rig.actor.weights.version)[1] for _ in range(3)] == [0, 0, 1]
    torch.testing.assert_close(rig.actor.weights.agent.state_dict(), rig.learner.agent.state_dict())
    statistics = rig.actor.report().bonus_statistics
    assert statistics["distance_mean"] > 0
    assert rig.new_actor(9, statistics).report().bonus_statistics == statistics


def test_the_evaluator_plays_mixture_0_without_noise():
    rig = Rig(tiny("env_args.lengths=[30]"))
    twins = [Evaluator(rig.settings, np.array([seed]), rig.store.fetch) for seed in (1, 1001)]  # one tag, two seeds
    played = [[episode for _ in range(62) for episode in twin.step({})] for twin in twins]
    assert played[0] == played[1]
    assert [(episode.mixture, episode.source) for episode in played[0]] == [(0, "evaluator")] * 2


def test_the_evaluator_takes_new_weights_within_an_episode():
    rig = Rig(tiny("env_args.lengths=[100]", "actor.refresh_steps=2"))
    evaluator, actions = Evaluator(rig.settings, np.array([1]), rig.store.fetch), []
    for favourite in (2, 0, 1):
        rig.learner.agent.q.head.advantage["output"].bias_mu.data = 100 * torch.eye(3)[favourite].repeat(8)
        rig.learner.updates += 1
        rig.store.publish(rig.learner.weights())
        assert evaluator.step({}) + evaluator.step({}) == []
        actions.append(evaluator.player.arrival.observation[0, 3] - 1)
    assert actions == [2, 0, 1]


@pytest.mark.parametrize("what", ["reward", "observation"])
def test_a_nan_from_the_environment_is_caught_before_it_is_stored(what):
    rig = Rig(tiny(f"env_args.nan_{what}_at=300", "env_args.lengths=[1000]"))
    for _ in range(49):
        assert np.isfinite(rig.records()["rows"]["reward"]).all()
    with pytest.raises(NotFinite, match=what):
        rig.parcel()


def test_the_papers_sequences_take_under_400_bytes_a_step():
    rig = Rig(settings_for("MontezumaRevenge", "size=paper", "actor.envs=2", "noise.epsilon=1", "device=cpu"))
    blobs = [blob for _ in range(5) for blob in rig.parcel().blobs]
    assert np.mean([len(blob) for blob in blobs]) / 40 < 400
