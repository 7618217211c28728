import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.config.resolve import resolve
from ngu.config.text import flatten
from ngu.models.feedforward import stack_frames
from ngu.replay.service import Replay

RAW = "size=paper", "learner.rescale_values=false"


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_stack_holds_this_episodes_last_frames_however_time_is_cut(count):
    frames, first = torch.randn(30, 3, 2), torch.rand(30, 3) < 0.25
    expected = torch.zeros(30, 3, 2, count)
    for b in range(3):
        held = []
        for t in range(30):
            held = [*([] if first[t, b] else held), frames[t, b]][-count:]
            expected[t, b, :, -len(held) :] = torch.stack(held, dim=1)
    earlier, found = torch.zeros(3, 0, 0), []
    for part in torch.arange(30).split([1, 1, 2, 9, 1, 16]):
        stacked, earlier = stack_frames(frames[part], first[part], earlier, count)
        found.append(stacked)
    assert torch.equal(torch.cat(found), expected)


@pytest.mark.parametrize("env", ["toys:Counter-v0", "Breakout"])
def test_the_learner_rebuilds_the_stacks_that_the_actor_saw(env):
    rig, moments = Rig(tiny("agent=dueling", env=env)), []
    step = rig.actor.player.step
    rig.actor.player.step = lambda: moments.append(step()) or moments[-1]
    rig.parcel()
    batch, agent = rig.batch(), rig.learner.agent
    q = agent.q.head(rig.learner.loss.unroll(agent.q, agent.inputs.scale(agent.inputs(batch.observation)), batch))
    np.testing.assert_allclose(q.detach(), [moment.q for moment in moments[-7:]], atol=1e-4)
    assert batch.state.numel() == 0


@pytest.mark.parametrize(("agent", "draws"), [("dqn", 2), ("noisy-dqn", 2), ("dueling", 2), ("noisy-dueling", 3)])
def test_the_loss_is_the_one_step_error_under_independent_draws(agent, draws):
    rig, calls = Rig(tiny(f"agent={agent}", *RAW)), []
    loss, batch = rig.learner.loss, rig.batch()
    for weight in loss.target.parameters():
        weight.add_(torch.randn_like(weight) * 0.1)
    for name, network in (("online", rig.learner.agent.q), ("target", loss.target)):
        network.head.register_forward_hook(lambda _, __, q, name=name: calls.append((name, q.detach().numpy())))
    found = loss(batch).loss.item()
    assert [name for name, _ in calls] == ["online"] * (draws - 1) + ["target"]
    online, choice, target = calls[0][1], calls[-2 if "dueling" in agent else -1][1], calls[-1][1]
    rows, expected = batch.rows.during(slice(3, None)), 0
    for t, b in np.argwhere(~rows.last[:-1].numpy()):
        ahead = 0 if rows.terminal[t + 1, b] else 0.99 * target[t + 1, b, choice[t + 1, b].argmax()]
        expected += (rows.reward[t + 1, b] + ahead - online[t, b, rows.action[t + 1, b]]) ** 2
    assert found == pytest.approx(float(expected) / 4, rel=1e-5)


@pytest.mark.parametrize("agent", ["noisy-dqn", "noisy-dueling"])
def test_the_draws_of_one_loss_and_of_the_next_are_uncorrelated(agent):
    rig, draws = Rig(tiny(f"agent={agent}", "size=paper", "network.width=512")), []
    for network in (rig.learner.agent.q, rig.learner.loss.target):
        layer = getattr(network.head, "advantage", network.head)["hidden"]
        layer.register_forward_pre_hook(lambda _, given: draws.append(given[1].flatten()))
    batch = rig.batch()
    for _ in range(2):
        rig.learner.loss(batch)
    assert len(draws) == (6 if "dueling" in agent else 4)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(len(draws)), atol=0.1)


@pytest.mark.parametrize(("agent", "uniform"), [("dqn", True), ("noisy-dqn", True), ("dueling", False)])
def test_only_the_duelling_agents_replay_by_priority(agent, uniform):
    rig = Rig(tiny(f"agent={agent}"))
    replay = Replay(rig.settings, 0)
    for _ in range(3):
        replay.insert(rig.parcel())
    assert (replay.sample().weights == 1).all() == uniform


@pytest.mark.parametrize("size", ["small", "large", "paper"])
@pytest.mark.parametrize("env", ["Pong", "CartPole-v1"])
def test_a_noisy_twin_differs_in_nothing_but_its_noise(env, size):
    for agent in ("dqn", "dueling"):
        plain, noisy = (
            flatten(resolve(env, {"agent": name, "size": size}, atari=env == "Pong").model_dump())
            for name in (agent, f"noisy-{agent}")
        )
        assert {key for key in plain if plain[key] != noisy[key]} == {"agent", "noise.enabled"}


@pytest.mark.parametrize("agent", ["a3c", "noisy-a3c", "nec"])
def test_agents_that_borrow_dqns_preset_do_not_take_its_clipping_or_its_random_opening(agent):
    s = resolve("Pong", {"agent": agent, "size": "paper"}, atari=True)
    assert (s.learner.clip_rewards, s.learner.clip_errors, s.noise.random_steps) == (False, False, 0)
    assert s.learner.rescale_values == (agent != "nec")


def test_the_papers_noisy_dqn_tries_every_action_at_first_however_low_its_value():
    rig = Rig(tiny("agent=noisy-dqn", "size=paper"))
    with torch.no_grad():
        rig.learner.agent.q.head["output"].bias_mu[0] = -100
    rig.store.publish(rig.learner.weights())
    rig.actor = rig.new_actor(0)
    actions = np.concatenate([rig.records()["rows"]["action"][:, -4:].ravel() for _ in range(40)])
    assert np.bincount(actions) / len(actions) == pytest.approx([1 / 3] * 3, abs=0.1)


def test_the_papers_dqn_has_the_papers_layers():
    agent = Rig(tiny("agent=dqn", "size=paper", "network.head_width=512", env="Pong")).learner.agent
    shapes = [tuple(weight.shape) for weight in agent.parameters() if weight.ndim > 1]
    assert shapes == [(32, 4, 8, 8), (64, 32, 4, 4), (64, 64, 3, 3), (512, 3136), (18, 512)]
