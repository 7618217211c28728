import heapq

import numpy as np
import pytest
from helpers import tiny

from ngu.config.errors import BadInput
from ngu.replay.limiter import RateLimiter
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay


@pytest.mark.parametrize("seed", range(60))
def test_any_ratio_batch_and_warm_up_makes_progress_or_is_refused(seed):
    random = np.random.default_rng(seed)
    ratio, batch = 10 ** random.uniform(-2, 1), int(2 ** random.uniform(0, 8))
    warmup, capacity = int(random.choice([0, 1, 50, 3000])), int(random.choice([1, 6, 100, 5000]))
    envs, eagerness = int(random.integers(1, 40)), random.choice([0.02, 0.5, 0.98])
    pairs = [f"replay.ratio={ratio}", f"learner.batch_size={batch}", f"replay.warmup={warmup}"]
    pairs += [f"replay.capacity={capacity}", f"actor.envs={envs}"]
    if capacity < max(warmup, 6):
        with pytest.raises(BadInput, match="never start"):
            tiny(*pairs)
        return
    replay, collected, updates = Replay(tiny(*pairs), seed), 0, 0
    while collected < warmup + 1500:
        assert replay.limiter.can_insert or replay.limiter.can_sample
        if replay.limiter.can_insert and (random.random() < eagerness or not replay.limiter.can_sample):
            replay.insert(Parcel([b"x"] * envs, np.ones(envs)))
            collected += envs * 6
        else:
            assert collected >= warmup
            assert len(replay.sample().blobs) == batch
            updates += 1
        behind = max(collected - warmup, 0) * ratio - updates * batch * 6
        assert -batch * 6 <= behind <= 8 * batch * 6 + 5 * envs * 6 * ratio
    while replay.sample():
        updates += 1
    assert updates == replay.stats().updates_due > 0


@pytest.mark.parametrize("actors", [2, 8, 256])
def test_the_backlog_behind_a_slow_learner_does_not_grow_with_the_fleet(actors):
    limiter, waiting, collecting, backlog = RateLimiter(ratio=2, warmup=0, slack=1200), 0, actors, []
    for _ in range(8000):  # a parcel of 100 steps takes an actor one turn, and the learner ten
        limiter.collected += 100 * collecting
        limiter.expected = max(limiter.expected - 100 * collecting, 0)
        waiting, collecting = waiting + collecting, 0
        while waiting and limiter.admit(100):
            waiting, collecting = waiting - 1, collecting + 1
        assert limiter.can_sample
        limiter.trained += 20
        backlog.append(limiter.owed)
    assert max(backlog[4000:]) <= 1200 + 200


def test_a_fast_learner_that_holds_a_large_fleet_back_does_not_wait_for_it():
    """At `paper` size, 1,024 actors that take 2.4 s for a parcel could feed 43 updates a second. It makes 20."""
    random, limiter = np.random.default_rng(0), RateLimiter(ratio=0.8, warmup=0, slack=43_008)
    events = sorted([(2.4 * random.random(), "parcel") for _ in range(1024)] + [(i / 20, "turn") for i in range(3000)])
    waiting, updated, backlog = 0, [], []
    while (event := heapq.heappop(events))[0] < 149:
        if event[1] == "parcel":
            waiting, limiter.collected = waiting + 1, limiter.collected + 640
            limiter.expected = max(limiter.expected - 640, 0)
        else:
            updated.append(limiter.can_sample)
            limiter.trained += 5120 * limiter.can_sample
            backlog.append(limiter.owed)
        while waiting and limiter.admit(640):
            waiting -= 1
            heapq.heappush(events, (event[0] + 2.4 * random.uniform(0.9, 1.1), "parcel"))
    assert np.mean(updated[2000:]) > 0.97
    assert max(backlog) < limiter.slack + 1024 * 512 + 2.4 * 20 * 5120
