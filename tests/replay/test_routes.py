import numpy as np
import pytest
from helpers import route, tiny

from ngu.replay.routes import Archive
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay


@pytest.mark.parametrize("seed", range(10))
def test_the_archive_holds_the_best_and_quickest_of_all_that_it_was_offered(seed):
    random, archive, offered = np.random.default_rng(seed), Archive(5), []
    for number, steps in enumerate(random.permutation(60).tolist()):
        new = route(b"%d" % number, float(random.integers(1, 12)), steps)
        offered.append(new)
        admitted = archive.admits(new.score, new.steps)
        archive.add([new])
        near = [each for each in offered if each.score >= 0.8 * max(other.score for other in offered)]
        assert archive.routes == sorted(near, key=lambda each: (-each.score, each.steps))[:5]
        assert admitted == (new in archive.routes)


def test_a_route_replaces_the_one_that_it_continues():
    archive = Archive(5)
    archive.add([route(b"a", 10, 5), route(b"b", 10, 6), route(b"a", 11, 9, sequences=3)])
    assert [(each.score, len(each.blobs)) for each in archive.routes] == [(11, 3), (10, 1)]


@pytest.mark.parametrize(("sequences", "shown"), [(1, 1), (9, 2), (100, 4)])
def test_a_route_outlives_the_ring_and_fills_the_end_of_each_batch(sequences, shown):
    pairs = "agent=agent57", "learner.batch_size=16", "replay.capacity=60", "replay.ratio=1000"
    replay, best = Replay(tiny(*pairs, env="Breakout"), 0), route(b"best", 1, 5, sequences)
    replay.insert(Parcel([b"old"], np.ones(1), [best]))
    replay.insert(Parcel([b"new"] * 30, np.ones(30)))
    sample = replay.sample()
    assert sample.blobs[:-shown] == [b"new"] * (16 - shown)
    assert sample.weights.tolist() == [1] * (16 - shown) + [0.5] * shown
    np.testing.assert_array_equal(sample.marks, [best.marks[best.blobs.index(blob)] for blob in sample.blobs[-shown:]])
    replay.update(sample.ids, np.where(np.arange(16) < 16 - shown, 1.0, 1e6))
    assert replay.snapshot(0)[0].priorities.tolist() == [1] * 10
