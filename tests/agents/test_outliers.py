"""The reward's scale, where some rewards lie far above the rest."""

import numpy as np
import pytest
import torch
from helpers import TINY, rows_of, settings_for

from ngu import api
from ngu.agents.batch import Rows
from ngu.agents.values import Values
from ngu.config.text import read_pairs
from ngu.replay.sequence import ROW


def values(*pairs):
    return Values(settings_for("CartPole-v1", *pairs))


def learn(td, sequences):
    """Each of `sequences` has a number, which tells it from the others, and one reward. Gives them as scaled."""
    rows = np.zeros((2, len(sequences)), ROW)
    rows["action"], rows["reward"][1] = np.transpose(sequences)
    return td.normalise(Rows.of(rows), learn=True).reward[1].tolist()


@pytest.mark.parametrize("unit", [0.001, 1, 1000])
@pytest.mark.parametrize("outlier", [20, -1e6, 1e30])
def test_an_outlier_that_comes_first_and_is_replayed_for_ever_does_not_mute_a_rare_goal(unit, outlier):
    td, replayed = values("learner.reward_memory=5"), [(0, outlier * unit)] * 15
    for _ in range(10):
        assert learn(td, [(1, 0), *replayed]) == pytest.approx([0, *[10 * np.sign(outlier)] * 15])
    for _ in range(10):
        assert learn(td, [(2, unit), *replayed]) == pytest.approx([10, *[100 * np.sign(outlier)] * 15])
    for _ in range(10):  # the goal has left replay, and the outlier has not
        learn(td, replayed)
    assert learn(td, [(3, unit)]) == pytest.approx([10])


def test_a_lone_reward_keeps_its_scale():
    td = values("learner.reward_memory=3")
    learn(td, [(0, 0.5)])
    for number in range(20):
        learn(td, [(number, 0)])
    assert learn(td, [(1, 0.125)]) == [2.5]


def test_a_large_reward_sets_the_scale_while_it_recurs():
    td, costs = values("learner.reward_memory=100"), [(1000 + number, -1) for number in range(200)]
    assert [learn(td, [(number, 500), *costs])[:2] for number in range(65)] == [
        *[pytest.approx([100, -10])] * 63,
        *[pytest.approx([10, -0.02])] * 2,
    ]
    assert learn(td, costs)[0] == pytest.approx(-0.02)
    assert [learn(td, costs)[0] for _ in range(100)][-1] == -10


def test_rollouts_are_never_taken_for_repeats():
    td, rewards = values("agent=a3c"), torch.tensor([[500.0, *[-1] * 15]])
    scales = [td.learn_scale(rewards) or td.largest_reward.item() for _ in range(64)]
    assert scales == [1] * 63 + [500]


def test_without_a_gap_the_scale_is_the_one_that_never_falls():
    random, both = np.random.default_rng(0), (values("learner.reward_memory=5"), values("learner.reward_memory=0"))
    for size in (*range(1, 20), *range(20, 4, -1)):
        sequences = list(zip(random.integers(1000, size=16), size * random.uniform(0.2, 1, 16), strict=True))
        assert learn(both[0], sequences) == learn(both[1], sequences)


def test_a_scale_that_came_without_its_record_is_trusted_for_one_memory():
    td, old = values("learner.reward_memory=4"), values("learner.reward_memory=0")
    learn(old, [(0, 1000)])
    assert learn(old, [(1, 1)]) == pytest.approx([0.01])
    assert list(old.state_dict()) == ["largest_reward"]
    td.load_state_dict(old.state_dict(), strict=False)
    assert [learn(td, [(number, 1)])[0] for number in range(4)] == pytest.approx([0.01, 0.01, 0.01, 10])


@pytest.mark.parametrize(("prize", "outlier"), [(0.001, 0), (1, 0), (1000, 0), (1, -1e6)])
def test_a_task_is_solved_at_any_scale_and_after_an_outlier(tmp_path, prize, outlier):
    quick = "network.recurrent=false", "actor.envs=8", "learner.batch_size=16", "replay.ratio=6", "replay.capacity=2000"
    settings = read_pairs([*TINY, *quick, "learner.learning_rate=0.01", "evaluator.share=0"], "--set")
    given = {"env_args": {"prize": prize, "outlier": outlier}, "settings": settings, "serial": True}
    run = api.train("windfall:Windfall-v0", agent="noisy-r2d2", frames=500, run_dir=tmp_path, **given)
    metrics = rows_of(run / "metrics.jsonl")
    assert metrics[0]["largest_reward"] == pytest.approx(max(prize, -outlier))
    assert metrics[-1]["reward_scale"] == pytest.approx(4 * prize, rel=0.3)  # a sequence holds up to four prizes
    assert api.evaluate(run, 12).scores == pytest.approx([prize] * 12)
    assert not api.health(run)
