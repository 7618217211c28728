import numpy as np
import pytest
import torch
from helpers import Rig, settings_for, tiny

from ngu.agents.policy import Behaviour
from ngu.learner.learner import Learner
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay, Sample

NEC = "agent=nec", "mixtures.gamma_exploit=0.9", "dictionary.capacity=50"


def fresh_batch(rig):
    blobs = rig.parcel().blobs
    return rig.learner.open(Sample(np.arange(4), np.ones(4, np.float32), blobs, blobs))


@pytest.mark.parametrize("n", [1, 4, 100])
def test_every_target_is_the_whole_n_step_return_even_past_its_sequence(n):
    rig, moments = Rig(tiny(*NEC, f"learner.n_step={n}", "env_args.lengths=[2, -3, 130, -9]")), []
    rig.learner.update(fresh_batch(rig))
    rig.store.publish(rig.learner.weights())
    rig.actor = rig.new_actor(0)
    step = rig.actor.player.step
    rig.actor.player.step = lambda: moments.append(step()) or moments[-1]
    targets = np.concatenate([rig.records()["target"] for _ in range(4)], axis=1)
    rows, best = np.array([m.rows for m in moments]), np.array([m.q.max(1) for m in moments])
    assert best.min() > 0
    for t, b in np.argwhere(~rows["last"][:24]):
        end = next(u for u in range(t + 1, t + n + 1) if rows["last"][u, b] or u == t + n)
        expected = rows["reward"][t + 1 : end + 1, b] @ 0.9 ** np.arange(end - t)
        expected += 0.9 ** (end - t) * best[end, b] * ~rows["terminal"][end, b]
        assert targets[b, t] == pytest.approx(expected, rel=1e-4)


def test_an_update_writes_each_real_step_under_its_action_and_trains_encoder_keys_and_values():
    rig = Rig(tiny(*NEC, "learner.n_step=3", env="CartPole-v1"))
    batch, agent = fresh_batch(rig), rig.learner.agent
    real, action = ~batch.rows.last[3:-1], batch.rows.action[4:]
    loss = rig.learner.loss(batch).loss
    for index, made in enumerate(agent.dictionaries):
        assert made.values[: made.size, 0].tolist() == batch.targets[real & (action == index)].tolist()
    loss.backward()
    used = next(made for made in agent.dictionaries if made.size > 1)
    assert all(weight.grad.to_dense().abs().sum() > 0 for weight in (*agent.q.parameters(), used.keys, used.values))


@pytest.mark.parametrize("ratio", [0.3, 1, 7])
def test_replay_hands_on_every_sequence_once_and_in_order_also_across_a_resume(ratio):
    settings, handed = tiny(*NEC, f"replay.ratio={ratio}", "replay.capacity=6000"), []
    replay, updates, random = Replay(settings, 0), 0, np.random.default_rng(0)
    for start in range(0, 200, 4):
        replay.insert(Parcel([bytes([start + i]) for i in range(4)], np.ones(4)))
        while (random.random() < 0.9 or start == 196) and (sample := replay.sample()):
            handed, updates = handed + sample.fresh, updates + 1
        state, segment = replay.snapshot(0)
        replay = Replay(settings, 0)
        replay.load(segment)
        replay.restore(state, updates)
    assert handed == [bytes([i]) for i in range(len(handed))]
    assert len(handed) >= 200 - 4 / ratio - 1


def test_a_restored_learner_evicts_and_learns_alike():
    rig = Rig(tiny(*NEC, "dictionary.capacity=10", "dictionary.neighbours=3", "learner.n_step=3"))
    batches = [fresh_batch(rig) for _ in range(6)]
    for batch in batches[:3]:
        rig.learner.update(batch)
    restored = Learner(rig.settings, rig.probe.spec, seed=99)
    restored.restore(rig.learner.state())
    for batch in batches[3:]:
        assert np.array_equal(restored.update(batch), rig.learner.update(batch))
    assert restored.state() == rig.learner.state()
    assert max(made.size for made in restored.agent.dictionaries) == 10


def test_a_batch_before_any_write_changes_nothing():
    rig = Rig(tiny(*NEC))
    before = rig.learner.agent.q.head["output"].weight.clone()
    rig.learner.update(rig.batch())
    assert torch.equal(rig.learner.agent.q.head["output"].weight, before)


def test_a_state_keeps_its_one_entry_while_the_network_changes():
    rig = Rig(tiny(*NEC, "learner.n_step=3", "network.stack=1", "env_args.length=3", env="Chain-v0"))
    seen = set()
    for _ in range(20):
        rig.learner.update(batch := fresh_batch(rig))
        real = ~batch.rows.last[3:-1]
        seen |= set(
            zip(batch.observation[3:-1].argmax(-1)[real].tolist(), batch.rows.action[4:][real].tolist(), strict=True)
        )
    assert rig.learner.agent.dictionaries.entries == len(seen) > 2


def test_a_step_that_was_just_written_has_an_error_only_if_its_own_entry_is_left_out():
    def loss(leave_out):
        pairs = "learner.n_step=20", "dictionary.kernel_delta=1e-12", f"dictionary.leave_out={leave_out}"
        rig = Rig(tiny(*NEC, *pairs, env="CartPole-v1"))
        for _ in range(3):
            batch = fresh_batch(rig)
        return rig.learner.loss(batch).loss.item()

    assert loss("false") < 1e-4 < 0.1 < loss("true")


@pytest.mark.parametrize(("pairs", "largest"), [((), 0.005), (("noise.ladder=true",), 0.4)])
def test_on_atari_it_explores_by_one_small_epsilon_and_not_by_the_ladder(pairs, largest):
    assert Behaviour.exploring(settings_for("Pong", "agent=nec", *pairs)).epsilons.max() == pytest.approx(largest)
