import numpy as np
import pytest
from helpers import REFERENCE

from ngu.memory.ngu.episodic import EpisodicMemory, MeanDistance, faiss_search, torch_search


@pytest.mark.parametrize("search", [None, torch_search()], ids=["default", "torch"])
@pytest.mark.parametrize("case", REFERENCE["episodic_reward"], ids=lambda case: case["name"])
def test_reference_rewards(case, search):
    size = len(case["episodes"][0][0])
    memory = EpisodicMemory(1, size, case["capacity"], case["neighbours"], case["kernel_epsilon"], search)
    for episode, expected in zip(case["episodes"], case["reward"], strict=True):
        rewards = [memory.visit(np.float32([e]), np.array([step == 0]))[0] for step, e in enumerate(episode)]
        np.testing.assert_allclose(rewards, expected, rtol=1e-5)


def test_faiss_finds_squared_distances_far_from_the_origin():
    entries = np.random.default_rng(0).normal(1000, 1, (3000, 32)).astype(np.float32)
    expected = np.sort(((entries.astype(float) - entries[7]) ** 2).sum(1))[:10]
    np.testing.assert_allclose(faiss_search()(entries[7:8], entries, 10), expected, rtol=1e-4)


def test_each_environment_remembers_its_own_episode_only():
    memory = EpisodicMemory(2, 1, 100, 1, 1e-4)

    def seen_before(a, b, first=(False, False)):
        return (memory.visit(np.float32([[a], [b]]), np.array(first)) < 1).tolist()

    seen_before(1, 2, first=(True, True))
    assert seen_before(2, 1) == [False, False]
    seen_before(5, 5, first=(True, False))
    assert seen_before(1, 1) == [False, True]


def test_the_mean_distance_is_plain_and_then_moving():
    distance = MeanDistance()
    distance.update(np.full(400_000, 1.0))
    distance.update(np.full(100_000, 6.0))
    assert distance.mean == pytest.approx(2)
    distance.update(np.full(50_000, 12.0))
    assert distance.mean == pytest.approx(3)
