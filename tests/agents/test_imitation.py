from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.agents.agent import Agent
from ngu.agents.imitation import trails
from ngu.agents.imitation.loops import direct_steps, screens
from ngu.agents.imitation.loss import imitation_loss, with_other_states
from ngu.agents.q_learning.adder import RouteAdder
from ngu.agents.window import ActorOutput
from ngu.config.spec import EnvSpec
from ngu.config.unread import unread
from ngu.memory.places.bonus import Sight
from ngu.replay.frontier import UNKNOWN
from ngu.replay.sequence import ROW, SequenceCodec
from ngu.replay.service import Sample

SPEC = EnvSpec((12, 12, 1), 0, "uint8", 200)


def agent57(*pairs):
    return tiny("agent=agent57", "network.scenes=4", *pairs, env="Breakout")


def kept(columns, scenes=0, pictures=None):
    places = np.stack(np.broadcast_arrays(0, 2 * np.array(columns), scenes), axis=1)
    return np.flatnonzero(direct_steps(places, np.zeros((len(places), 1)) if pictures is None else pictures)).tolist()


def test_a_walk_goes_on_from_its_last_visit_to_each_place():
    assert kept([0, 1, 2, 3, 2, 1, 4, 5, 4, 6]) == [0, 5, 8, 9]
    assert kept([0, 1, 1, 1, 1, 1, 2]) == [0, 3, 4, 5, 6]


@pytest.mark.parametrize(("pixels", "expected"), [(2, [2, 3]), (4, [0, 1, 2, 3])])
def test_the_same_place_in_another_street_or_scene_is_no_loop(pixels, expected):
    pictures = np.zeros((4, 100))
    pictures[2:, :pixels] = 50
    assert kept([0, 1, 0, 1], pictures=pictures) == expected
    assert kept([0, 1, 0, 1], scenes=[0, 0, 1, 1]) == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_what_is_left_of_a_random_walk_is_a_path_with_the_same_ends(seed):
    columns = np.random.default_rng(seed).choice([-1, 0, 1], 200).cumsum()
    steps = kept(columns[:-1])
    assert (columns[steps[0]], steps[-1]) == (columns[0], 198)
    assert (columns[np.add(steps[:-1], 1)] == columns[steps[1:]]).all()
    visited = [
        columns[step] for step, after in zip(steps, [*steps[1:], 0], strict=True) if columns[step] != columns[after]
    ]
    assert len(set(visited)) == len(visited)


def test_a_view_that_scrolls_past_one_place_keeps_every_step():
    assert kept([0] * 300, pictures=np.random.default_rng(0).integers(256, size=(300, 20))) == list(range(300))


def routes_of(episodes, *pairs):
    """An episode is the columns where the agent stands, with a reward beside those that pay, and then perhaps a scene.

    Each action is the number of its step in the whole run. Returns each route's score, steps and marked actions,
    and its goal if it has one.
    """
    settings = agent57(*pairs)
    agent = Agent(settings, SPEC)
    agent.bonus.see = lambda features: Sight(features, features[:, :3].where(features[:, :3] < 255, -4))
    adder, codec, routes = RouteAdder(agent, 1), SequenceCodec(settings, SPEC), []
    arrivals = [
        (t == 0, t == len(each) - 1, *np.append(at, [0, 0])[:3]) for each in episodes for t, at in enumerate(each)
    ]
    for step, (first, last, column, reward, scene) in enumerate(arrivals + [(True, True, 0, 0, 0)] * 12):
        rows, observation = np.zeros(1, ROW), np.zeros((1, SPEC.size), np.uint8)
        rows["first"], rows["last"], rows["reward"], rows["action"] = first, last, reward, max(step - 1, 0)
        observation[0, 1:3] = 2 * column, scene
        state, q = np.zeros((1, *settings.network.state_shape)), np.zeros((1, 8 * SPEC.actions))
        if parcel := adder.add(ActorOutput(observation, rows, state, q, {}, [])):
            routes += parcel.routes
    marked = [codec.open(r.blobs)["rows"]["action"][:, 4:][r.marks].tolist() for r in routes]
    return [(r.score, r.steps, m, r.goal)[: 3 + (r.goal is not None)] for r, m in zip(routes, marked, strict=True)]


@pytest.mark.parametrize("period", [6, 4])
@pytest.mark.parametrize("before", range(1, 9))
def test_a_route_marks_the_direct_steps_of_each_leg_up_to_the_peak(period, before):
    there_and_back = [0, 1, 0, 1, 2, (3, 10), 2, 3, 2, 1, (0, 5), 1, (2, -4), (3, 1), 4]
    found = routes_of([range(before), there_and_back], f"replay.period={period}")
    assert found == [(15, 10, [before + step for step in (2, 3, 4, 7, 8, 9)])]


def test_a_route_is_sent_after_a_lull_and_again_when_it_grows(monkeypatch):
    monkeypatch.setattr(trails, "LULL", 3)
    found = routes_of([[0, (1, 1), *[1] * 14, 2, (3, 2)]])
    assert found == [(1, 1, [0]), (3, 17, [0, 13, 14, 15, 16])]


