import numpy as np
import pytest
import torch
from helpers import settings_for, tiny
from torch.nn import functional as F

from ngu.agents.agent import Agent
from ngu.config.settings import NetworkSettings
from ngu.config.spec import EnvSpec
from ngu.models.encoder import set_precision
from ngu.models.inputs import Inputs
from ngu.models.moments import RunningMoments
from ngu.models.network import Context
from ngu.models.noisy import NoisyLinear
from ngu.models.recurrent import ResettingLSTM

ATARI = EnvSpec((84, 84, 1), 0, "uint8", 18, 4)
VECTOR = EnvSpec(None, 4, "float32", 3)


def test_the_lstm_is_torchs_restarted_at_each_episode():
    ours, theirs = ResettingLSTM(3, 4), torch.nn.LSTM(3, 4)
    order = [*range(8), *range(12, 16), *range(8, 12)]  # torch has the candidate before the output gate
    theirs.load_state_dict(
        {
            "weight_ih_l0": ours.from_input.weight[order],
            "bias_ih_l0": ours.from_input.bias[order],
            "weight_hh_l0": ours.from_hidden.weight[order],
            "bias_hh_l0": torch.zeros(16),
        }
    )
    x, state, first = torch.randn(7, 2, 3), torch.randn(2, 2, 4), torch.zeros(7, 2, dtype=torch.bool)
    first[4, 1] = True
    outputs, final = ours(x, first, state)
    unbroken, (hidden, cell) = theirs(x, (state[None, :, 0], state[None, :, 1]))
    torch.testing.assert_close(outputs[:, 0], unbroken[:, 0])
    torch.testing.assert_close(final[0], torch.stack([hidden[0, 0], cell[0, 0]]))
    torch.testing.assert_close(outputs[:, 1], torch.cat([unbroken[:4, 1], theirs(x[4:, 1])[0]]))


def test_the_papers_network_has_its_shapes_and_noise_in_the_heads_alone():
    q = Agent(settings_for("Pong", "size=paper"), ATARI).q
    assert [tuple(w.shape) for w in q.encoder.parameters() if w.ndim > 1] == [
        (32, 1, 8, 8),
        (64, 32, 4, 4),
        (64, 64, 3, 3),
        (512, 3136),
    ]
    assert q.lstm.from_input.in_features == 512 + 18 + 2 + 32
    noisy = {name: tuple(m.weight_mu.shape) for name, m in q.named_modules() if isinstance(m, NoisyLinear)}
    assert noisy == {
        "head.value.hidden": (512, 512),
        "head.value.output": (1, 512),
        "head.advantage.hidden": (512, 512),
        "head.advantage.output": (18, 512),
    }


@pytest.mark.parametrize("field", ["action", "reward", "intrinsic", "mixture"])
def test_each_context_input_affects_its_own_row_from_its_own_step_on(field):
    q = Agent(tiny("mixtures.train_all=false"), VECTOR).q
    whole, real = torch.zeros(4, 3, dtype=torch.long), torch.zeros(4, 3)
    context = Context(whole.bool(), whole, real, real, whole)
    changed = getattr(context, field).clone()
    changed[2, 1] = 2
    x, state = torch.randn(4, 3, 4), torch.zeros(3, 2, 16)
    before, after = (q.head(q.unroll(x, c, state)[0]) for c in (context, context._replace(**{field: changed})))
    assert (before != after).any(-1).nonzero().tolist() == [[2, 1], [3, 1]]


def test_the_duelling_head_centres_advantages_on_the_value():
    head = Agent(tiny("mixtures.count=1"), VECTOR).q.head
    for stream, bias in ((head.value, [10.0, 0.0]), (head.advantage, [1.0, 2.0, 6.0, 7.0, 8.0, 9.0])):
        stream["output"].weight_mu.data.zero_()
        stream["output"].bias_mu.data = torch.tensor(bias)
    assert head(torch.randn(1, head.value["hidden"].in_features)).tolist() == [[8, 9, 13, -1, 0, 1]]


