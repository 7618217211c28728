"""The stand-in device catches what it is there to catch."""

import pytest
import torch


def record(work, *generators):
    graph = torch.cuda.CUDAGraph()
    for generator in generators:
        graph.register_generator_state(generator)
    with torch.cuda.graph(graph):
        result = work()
    return graph, result


@pytest.mark.parametrize(
    "mixed",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.cat([torch.ones(3), x]),
        lambda x: torch.ones(3)[x.long()],
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: torch.randn(3, device=x.device, generator=torch.Generator()),
    ],
)
def test_it_refuses_mixed_devices(gpu, mixed):
    with pytest.raises(RuntimeError, match="same device"):
        mixed(torch.ones(3, device=gpu.device))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "read", [lambda x: x.cpu(), lambda x: bool(x.any()), lambda x: x[x > 0], lambda x: x.unique(), lambda x: x.tolist()]
)
def test_a_read_is_counted_and_cannot_be_recorded(gpu, read, mode):
    x = torch.tensor([1.0, 0, 2], device=gpu.device)
    with mode():
        x[x.topk(2).indices].view(2, 1) * torch.tensor(2.0)
        assert gpu.reads == 0
        read(x)
        assert gpu.reads == 1
        with pytest.raises(RuntimeError, match="capturing"):
            record(lambda: read(x))


def test_a_graph_follows_its_tensors_and_its_noise_but_freezes_the_hosts_values(gpu):
    x, total, factor = torch.ones(2, device=gpu.device), torch.zeros(2, device=gpu.device), torch.tensor(2.0)
    noise = torch.Generator(gpu.device).manual_seed(1)
    graph, drawn = record(lambda: (total.add_(x * factor), torch.rand(2, generator=noise, device=x.device))[1], noise)
    assert total.tolist() == [0, 0]
    graph.replay()
    x += 9
    factor += 100
    graph.replay()
    assert total.tolist() == [22, 22]
    assert drawn.tolist() == torch.rand(4, generator=torch.Generator().manual_seed(1))[2:].tolist()
