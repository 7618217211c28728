import pytest
import torch

from ngu.models.noisy import NoisyLinear


@pytest.mark.parametrize(
    ("kind", "bound", "sigma"), [("factorised", 1 / 20, 0.5 / 20), ("independent", 3**0.5 / 20, 0.017)]
)
def test_initialisation(kind, bound, sigma):
    layer = NoisyLinear(400, 300, kind)
    for mu in (layer.weight_mu, layer.bias_mu):
        assert 0.95 * bound < mu.abs().max() <= bound
    assert torch.all(layer.weight_sigma == sigma)
    assert torch.all(layer.bias_sigma == sigma)
    assert float(layer.sigma_bar()) == pytest.approx(sigma)
    assert set(layer.state_dict()) == {"weight_mu", "bias_mu", "weight_sigma", "bias_sigma"}  # and no noise


@pytest.mark.parametrize("kind", ["factorised", "independent"])
def test_each_row_meets_its_own_noisy_weights(kind):
    layer = NoisyLinear(5, 3, kind)
    for sigma in (layer.weight_sigma, layer.bias_sigma):
        torch.nn.init.normal_(sigma)
    x, noise = torch.randn(2, 4, 5), layer.sample(4)
    expected = []
    for row, eps in enumerate(noise):
        eps_w, eps_b = (torch.outer(eps[5:], eps[:5]), eps[5:]) if kind == "factorised" else (eps[:, :5], eps[:, 5])
        weight, bias = layer.weight_mu + layer.weight_sigma * eps_w, layer.bias_mu + layer.bias_sigma * eps_b
        expected.append(x[:, row] @ weight.T + bias)
    ours, theirs = layer(x, noise), torch.stack(expected, dim=1)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), layer.parameters()) for y in (ours, theirs)))
    torch.testing.assert_close(layer(x), x @ layer.weight_mu.T + layer.bias_mu)


@pytest.mark.parametrize("kind", ["factorised", "independent"])
def test_the_noise_comes_from_unit_gaussians(kind):
    noise = NoisyLinear(9, 10, kind).sample(5000)
    gaussian = noise * noise.abs() if kind == "factorised" else noise
    assert [float((gaussian**power).mean()) for power in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.08)
