import dataclasses

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import Rig, tiny

from ngu.agents.batch import Rows
from ngu.agents.q_learning.loss import last_transitions
from ngu.config.errors import NotFinite
from ngu.learner.learner import Learner
from ngu.learner.muon import orthogonalise
from ngu.learner.prefetch import Prefetcher
from ngu.replay.sequence import ROW
from ngu.replay.service import Sample


def weights_of(network):
    return {name: weight.detach().clone() for name, weight in network.named_parameters()}


@pytest.mark.parametrize(
    "choice",
    [
        "size=small",
        "size=paper",
        "noise.kind=independent",
        "network.precision=bfloat16",
        *(f"agent={agent}" for agent in ("r2d2", "rnd", "icm", "dqn", "noisy-dueling")),
    ],
)
def test_an_update_trains_everything_but_the_rnd_target(choice):
    rig = Rig(tiny(choice))
    before = weights_of(rig.learner.agent)
    rig.learner.update(rig.batch())
    unchanged = {name for name, weight in weights_of(rig.learner.agent).items() if torch.equal(weight, before[name])}
    assert unchanged == {name for name in before if ".target." in name}


def test_a_random_embedding_stays_as_it_was_drawn():
    rig = Rig(tiny("bonus.learn_embedding=false", "bonus.lifelong=false"))
    before = weights_of(rig.learner.agent)
    rig.learner.update(rig.batch())
    unchanged = {name for name, weight in weights_of(rig.learner.agent).items() if torch.equal(weight, before[name])}
    assert unchanged == {name for name in before if ".embed." in name} != set()


def test_a_checkpoint_holds_the_average_of_the_q_weights_and_actors_get_the_latest():
    rig, name = Rig(tiny("learner.average_updates=2")), "q.encoder.join.weight"
    batch, average = rig.batch(), 0
    for update in range(1, 25):
        rig.learner.update(batch)
        latest = rig.learner.agent.q.encoder.join.weight.detach()
        average += (latest - average) * (1 if update <= 10 else 10 / update if update <= 20 else 1 / 2)
    assert not torch.allclose(average, latest)
    torch.testing.assert_close(safetensors.torch.load(rig.learner.state().weights.blob)[name], average)
    assert torch.equal(safetensors.torch.load(rig.learner.broadcast().blob)[name], latest)


def test_the_target_network_is_copied_on_its_period():
    rig = Rig(tiny("learner.target_period=3"))
    online, target, same = rig.learner.agent.q, rig.learner.loss.target, []
    for _ in range(6):
        rig.learner.update(rig.batch())
        same.append(torch.equal(online.encoder.join.weight, target.encoder.join.weight))
    assert same == [False, False, True] * 2


def test_skipping_the_target_unroll_changes_no_number():
    shared, separate = (Rig(tiny(f"learner.target_period={period}")) for period in (1, 2))
    np.testing.assert_allclose(shared.learner.update(shared.batch()), separate.learner.update(separate.batch()))


@pytest.mark.parametrize("period", [1, 100])
def test_online_choice_and_target_each_draw_their_own_noise_at_every_update(period):
    rig = Rig(tiny(f"learner.target_period={period}", "agent=noisy-r2d2"))
    batch, seen = rig.batch(), []
    errors = rig.learner.agent.td.errors
    rig.learner.agent.td.errors = lambda *given: seen.extend(given[:3]) or errors(*given)
    for _ in range(2):
        rig.learner.agent.load_weights(rig.store.fetch(-1).blob)
        rig.learner.loss(batch)
    assert min((a - b).abs().mean() for i, a in enumerate(seen) for b in seen[:i]) > 0.01


def test_burn_in_warms_the_state_and_passes_on_no_gradient():
    rig = Rig(tiny("env_args.lengths=[100]"))
    rig.parcel()
    batch, q = rig.batch(), rig.learner.agent.q
    x = torch.randn(10, 4, 4, requires_grad=True)
    hidden = rig.learner.loss.unroll(q, x, batch)
    hidden.sum().backward()
    assert x.grad.abs().sum((1, 2)).bool().tolist() == [False] * 3 + [True] * 7
    assert not torch.allclose(rig.learner.loss.unroll(q, torch.cat([-x[:3], x[3:]]), batch), hidden)


def test_importance_weights_scale_each_sequences_loss():
    def loss(weights):
        rig = Rig(tiny("agent=r2d2"))
        return rig.learner.loss(dataclasses.replace(rig.batch(), weights=torch.tensor(weights))).loss.item()

    parts = [loss(row) for row in np.eye(4).tolist()]
    assert len(set(parts)) == 4
    assert loss([1, 0.5, 0.25, 0]) == pytest.approx(np.dot(parts, [1, 0.5, 0.25, 0]))