@pytest.mark.parametrize(("scene", "goal"), [(2, 2), (255, UNKNOWN)])
def test_a_route_goes_on_from_the_best_score_to_a_scene_that_is_new_to_the_episode(scene, goal):
    walk = [*range(7), (7, 5), 8, 9, 8, *((column, 0, scene) for column in range(14)), *range(9)]
    to_the_reward = (5, 7, list(range(7)))
    assert routes_of([walk]) == [to_the_reward, (5, 12, [*range(8), 10, 11], goal)]
    assert routes_of([walk], "imitation.turn=0") == [to_the_reward]
    assert routes_of([[0, (1, 6)], walk]) == [(6, 1, [0]), (5, 7, list(range(2, 9)))]


def test_leaving_by_one_edge_and_entering_by_the_other_is_a_screen_further_though_attention_strays():
    right = [(16, 38, 0), (16, 39, 0), (2, 18, 0), *[(16, 1, 1)] * 8]
    recoloured, down, up = [*[(16, 2, 2)] * 4, *[(37, 2, 2)] * 4], [(12, 2, 3)] * 8, [(37, 2, 2)]
    found = screens(np.array(right + recoloured + down + up), (42, 42))
    assert found.tolist() == [[0, 0]] * 3 + [[0, 1]] * 8 + [[0, 1]] * 8 + [[1, 1]] * 8 + [[0, 1]]


def test_neither_dithering_in_a_doorway_nor_a_fall_in_a_room_whose_colours_cycle_crosses_a_screen():
    here, there = [(16, 40, 0)], [(16, 1, 1)]
    dithers = here * 20 + there * 3 + here * 3 + there * 20 + here * 20
    assert screens(np.array(dithers), (42, 42))[[0, 30, -1]].tolist() == [[0, 0], [0, 1], [0, 0]]
    falls = [(16, 35 * (step < 8), 1 + step // 2 % 3) for step in range(16)]
    assert not screens(np.array(here * 9 + falls + here * 9), (42, 42)).any()


def test_a_room_between_two_that_look_alike_is_no_detour_and_one_that_is_left_by_the_same_door_is():
    through = [*range(7), *((column, 0, 1) for column in range(8)), 0, 1, 2, (2, 5)]
    back = [*range(7), *[(0, 0, 1)] * 3, 6, 5, 4, (4, 5)]
    assert [routes_of([walk], "imitation.turn=0")[0][2] for walk in (through, back)] == [[*range(18)], [0, 1, 2, 3, 12]]


def test_an_actor_sends_only_what_may_be_kept():
    episodes = [[0, (1, 10)], [0, (1, 7)], [0, 1, (2, 10)], [0, 1, 2, (3, 10)], [0, (1, -5), (2, 3)], [0, (1, 11)]]
    assert [route[:2] for route in routes_of(episodes, "imitation.routes=2")] == [(10, 1), (10, 2), (11, 1)]


def test_an_episode_is_followed_only_so_far_and_the_next_from_its_start(monkeypatch):
    monkeypatch.setattr(trails, "MAX_STEPS", 12)
    found = routes_of([[0, (1, 1), *range(2, 20), (20, 50), 21], [0, (1, 2)]])
    assert found == [(1, 1, [0]), (2, 1, [22])]


def test_the_loss_is_the_cross_entropy_of_the_marked_steps():
    logits = torch.tensor([[[1.0, 3], [1, 1]], [[1, 1], [1, 7]]]).log()
    total, each = imitation_loss(logits, torch.tensor([[0, 0], [1, 1]]), torch.tensor([[True, False], [True, False]]))
    assert total.item() == each.item() == pytest.approx(np.log(4 * 2) / 2)


def test_mixture_0_learns_the_marked_actions_and_no_others():
    rig = Rig(agent57("imitation.weight=5", "learner.learning_rate=0.003"))
    for _ in range(3):
        records = rig.records()
    records["rows"]["action"][-1, 4:] = [2, 2, 3, 3, 2, 3]
    records["rows"]["action"][:-1] = 1
    marks = np.array([True, True, False, False, True, False])
    batch = rig.learner.open(Sample(np.arange(4), np.ones(4, np.float32), rig.codec.compress(records), marks=[marks]))
    assert batch.marks.T.tolist() == [[False] * 6] * 3 + [marks.tolist()]
    numbered = replace(batch, state=torch.arange(4.0).view(4, 1, 1))
    assert with_other_states(numbered).state.flatten().tolist() == [0, 1, 2, 1]
    for _ in range(25):
        rig.learner.update(batch)
    agent = rig.learner.agent
    hidden = rig.learner.loss.unroll(agent.q, agent.inputs.scale(agent.inputs(batch.observation)), batch)
    preferred = agent.td.preferences(agent.q.head(hidden)[:-1, -1], torch.zeros(6, dtype=int))
    assert preferred.argmax(1)[marks].tolist() == [2, 2, 2]
    assert 3 not in preferred.argmax(1)


@pytest.mark.parametrize("pair", ["bonus.kind=ngu", "mixtures.count=1", "learner.batch_size=3"])
def test_an_agent_that_cannot_imitate_runs_without_and_says_so(pair):
    settings = agent57("imitation.share=0.25", pair)
    assert settings.imitated_sequences == 0
    assert "imitation.share" in unread(settings, ["imitation.share"])
