from itertools import pairwise

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import Rig, tiny

from ngu.agents.actor_critic.loss import actor_critic_loss
from ngu.agents.agent import Agent, load_parts
from ngu.agents.batch import Rows
from ngu.agents.messages import Gradients
from ngu.config.errors import NotFinite
from ngu.config.spec import EnvSpec
from ngu.replay.sequence import ROW

RAW = "learner.rescale_values=false", "learner.reward_size=0", "mixtures.gamma_exploit=0.9"


def by_hand(outputs, rows, entropy_weight):
    """The gradient [T + 1, A + 1] of one environment's loss in its outputs, from the paper's algorithm S3."""
    gradient, target = np.zeros_like(outputs), outputs[-1, -1]
    for t in reversed(range(len(rows) - 1)):
        if rows["last"][t]:
            continue
        if rows["last"][t + 1]:
            target = 0 if rows["terminal"][t + 1] else outputs[t + 1, -1]
        target = rows["reward"][t + 1] + 0.9 * target
        advantage, p = target - outputs[t, -1], np.exp(outputs[t, :-1]) / np.exp(outputs[t, :-1]).sum()
        gradient[t, :-1] = advantage * (p - np.eye(len(p))[rows["action"][t + 1]])
        gradient[t, :-1] += entropy_weight * p * (np.log(p) - p @ np.log(p))
        gradient[t, -1] = -advantage
    return gradient


@pytest.mark.parametrize(("agent", "entropy_weight"), [("a3c", 0.01), ("noisy-a3c", 0)])
def test_the_gradients_are_the_papers_across_every_kind_of_episode_end(agent, entropy_weight):
    random, rows = np.random.default_rng(0), np.zeros((7, 4), ROW)
    rows["reward"], rows["action"] = random.normal(size=(7, 4)), random.integers(3, size=(7, 4))
    rows["last"][[3, 2, 6], [1, 2, 3]] = rows["terminal"][[3, 6], [1, 3]] = True
    outputs = torch.randn(7, 4, 4, requires_grad=True)
    built = Agent(tiny(f"agent={agent}", *RAW), EnvSpec(None, 4, "float32", 3))
    actor_critic_loss(built, outputs, Rows.of(rows))[0].backward()
    expected = [by_hand(outputs[:, b].detach().double().numpy(), rows[:, b], entropy_weight) for b in range(4)]
    np.testing.assert_allclose(outputs.grad, np.stack(expected, axis=1) / 4, atol=1e-6)


@pytest.mark.parametrize("choice", ["agent=a3c", "agent=noisy-a3c"])
def test_an_actor_sends_the_gradients_of_the_very_outputs_that_it_acted_on(choice):
    rig, moments = Rig(tiny(choice, *RAW)), []
    step = rig.actor.player.step
    rig.actor.player.step = lambda: moments.append(step()) or moments[-1]
    sent = [rig.parcel() for _ in range(3)]
    for number in range(2):
        played = moments[6 * number : 6 * number + 7]
        outputs, rows = np.array([m.outputs for m in played]), np.array([m.rows for m in played])
        policy = np.exp(outputs[:-1, :, :-1]) / np.exp(outputs[:-1, :, :-1]).sum(-1, keepdims=True)
        parts, real = load_parts(sent[number].blob), ~rows["last"][:-1]
        assert parts["logged"]["entropy"] == pytest.approx(-(policy * np.log(policy)).sum(-1)[real].mean(), rel=1e-5)
        assert parts["logged"]["value_mean"] == pytest.approx(outputs[:-1, :, -1][real].mean(), rel=1e-4)
        if choice == "agent=a3c":  # with noise, the seventh output belongs to the next draw
            expected = sum(by_hand(outputs[:, b], rows[:, b], 0.01).sum(0) for b in range(4)) / 4
            np.testing.assert_allclose(parts["gradient"]["head.output.bias"], expected, rtol=1e-3, atol=1e-4)


def test_noise_is_independent_for_each_weight_and_environment_and_held_for_one_rollout():
    rig, draws = Rig(tiny("agent=noisy-a3c")), []
    for _ in range(13):
        rig.actor.step()
        draws.append(rig.actor.player.policy.noise[rig.actor.weights.agent.q.head["hidden"]])
    assert [torch.equal(a, b) for a, b in pairwise(draws)] == ([True] * 5 + [False]) * 2
    assert torch.linalg.matrix_rank(draws[0]).tolist() == [16] * 4
    assert torch.linalg.matrix_rank(draws[0].flatten(1)) == 4


def test_actions_follow_the_softmax():
    rig = Rig(tiny("agent=a3c", "actor.envs=500", "replay.length=100", "replay.period=100"))
    output = rig.actor.weights.agent.q.head["output"]
    output.weight.data.zero_(), output.bias.data.copy_(torch.tensor([0.7, 0.2, 0.1, 1]).log())
    rows = np.concatenate([rig.actor.player.step().rows for _ in range(11)][1:])
    assert np.bincount(rows["action"]) / len(rows) == pytest.approx([0.7, 0.2, 0.1], abs=0.02)
    assert rows["probability"] == pytest.approx(np.array([0.7, 0.2, 0.1])[rows["action"]], rel=1e-5)


def test_the_learner_applies_stale_gradients_as_they_come_and_answers_with_its_weights():
    rig = Rig(tiny("agent=a3c", "learner.optimiser=adam", "learner.learning_rate=0.01", "learner.adam_epsilon=1e-12"))
    first, name = rig.parcel(), "head.output.weight"
    before = rig.learner.agent.q.get_parameter(name).detach().clone()
    answer = rig.learner.apply(first)
    moved = safetensors.torch.load(answer.blob)[f"q.{name}"] - before
    torch.testing.assert_close(moved, -0.01 * load_parts(first.blob)["gradient"][name].sign())  # Adam's first step
    rig.actor = rig.new_actor(9)
    assert (answer.version, rig.learner.apply(rig.parcel()).version) == (1, 2)
    assert rig.learner.report().sums["gradient_staleness"] == 1


def test_a_nan_gradient_never_reaches_the_weights():
    rig = Rig(tiny("agent=a3c"))
    tensors, before = safetensors.torch.load(rig.parcel().blob), rig.learner.agent.q.head["output"].bias.clone()
    tensors["gradient:head.output.bias"][0] = torch.nan
    with pytest.raises(NotFinite, match="q_gradient_norm"):
        rig.learner.apply(Gradients(0, safetensors.torch.save(tensors)))
    assert torch.equal(rig.learner.agent.q.head["output"].bias, before)
