import numpy as np
import pytest
from helpers import tiny

from ngu.config.errors import NotFinite
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay
from ngu.replay.sumtree import SumTree


def naive_find(weights, fractions):
    return np.searchsorted(np.cumsum(weights), fractions * weights.sum(), side="right")


@pytest.mark.parametrize("size", [1, 2, 31, 32, 33, 1024, 1025, 40_000])
def test_the_tree_finds_what_a_plain_search_finds(size):
    random, tree, weights = np.random.default_rng(size), SumTree(size), np.zeros(size)
    for _ in range(10):
        slots = random.integers(size, size=20)
        weights[slots] = random.exponential(size=20)
        tree.set(slots, weights[slots])
        fractions = np.append(random.random(100), 0)
        assert tree.find(fractions).tolist() == naive_find(weights, fractions).tolist()
        assert weights[tree.find(np.array([np.nextafter(1, 0), 1]))].all()


def test_the_tree_is_still_right_after_a_million_updates():
    random, tree = np.random.default_rng(0), SumTree(3000)
    for _ in range(2000):
        tree.set(random.integers(3000, size=500), 10.0 ** random.uniform(-12, 12, 500))
    weights = random.random(3000) * 1e-9 * (random.random(3000) < 0.5)
    tree.set(np.arange(3000), weights)
    assert tree.total == pytest.approx(weights.sum(), rel=1e-12, abs=0)
    fractions = random.random(5000)
    assert tree.find(fractions).tolist() == naive_find(weights, fractions).tolist()


def replay_of(priorities, *pairs):
    """Holds 5 sequences of 6 steps, and sequence i is i + 1 bytes long."""
    replay = Replay(tiny("replay.capacity=30", "replay.warmup=0", "replay.ratio=1000", *pairs), seed=0)
    for i, priority in enumerate(priorities):
        replay.insert(Parcel([b"x" * (i + 1)], np.array([priority])))
    return replay


def test_sampling_and_importance_weights_follow_the_priorities():
    priorities = np.array([9.0, 9.0, 1.0, 2.0, 0.5, 4.0, 8.0])
    replay = replay_of(priorities)
    samples = [replay.sample() for _ in range(1500)]
    chance = np.append([0, 0], priorities[2:] ** 0.9 / (priorities[2:] ** 0.9).sum())
    np.testing.assert_allclose(np.bincount(np.concatenate([s.ids for s in samples])) / 6000, chance, atol=0.015)
    for sample in samples[:50]:
        weights = (5 * chance[sample.ids]) ** -0.6
        np.testing.assert_allclose(sample.weights, weights / weights.max(), rtol=1e-6)
        assert [len(blob) - 1 for blob in sample.blobs] == sample.ids.tolist()
    assert (replay.stats().steps, replay.stats().bytes) == (30, 3 + 4 + 5 + 6 + 7)


def test_an_update_for_an_evicted_sequence_changes_nothing():
    replay = replay_of([1.0] * 7, "replay.priority_exponent=1")
    replay.update(np.array([0, 1, 3]), np.array([50.0, 60.0, 7.0]))
    replay.update(np.array([1]), np.array([80.0]))
    assert replay.snapshot(0)[0].priorities.tolist() == [1, 7, 1, 1, 1]


def test_a_parcel_larger_than_replay_leaves_its_newest_sequences():
    replay = replay_of([], "replay.priority_exponent=1")
    replay.insert(Parcel([bytes([i]) for i in range(12)], np.arange(12.0)))
    state, segment = replay.snapshot(0)
    assert state.priorities.tolist() == [blob[0] for blob in segment.blobs] == [7, 8, 9, 10, 11]


def test_sequences_without_error_can_still_be_sampled():
    assert replay_of([0.0, 0.0]).sample().ids.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_nan_never_enters(bad):
    replay = replay_of([1.0])
    with pytest.raises(NotFinite):
        replay.insert(Parcel([b"a", b"b"], np.array([1.0, bad])))
    with pytest.raises(NotFinite):
        replay.update(np.array([0]), np.array([bad]))
    assert replay.snapshot(0)[0].priorities.tolist() == [1]