@pytest.mark.parametrize("size", [11, 33, 101])
@torch.no_grad()
def test_in_a_maze_of_any_size_the_q_network_sees_every_cell_and_does_not_care_where_a_pattern_is(size):
    agent = Agent(tiny(env="DiscoMaze-v0"), EnvSpec((size, size, 3), 0, "uint8", 4))
    screens = torch.zeros(3, size, size, 3)
    screens[0, 3, 3] = screens[1, size - 5, 6] = 1
    assert torch.equal(agent.inputs(screens.flatten(1)), screens.flatten(1))
    here, there, blank = agent.q.encoder(screens.flatten(1))
    torch.testing.assert_close(here, there)
    assert not torch.allclose(here, blank)


@pytest.mark.parametrize(("side", "stride"), [(7, 1), (23, 1), (49, 3), (63, 3), (64, 3), (97, 3)])
def test_a_picture_is_not_taken_for_a_grid_once_it_has_been_shrunk(side, stride):
    encoder = Agent(tiny(), EnvSpec((side, side, 3), 0, "uint8", 4)).q.encoder
    assert encoder.image[0].stride == (stride, stride)


def test_running_moments_are_exact_and_then_forget():
    moments, samples = RunningMoments((3,), horizon=100), torch.randn(100, 3) * 5 + 2
    for part in samples.split([1, 9, 60, 30]):
        moments.update(part)
    np.testing.assert_allclose(moments.mean, samples.numpy().mean(0), rtol=1e-5)
    np.testing.assert_allclose(moments.variance, samples.numpy().var(0), rtol=1e-5)
    for _ in range(200):
        moments.update(torch.full((10, 3), -7.0))
    np.testing.assert_allclose(moments.mean, -7, rtol=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e25, 0), (1, 1e3)])
@pytest.mark.parametrize("spec", [VECTOR, EnvSpec((6, 6, 1), 2, "float32", 2)])
def test_whitening_removes_any_scale(spec, scale, offset):
    samples = torch.randn(200, spec.size)
    samples[:, -1] = 0
    plain, scaled = Inputs(spec, NetworkSettings()), Inputs(spec, NetworkSettings())
    plain.update(samples)
    scaled.update(samples * scale + offset)
    torch.testing.assert_close(scaled.whiten(samples * scale + offset), plain.whiten(samples), atol=1e-3, rtol=0)
    assert 0.85 < plain.whiten(samples)[:, 0].std() < 1.05
    assert plain.whiten(torch.full((1, spec.size), 1e6)).unique().tolist() == [5]


@pytest.mark.parametrize(("shape", "block"), [((84, 84, 1), (2, 2)), ((101, 50, 3), (3, 2)), ((96, 20, 2), (2, 1))])
def test_large_images_shrink_to_block_means(shape, block):
    spec = EnvSpec(shape, 2, "uint8", 2)
    observation = torch.randint(256, (3, spec.size), dtype=torch.uint8)
    image = observation[:, :-2].reshape(3, *shape).permute(0, 3, 1, 2).float()
    expected = torch.cat([F.avg_pool2d(image, block).permute(0, 2, 3, 1).flatten(1), observation[:, -2:]], dim=1)
    torch.testing.assert_close(Inputs(spec, NetworkSettings(image_size=48))(observation), expected)


@pytest.mark.parametrize("has_it", [False, True])
def test_bfloat16_is_used_where_the_cpu_has_it_and_stays_close(monkeypatch, has_it):
    encoder = Agent(settings_for("Pong", "network.precision=float32"), ATARI).q.encoder
    x = torch.randn(4, 42 * 42)
    exact = encoder(x)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
    set_precision(encoder, "auto", torch.device("cpu"))
    assert encoder(x).dtype == torch.float32
    assert torch.equal(encoder(x), exact) != has_it
    assert (encoder(x) - exact).norm() < 0.02 * exact.norm()


def test_each_column_of_a_table_of_floats_keeps_its_own_scale():
    inputs = Inputs(EnvSpec((10, 5, 1), 0, "float32", 2), NetworkSettings())
    tables = (torch.randn(500, 10, 5) * torch.tensor([1, 1, 1, 1, 1e4])).flatten(1)
    inputs.update(tables)
    np.testing.assert_allclose(inputs.whiten(tables).std(0), 1, atol=0.01)
