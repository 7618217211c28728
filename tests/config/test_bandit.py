import json

import pytest
from helpers import TINY, rows_of, sets, tiny

from ngu.agents.exploration.bandit import advise
from ngu.tracking.checkpoints import Checkpoints

THREE = tiny("agent=agent57", "mixtures.count=3", "bandit.epsilon=0.3")


@pytest.mark.parametrize(
    ("window", "shares", "best"),
    [
        ([], [1 / 3] * 3, 0),
        ([(1, -5)], [0.5, 0, 0.5], 1),
        ([(0, 1), (1, 1), (2, 0)], [0.45, 0.45, 0.1], 0),
        ([(0, 0), *[(1, 0.4)] * 4, (2, -1)], [0.8, 0.1, 0.1], 1),  # 0 + 1 is above 0.4 + 1/2
        ([(0, 0), *[(1, 0.6)] * 4, (2, -1)], [0.1, 0.8, 0.1], 1),
    ],
)
def test_absent_mixtures_go_first_and_then_the_highest_bound(window, shares, best):
    advice = advise(window, THREE)
    assert (advice.shares, advice.best) == (pytest.approx(shares), best)


def test_actors_follow_it_and_its_window_is_checkpointed_logged_and_used_by_eval(ngu, tmp_path):
    options = ["CartPole-v1", "--agent", "agent57", "--serial", "--run-dir", "run"]
    options += sets(*TINY, "bandit.epsilon=0", "bandit.window=500", "noise.extra_epsilon=1", "replay.ratio=0.01")
    for frames in (1500, 3000):
        assert ngu("train", *options, "--frames", frames).status == 0
    played = [[row["mixture"], row["score"]] for row in rows_of("run/episodes.jsonl") if row["source"] == "actor"]
    assert Checkpoints(tmp_path / "run").latest(print).progress.bandit_window == played
    means = [sum(own := [s for m, s in played if m == arm]) / len(own) for arm in range(4)]
    best = means.index(max(means))
    assert best > 0  # at random, the pole stays up for longer than under an untrained greedy policy
    assert [mixture for mixture, _ in played].count(best) > len(played) / 2
    assert rows_of("run/metrics.jsonl")[-1]["bandit/best"] == best
    assert json.loads(ngu("eval", "run", "--json", "--episodes", 1).out)["mixture"] == best
