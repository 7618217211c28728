import numpy as np
import pytest
from helpers import tiny

from ngu.config.errors import BadInput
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