def test_the_bonus_trains_on_the_last_real_transitions():
    rows = np.zeros((6, 2), ROW)
    rows["action"] = np.arange(12).reshape(6, 2)
    rows["last"][3, 0] = rows["last"][[0, 2, 4], 1] = True
    found = last_transitions(torch.arange(12.0).reshape(6, 2, 1), Rows.of(rows), 3)
    real = torch.stack([found.before[:, 0], found.action, found.after[:, 0]], dim=1)[found.valid]
    assert sorted(real.tolist()) == [[2, 4, 4], [3, 5, 5], [4, 6, 6], [7, 9, 9], [8, 10, 10]]


@pytest.mark.parametrize("size", ["small", "paper"])
def test_a_restored_learner_makes_the_same_updates(size):
    rig = Rig(tiny(f"size={size}", "learner.target_period=2", env="MiniGrid-Empty-5x5-v0"))
    batches = [rig.batch() for _ in range(6)]
    for batch in batches[:3] * 5:  # enough for the average to part from the latest weights
        rig.learner.update(batch)
    restored = Learner(rig.settings, rig.probe.spec, seed=99)
    restored.restore(rig.learner.state())
    for batch in batches[3:]:
        assert np.array_equal(restored.update(batch), rig.learner.update(batch))
    assert restored.state() == rig.learner.state()


def test_a_nan_stops_the_update_before_it_reaches_the_weights():
    rig = Rig(tiny())
    batch, before = rig.batch(), weights_of(rig.learner.agent)
    batch.rows.reward[5] = torch.nan
    with pytest.raises(NotFinite, match=r"q_loss.* in update 1"):
        rig.learner.update(batch)
    torch.testing.assert_close(weights_of(rig.learner.agent), before)


def test_a_nan_never_reaches_a_checkpoint():
    learner = Rig(tiny()).learner
    learner.agent.q.lstm.from_input.bias.data[0] = torch.nan
    with pytest.raises(NotFinite, match=r"q\.lstm\.from_input\.bias"):
        learner.state()


@pytest.mark.parametrize("shape", [(8, 30), (30, 8), (8, 12)])
def test_muon_keeps_the_singular_vectors_and_evens_out_their_values(shape):
    u, _, v = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    core = u.T @ orthogonalise(u @ torch.logspace(0, 2, 8).diag() @ v) @ v.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < core.diag().min() < core.diag().max() < 1.25


@pytest.mark.parametrize("layers", ["output", "heads"])
def test_weight_decay_shrinks_the_hidden_matrices_by_muons_step_and_spares_the_noise(layers):
    common = "learner.learning_rate=0.01", "learner.muon_factor=5", f"noise.layers={layers}"
    plain, decayed = Rig(tiny(*common)), Rig(tiny(*common, "learner.weight_decay=2"))
    before, batch = weights_of(plain.learner.agent.q), plain.batch()
    for rig in (plain, decayed):
        rig.learner.update(batch)
    ours, theirs = weights_of(decayed.learner.agent.q), weights_of(plain.learner.agent.q)
    assert any("sigma" in name for name in before)
    for name, weight in before.items():
        hidden = weight.ndim > 1 and ".output." not in name and "sigma" not in name
        torch.testing.assert_close(theirs[name] - ours[name], 0.1 * weight * hidden, atol=1e-6, rtol=0)


def test_sigma_moves_by_its_own_gradient_and_at_first_no_further_than_the_learning_rate():
    rig = Rig(tiny("agent=noisy-dueling", "learner.learning_rate=0.001", "learner.muon_factor=50"))
    before = weights_of(rig.learner.agent.q)
    rig.learner.update(rig.batch())
    sigmas = {name: weight for name, weight in rig.learner.agent.q.named_parameters() if "sigma" in name}
    assert len(sigmas) == 8
    for name, sigma in sigmas.items():
        adams_first_step = -0.001 * sigma.grad / (sigma.grad.abs() + rig.settings.learner.adam_epsilon)
        assert adams_first_step.any()
        torch.testing.assert_close(sigma.detach() - before[name], adams_first_step, atol=1e-7, rtol=0)


def test_the_prefetcher_keeps_order_returns_priorities_and_raises_what_it_meets():
    numbers, returned = iter(range(20)), []

    def fetch(feedback):
        returned.extend(feedback)
        return [Sample(next(numbers), None, [])]

    prefetcher = Prefetcher(fetch, lambda sample: sample.ids * 10)
    for number in range(20):
        assert prefetcher.take(60) == (number, number * 10)
        prefetcher.give_back(number, -number)
    with pytest.raises(StopIteration):
        prefetcher.take(60)
    assert returned[:15] == [(number, -number) for number in range(15)]
