from dataclasses import replace

import numpy as np
import pytest
from helpers import route, tiny

from ngu.replay.frontier import UNKNOWN, Frontier
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay


def onward(name, score, steps, goal):
    return replace(route(name, score, steps), goal=goal)


def goals(frontier, batches):
    return [(archive := frontier.take()) and archive.routes[0].goal for _ in range(batches)]


def test_a_new_scene_is_the_goal_at_once_and_until_it_has_had_as_many_turns_as_the_others():
    frontier = Frontier(4, turn=2)
    frontier.add([route(b"a", 5, 1)])
    assert goals(frontier, 1) == [None]
    frontier.add([onward(b"a", 5, 3, goal=7)])
    assert goals(frontier, 3) == [7, 7, 7]
    frontier.add([onward(b"b", 5, 90, goal=0)])
    assert goals(frontier, 10) == [0, 0, 0, 0, 0, 0, 7, 7, 0, 0]


def test_a_higher_score_leaves_every_goal_behind():
    frontier = Frontier(4, turn=2)
    frontier.add([onward(b"a", 5, 3, goal=1), route(b"b", 6, 9), onward(b"c", 5, 2, goal=2)])
    assert goals(frontier, 1) == [None]


@pytest.mark.parametrize(("known", "expected"), [([], [UNKNOWN, UNKNOWN, None]), ([3], [UNKNOWN, UNKNOWN, 3])])
def test_each_unknown_scene_gets_one_turn(known, expected):
    frontier = Frontier(4, turn=2)
    frontier.add([onward(b"a", 5, 3, goal) for goal in known])
    for name in (b"b", b"c"):
        frontier.add([onward(name, 5, 9, UNKNOWN)])
        assert goals(frontier, 3) == expected


@pytest.mark.parametrize("seed", range(5))
def test_each_goal_keeps_its_quickest_routes_with_the_best_score(seed):
    random, frontier, offered = np.random.default_rng(seed), Frontier(2, turn=1), []
    for number, steps in enumerate(random.permutation(80).tolist()):
        offered.append(new := onward(b"%d" % number, float(random.integers(1, 4)), steps, int(random.integers(3))))
        admitted = frontier.admits(new.score, new.steps, new.goal)
        frontier.add([new])
        best = [each for each in offered if each.score == max(other.score for other in offered)]
        quickest = {goal: sorted((r for r in best if r.goal == goal), key=lambda r: r.steps)[:2] for goal in range(3)}
        assert admitted == (new in quickest[new.goal])
    assert {(routes := frontier.take().routes)[0].goal: routes for _ in range(3)} == quickest


def test_batches_show_the_goals_routes_and_checkpoints_keep_those_to_the_best_score():
    replay = Replay(tiny("agent=agent57", "replay.ratio=1000", env="Breakout"), 0)
    replay.insert(Parcel([b"x"] * 30, np.ones(30), [route(b"door", 4, 5), onward(b"beyond", 4, 9, goal=1)]))
    assert replay.sample().blobs[-1] == b"beyond 0"
    assert [each.blobs for each in replay.snapshot(0)[0].routes] == [[b"door 0"]]
    replay.insert(Parcel([b"x"], np.ones(1), [route(b"sword", 9, 20)]))
    assert replay.sample().blobs[-1] == b"sword 0"
