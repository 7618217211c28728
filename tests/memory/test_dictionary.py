import numpy as np
import pytest
import safetensors.torch
import torch

from ngu.agents.episodic_control import dictionary
from ngu.agents.episodic_control.algorithm import DictionarySettings
from ngu.agents.episodic_control.dictionary import Dictionaries, Dictionary
from ngu.agents.episodic_control.optimiser import SparseDescent


def write(made, keys, values):
    """Here a state is known by its key."""
    keys = torch.as_tensor(keys, dtype=torch.float32)
    made.write(torch.tensor([hash(tuple(key)) for key in keys.tolist()]), keys, torch.as_tensor(values).float())


def filled(keys, values, **settings):
    made = Dictionary(DictionarySettings(**{"capacity": 100, "key_size": len(keys[0])} | settings))
    write(made, keys, values)
    return made


def contents(made):
    return dict(zip(made.keys[: made.size, 0].tolist(), made.values[: made.size, 0].tolist(), strict=True))


def test_a_lookup_worked_by_hand():
    made = filled([[0, 0], [1, 0], [0, 3]], [10, 20, 1000], neighbours=2)
    near, far = 1 / (0.0625 + 0.001), 1 / (0.5625 + 0.001)
    assert made(torch.tensor([[0.25, 0]])).item() == pytest.approx((10 * near + 20 * far) / (near + far))
    assert Dictionary(DictionarySettings(capacity=9, key_size=2))(torch.ones(3, 2)).tolist() == [0, 0, 0]


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize("entries", [3, 90])
def test_lookups_and_their_gradients_match_the_formulas(entries, platform, monkeypatch):
    monkeypatch.setattr(dictionary.sys, "platform", platform)
    keys, values, queries = torch.randn(entries, 5), torch.randn(entries), torch.randn(30, 5, requires_grad=True)
    made, pull = filled(keys, values), torch.randn(30)
    found = made(queries)
    (found @ pull).backward()
    by_key, by_value = np.zeros((100, 5)), np.zeros(100)
    for i, query in enumerate(queries.detach().double().numpy()):
        offsets = keys.numpy() - query
        near = np.argsort((offsets**2).sum(1))[:50]
        kernel = 1 / ((offsets[near] ** 2).sum(1) + 0.001)
        weights, held = kernel / kernel.sum(), values.numpy()[near]
        slopes = pull[i].item() * -2 * (weights * kernel * (held - weights @ held))[:, None] * offsets[near]
        by_key[near] += slopes
        by_value[near] += pull[i].item() * weights
        assert found[i].item() == pytest.approx(weights @ held, abs=1e-5)
        np.testing.assert_allclose(queries.grad[i], -slopes.sum(0), atol=1e-5)
    np.testing.assert_allclose(made.keys.grad.to_dense(), by_key, atol=1e-5)
    np.testing.assert_allclose(made.values.grad.to_dense()[:, 0], by_value, atol=1e-5)


def test_a_known_key_moves_towards_each_target_in_turn_and_a_new_one_is_appended():
    made = filled([[1], [2]], [10, 20], write_rate=0.25)
    write(made, [[2], [3], [2], [3], [2.001]], [0, 8, 35, 16, 7])
    assert list(contents(made).values()) == [10, 20, 10, 7]  # 20, 15, 20; and 8, 10


def test_eviction_takes_the_entry_least_recently_used_as_a_neighbour():
    made = filled([[0], [10], [20]], [0, 1, 2], capacity=3, neighbours=1)
    made(torch.tensor([[1.0], [19]]), note_use=True)
    write(made, [[21]], [3])
    assert contents(made) == {0: 0, 20: 2, 21: 3}


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_naive_dictionary(seed):
    random, made = np.random.default_rng(seed), Dictionary(DictionarySettings(capacity=8, key_size=1, neighbours=1))
    places, naive = random.random(20).astype(np.float32).tolist(), {}  # the least recently used first
    for key, target, writes in zip(
        random.choice(places, 300), random.random(300), random.random(300) < 0.6, strict=True
    ):
        if naive and not writes:
            near = min(naive, key=lambda held: abs(held - key))
            naive[near] = naive.pop(near)
        if not writes:
            made(torch.tensor([[key]]).float(), note_use=True)
            continue
        write(made, [[key]], [target])
        naive[key] = naive.pop(key, target) * 0.9 + target * 0.1
        if len(naive) > 8:
            del naive[next(iter(naive))]
        assert contents(made) == pytest.approx(naive, abs=1e-6)


def test_a_write_larger_than_the_dictionary_leaves_its_newest_entries():
    assert contents(filled([[n] for n in range(5)], range(5), capacity=2)) == {3: 3, 4: 4}


def test_each_action_has_its_own_and_only_what_is_in_use_is_saved():
    settings = DictionarySettings(key_size=2)
    ours, theirs = Dictionaries(3, settings), Dictionaries(3, settings)
    ours.write(torch.arange(2), torch.eye(2), torch.tensor([2, 0]), torch.tensor([5.0, 7.0]))
    blob = safetensors.torch.save(ours.state_dict())
    theirs.load_state_dict(safetensors.torch.load(blob))
    assert len(blob) < 2000
    torch.testing.assert_close(theirs(torch.zeros(1, 2)), torch.tensor([[7.0, 0, 5]]))
    assert theirs.read(torch.zeros(3, 2), torch.tensor([2, 1, 0])).tolist() == pytest.approx([5, 0, 7])


@pytest.mark.parametrize(("scale", "readers"), [(1, 1), (1e-4, 1), (1, 500)])
def test_a_step_moves_only_the_neighbours_whatever_the_scale_and_the_number_of_readers(scale, readers):
    settings = DictionarySettings(capacity=9, key_size=1, neighbours=2, value_rate=0.5, key_rate=0.01)
    made = Dictionaries(2, settings)
    made.write(torch.arange(3), torch.tensor([[-1.0], [1], [9]]), torch.zeros(3), torch.tensor([0.0, 2, 50]) * scale)
    (made.read(torch.zeros(readers, 1), torch.zeros(readers)) - 5 * scale).square().sum().backward()
    SparseDescent(made, settings).step()
    # Q is 1 and each weight a half, so each value gains 0.5 * 0.5 * 4. The better key comes nearer.
    assert (made[0].values[:3, 0] / scale).tolist() == pytest.approx([1, 3, 50], rel=1e-4)
    assert made[0].keys[:3, 0].tolist() == pytest.approx([-1.01, 0.99, 9])


def test_a_lookup_leaves_out_the_entry_of_each_named_state_unless_it_is_the_only_one():
    made = Dictionary(DictionarySettings(capacity=9, key_size=1))
    made.write(torch.tensor([7]), torch.tensor([[0.0]]), torch.tensor([10.0]))
    assert made(torch.zeros(1, 1), torch.tensor([7])).item() == pytest.approx(10)
    made.write(torch.tensor([8, 9]), torch.tensor([[1.0], [2.0]]), torch.tensor([20.0, 50.0]))
    kernel, values = 1 / np.array([0.001, 1.001, 4.001]), [10, 20, 50]
    expected = [np.average(values, weights=kernel * kept) for kept in ([0, 1, 1], [1, 0, 1], [1, 1, 1])]
    assert made(torch.zeros(3, 1), torch.tensor([7, 8, 6])).tolist() == pytest.approx(expected, rel=1e-5)
