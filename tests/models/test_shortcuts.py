"""Each shortcut against the plain float32 computation."""

import copy

import numpy as np
import pytest
import torch
from helpers import Rig, settings_for
from torch import nn

from ngu.agents.agent import Agent
from ngu.agents.policy import advance
from ngu.envs.shrink import Shrinker
from ngu.learner.learner import Learner
from ngu.models import changes
from ngu.models.encoder import Convolution
from ngu.models.products import is_rounded, linear
from ngu.models.recurrent import ResettingLSTM


def moving_sprites(steps, batch, shape, chance):
    """[steps, batch, *shape], where a few pixels change at a step, and sometimes none."""
    frames = [chance.random((batch, *shape), np.float32)]
    for _ in range(steps - 1):
        frames.append(np.where(chance.random(frames[0].shape) < chance.choice([0, 0.003]), chance.random(), frames[-1]))
    return torch.tensor(np.stack(frames))


@pytest.mark.parametrize("seed", range(12))
def test_skipping_unchanged_patches_gives_the_dense_outputs_and_gradients(seed, monkeypatch):
    monkeypatch.setattr(changes, "MAX_SHARE", 2)
    chance = np.random.default_rng(seed)
    shape = (*chance.integers(25, 40, 2).tolist(), int(chance.integers(1, 4)))
    (k1, k2), (s1, s2) = chance.integers(1, 7, 2).tolist(), chance.integers(1, 4, 2).tolist()
    layers = [Convolution(shape[2], 5, k1, s1), Convolution(5, 3, k2, s2)]
    stack, images = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU()), moving_sprites(7, 2, shape, chance)
    dense = stack(images.flatten(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)
    sparse, pull = changes.convolve_sequences(images, layers), torch.randn(dense.shape)
    torch.testing.assert_close(sparse, dense)
    gradients = [torch.autograd.grad(outputs, list(stack.parameters()), pull) for outputs in (sparse, dense)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
    with torch.inference_mode():
        stream = changes.Stream(layers, torch.float32)
        assert stream(images[0]) is None
        torch.testing.assert_close(torch.cat([stream(batch).clone() for batch in images[1:]]), dense[2:])


def test_a_screen_that_all_changes_is_left_to_the_dense_convolution():
    layers, images = [nn.Conv2d(1, 2, 3)], torch.rand(4, 1, 9, 9, 1)
    assert changes.convolve_sequences(images, layers) is None
    with torch.inference_mode():
        stream = changes.Stream(layers, torch.float32)
        outputs = [stream(images[index]) for index in (0, 0, 1, 1)]
        assert [output is None for output in outputs] == [True, False, True, False]
        torch.testing.assert_close(
            outputs[3], layers[0](images[1].permute(0, 3, 1, 2)).relu()[0].flatten(1).T.reshape(1, -1)
        )


def test_the_lstms_backward_pass_by_hand_matches_finite_differences():
    lstm, first = ResettingLSTM(3, 4).double(), torch.rand(6, 2) < 0.3
    lstm.shortcuts = True
    given = torch.randn(6, 2, 3), torch.randn(2, 2, 4), torch.randn(16, 4)

    def unroll(x, state, recurrent):
        return torch.func.functional_call(lstm, {"from_hidden.weight": recurrent}, (x, first, state))

    assert torch.autograd.gradcheck(unroll, [value.double().requires_grad_() for value in given])


def test_shrinking_only_changed_tiles_gives_area_means():
    shrink, chance = Shrinker(2, (210, 160), 84), np.random.default_rng(0)
    for screens in (moving_sprites(5, 2, (210, 160), chance).numpy() * 255).astype(np.uint8):
        means = screens.repeat(2, 1).repeat(21, 2).reshape(2, 84, 5, 84, 40).mean((2, 4))
        assert np.abs(shrink(screens) - means).max() <= 0.501


SHORT = ["actor.envs=2", "learner.batch_size=2", "replay.burn_in=8", "replay.length=12", "replay.period=12"]
PLAIN = ["network.precision=float32", "network.shortcuts=false"]


def relative_error(ours, plain):
    return float((ours - plain).norm() / plain.norm())


@pytest.mark.parametrize("size", ["small", "paper"])
@pytest.mark.parametrize(("precision", "bound"), [("float32", 1e-4), ("bfloat16", 0.03)])
def test_a_tuned_actor_and_update_stay_close_to_the_plain_ones(size, precision, bound):
    common = f"size={size}", "actor.refresh_steps=5", "learner.target_period=2", *SHORT
    rig = Rig(settings_for("MontezumaRevenge", *common, f"network.precision={precision}"))
    plain = Learner(settings_for("MontezumaRevenge", *common, *PLAIN), rig.probe.spec, seed=0)
    plain.restore(rig.learner.state())
    batch, gradients = rig.batch(), []
    for learner in (rig.learner, plain):
        learner.update(batch)
        gradients.append(torch.cat([weight.grad.flatten() for weight in learner.agent.q.parameters()]))
    assert relative_error(*gradients) < 5 * bound

    follower, reference = rig.actor.weights.agent, Agent(plain.agent.settings, rig.probe.spec)
    changed = copy.deepcopy(reference)
    changed.load_weights(plain.weights().blob)
    changed.q.encoder.image[0].weight.data.neg_()
    for source in (plain.agent, changed):  # new weights must not meet outputs that were kept from the old ones
        for agent in (follower, reference):
            agent.load_weights(source.dump_weights())
        for observation in batch.observation[-4:]:
            with torch.inference_mode():
                ours, theirs = (a.q.encoder(a.inputs.scale(a.inputs(observation))) for a in (follower, reference))
            assert relative_error(ours, theirs) < bound
        now, outputs = batch.rows.during(slice(-1, None)), []
        for agent in (follower, reference):
            with torch.inference_mode():
                hidden, state = advance(agent, agent.inputs(batch.observation[-1]), now, torch.ones_like(batch.state))
                outputs.append((state, agent.q.head(hidden, torch.Generator().manual_seed(0))))
        assert max(map(relative_error, *outputs)) < bound
    assert is_rounded(follower.q.lstm.from_hidden.weight) == ((size, precision) == ("paper", "bfloat16"))


def test_a_rounded_matrix_gives_the_exact_product_of_small_integers():
    chance = np.random.default_rng(0)
    x, weight = chance.integers(-1, 2, (2, 3, 500)), chance.integers(-1, 2, (600, 500))
    bias, rounded = chance.random(600, np.float32), torch.tensor(weight).bfloat16()
    assert is_rounded(rounded)
    product = linear(torch.tensor(x).float(), rounded, torch.tensor(bias))
    assert (product.numpy() == (x @ weight.T).astype(np.float32) + bias).all()


def test_a_stream_multiplies_in_few_shapes(monkeypatch):
    layers, rows, addmm = [nn.Conv2d(1, 2, 3)], set(), torch.addmm
    monkeypatch.setattr(torch, "addmm", lambda bias, x, matrix: rows.add(len(x)) or addmm(bias, x, matrix))
    with torch.inference_mode():
        stream = changes.Stream(layers, torch.bfloat16)
        for images in moving_sprites(40, 2, (30, 30, 1), np.random.default_rng(0)):
            outputs = stream(images)
        dense = layers[0](images.permute(0, 3, 1, 2)).relu().permute(0, 2, 3, 1).flatten(1)
    assert relative_error(outputs, dense) < 0.01
    assert rows <= {0, 64, 128, 1600}


def test_weights_sent_in_half_precision_are_half_the_size_and_give_nearly_the_same_values():
    rig = Rig(settings_for("MontezumaRevenge", "size=paper", "network.precision=float32", *SHORT))
    assert len(rig.learner.broadcast().blob) < 0.6 * len(rig.learner.weights().blob)
    player, batch, outputs = Agent(rig.settings, rig.probe.spec), rig.batch(), []
    player.load_weights(rig.learner.broadcast().blob)
    for agent in (player, rig.learner.agent):
        features = agent.inputs(batch.observation)
        q = agent.q.head(agent.q.unroll(agent.inputs.scale(features), batch.rows.context, batch.state)[0])
        outputs.append((q.detach(), agent.bonus.rnd(agent.inputs.whiten(features[-1])).detach()))
    assert max(map(relative_error, *outputs)) < 1e-3
