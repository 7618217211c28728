"""The atlas: what it keeps of the actors' moves, and the plans that it makes."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from helpers import spot

from ngu.agents.exploration import atlas as limits
from ngu.agents.exploration.atlas import Atlas
from ngu.agents.exploration.navigator import Navigator
from ngu.agents.exploration.spots import FIRST_ACTION, FREE, GREEDY, NOWHERE, SCOUT, UNMET, scenes_of, spots_of

LEFT, RIGHT = FIRST_ACTION, FIRST_ACTION + 1


START, GOAL = spot(0), spot(0, scene=1)


def atlas_of(*moves):
    """Each is a spot, a choice, the next spot and a count. Scene 0 is common, and scene 1 is rare and deadly."""
    moves = np.array([(spot(99), GREEDY, spot(99), 10_000), (GOAL, LEFT, ~GOAL, 1), *moves])
    return Atlas().plus(np.repeat(moves[:, :3], moves[:, 3], 0))


def choices(atlas, *spots):
    return atlas.plan()(np.array(spots)).tolist()


def test_a_spot_is_a_pixel_of_a_scene_after_so_many_rewards():
    places = np.array([[3.1, 4.1, 2], [3.9, 4.9, 2], [4, 4, 2], [3, 5, 2], [3, 4, 2], [3, 4, 1023], [3, 4, -3]])
    spots = spots_of(places, np.array([0, 0, 0, 0, 10**6, 0, 0]))
    assert spots[0] == spots[1]
    assert len(set(spots.tolist())) == 6
    assert scenes_of(spots).tolist() == [2, 2, 2, 2, 2, 1023, UNMET]


@pytest.mark.parametrize("seed", range(5))
def test_moves_are_counted_however_they_are_split(seed):
    random, atlas = np.random.default_rng(seed), Atlas()
    ends = [START, GOAL, spot(1), ~START, NOWHERE]
    moves = np.column_stack([random.choice(ends[:3], 200), random.integers(4, size=200), random.choice(ends, 200)])
    for part in np.split(moves, [0, 1, 70]):
        atlas = atlas.plus(part)
    assert dict(zip(map(tuple, atlas.moves), atlas.counts, strict=True)) == Counter(map(tuple, moves))
    in_goal = moves[moves[:, 0] == GOAL]
    assert atlas.scenes[:, 1].tolist() == [len(in_goal), (in_goal[:, 2] < 0).sum()]


def test_a_choice_that_now_leads_elsewhere_forgets_where_it_led_and_a_lone_move_stays():
    atlas = Atlas().plus(np.array([[START, GREEDY, GOAL]] * 1000 + [[START, LEFT, GOAL]]))
    for _ in range(8):  # each halves the old share, and 50 / 2^8 is under a quarter
        atlas = atlas.plus(np.array([[START, GREEDY, spot(1)]] * 50))
    assert atlas.moves.tolist() == [[START, GREEDY, spot(1)], [START, LEFT, GOAL]]
    assert atlas.counts == pytest.approx([50, 1], abs=0.25)


def test_a_full_atlas_keeps_its_commonest_moves_and_those_of_a_new_scene(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MOVES", 3)
    moves = np.array([[start, LEFT, GOAL] for start in (*map(spot, range(4)), GOAL)])
    assert Atlas().plus(np.repeat(moves, [2, 1, 3, 1, 1], 0)).moves.tolist() == moves[[0, 2, 4]].tolist()


def test_a_scene_is_worth_going_to_if_it_is_both_rare_and_dangerous():
    counts = np.zeros((2, UNMET + 1))
    counts[:, :4] = [[90_000, 9000, 1000, 1000], [900, 90, 40, 0]]
    assert Atlas(scenes=counts).worth()[:5] == pytest.approx([0, 90 / 9010 / 10_000, 40 / 1010 / 2000, 0, 0])


def test_there_is_no_plan_without_moves_without_setbacks_or_in_a_lone_scene():
    assert Atlas().plus(np.array([[START, LEFT, GOAL]] * 99 + [[GOAL, LEFT, NOWHERE]])).plan() is None
    assert Atlas().plan() is None
    assert Atlas().plus(np.array([[START, LEFT, ~START]] * 5000)).plan() is None


def test_one_visit_shows_the_way_and_there_the_scout_acts():
    atlas = atlas_of((START, GREEDY, spot(1), 40), (spot(1), GREEDY, spot(99), 40), (spot(1), LEFT, GOAL, 1))
    assert choices(atlas, START, spot(1), GOAL, spot(99), spot(1, rewards=1)) == [GREEDY, LEFT, SCOUT, FREE, FREE]


@pytest.mark.parametrize(
    ("others", "chosen"),
    [
        ([(START, GREEDY, GOAL, 10)], GREEDY),
        ([(START, GREEDY, GOAL, 10), (START, GREEDY, START, 30)], GREEDY),  # it waits for its moment
        ([(START, GREEDY, GOAL, 10), (START, GREEDY, NOWHERE, 2)], LEFT),
        ([(START, GREEDY, ~GOAL, 10)], LEFT),
        ([(START, GREEDY, START, 50)], LEFT),
    ],
)
def test_a_policy_acts_unless_a_fixed_action_is_surer(others, chosen):
    assert choices(atlas_of((START, LEFT, GOAL, 10), *others), START) == [chosen]


def test_the_only_way_may_lead_through_a_setback():
    assert choices(atlas_of((START, RIGHT, ~spot(1), 3), (spot(1), LEFT, GOAL, 3)), START) == [RIGHT]


def test_the_plan_passes_through_a_goal_to_a_better_one_and_turns_back_once_that_is_known():
    beyond = spot(0, scene=2)
    atlas = atlas_of((GOAL, RIGHT, beyond, 5), (beyond, LEFT, GOAL, 5), (beyond, RIGHT, ~beyond, 5))
    assert choices(atlas, GOAL, beyond) == [RIGHT, SCOUT]
    assert choices(atlas.plus(np.array([[beyond, SCOUT, beyond]] * 3000)), GOAL, beyond) == [SCOUT, LEFT]


@pytest.mark.parametrize("seed", range(5))
def test_every_choice_is_the_best_by_a_plain_value_iteration(seed):
    random, spots = np.random.default_rng(seed), [GOAL, *map(spot, range(12))]
    ends = [*spots, *(~each for each in spots), NOWHERE, spot(50)]
    drawn = random.choice(spots[1:], 90), random.integers(4, size=90), random.choice(ends, 90)
    atlas = atlas_of(*np.column_stack([*drawn, random.integers(1, 6, 90)]), (START, LEFT, GOAL, 1))
    outcomes, values = defaultdict(list), defaultdict(float, {GOAL: 1.0})
    for (start, choice, end), count in zip(atlas.moves.tolist(), atlas.counts, strict=True):
        outcomes[start, choice].append((end, count))

    def value(start, choice):
        seen = outcomes.get((start, choice), [])
        gain = sum(count * (values[end] if end >= 0 else 0.7 * values[~end]) for end, count in seen)
        return (0.997 if choice < FIRST_ACTION else 0.97) * gain / (sum(count for _, count in seen) + 0.1)

    for _ in range(200):
        values |= {start: max(value(start, choice) for choice in range(4)) for start in spots[1:]}
    chosen = [value(*pair) for pair in zip(spots[1:], choices(atlas, *spots[1:]), strict=True)]
    assert chosen == pytest.approx([values[start] for start in spots[1:]])


def test_moves_are_kept_from_the_start_and_a_plan_is_made_when_one_is_wanted_and_enough_are_new():
    navigator, common, news = Navigator(atlas_of()), np.array([[START, GREEDY, START]]), []
    for count, wanted in (2048, False), (2047, True), (1, True), (100, True):
        news.append((navigator.add(common.repeat(count, 0), plans=wanted), navigator.plan is not None))
    assert news == [(False, False), (False, False), (True, True), (False, True)]
    assert navigator.atlas.scenes[0, :2].tolist() == [10_000 + 4096, 1]


def test_a_large_atlas_waits_for_more_moves():
    moves = np.column_stack([np.arange(96_000), np.zeros((96_000, 2), int)])
    navigator = Navigator(Atlas().plus(moves))
    assert [navigator.add(moves[:count], plans=True) for count in (2999, 1)] == [False, True]
