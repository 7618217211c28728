"""Expeditions: the moves that an actor notes, who acts, and what a run keeps of them."""

import json

import numpy as np
import pytest
from helpers import TINY, rows_of, sets, spot, tiny
from made_runs import write_run

from ngu.agents.exploration.atlas import Atlas
from ngu.agents.exploration.guide import Guide
from ngu.agents.exploration.random_actions import EzGreedy
from ngu.agents.exploration.spots import FIRST_ACTION, FREE, GREEDY, NOWHERE, SCOUT, Plan
from ngu.agents.messages import Episode, PlayReport
from ngu.config.settings import NoiseSettings
from ngu.config.unread import unread
from ngu.experiments.reports.records import Record
from ngu.memory.bonus import Whereabouts
from ngu.memory.places.scouting import Scouting
from ngu.replay.sequence import ROW
from ngu.tracking.checkpoints import Checkpoints, Progress
from ngu.tracking.logs import Logs
from ngu.tracking.metrics import Tracker

LEFT, RIGHT, JUMP = range(FIRST_ACTION, FIRST_ACTION + 3)


@pytest.fixture
def no_strays(monkeypatch):
    monkeypatch.setattr("ngu.agents.exploration.guide.STRAYS", 0)


def at(envs, column, scene=0, *, steered=True, setback=False, rarity=0.1, **fields):
    """Rows and whereabouts. Each argument is one value for all, or one for each."""
    rows = np.zeros(envs, ROW)
    for name, value in fields.items():
        rows[name] = value
    places = np.column_stack([np.full(envs, each, float) for each in (5, column, scene)])
    return rows, Whereabouts(places, *(np.full(envs, each) for each in (steered, setback, rarity)))


def plan(**choices):
    """For columns of scene 0, named as in `c3`."""
    return Plan(np.array([spot(int(name[1:])) for name in choices]), np.array([*choices.values()]))


def noted(*steps):
    guide = Guide(1, 1, np.random.default_rng(0))
    for here, choice in steps:
        guide.notice(*here, np.zeros(1), 0)
        guide.acted(np.array([choice]))
    return guide.take_moves().tolist()


def test_a_jump_is_one_move_whatever_is_pressed_in_the_air():
    air = [(at(1, 2), LEFT), (at(1, 3, steered=False), RIGHT), (at(1, 4, steered=False), RIGHT)]
    moves = noted((at(1, 0, first=True), RIGHT), (at(1, 1), JUMP), *air, (at(1, 5), LEFT))
    assert moves == [[spot(0), RIGHT, spot(1)], [spot(1), JUMP, spot(4)]]


def test_a_fall_is_blamed_on_the_step_off_the_ledge_and_leads_to_where_the_next_life_begins():
    fall = [(at(1, 2), LEFT), (at(1, 2, steered=False), LEFT), (at(1, 9, steered=False, setback=True), JUMP)]
    moves = noted((at(1, 1, first=True), RIGHT), *fall, (at(1, 8, steered=False), LEFT), (at(1, 7), LEFT))
    assert moves == [[spot(1), RIGHT, ~spot(9)], [spot(9), JUMP, spot(8)]]


def test_a_new_scene_is_reached_even_if_the_agent_is_not_found_there():
    lost = at(1, 30, scene=1, steered=False)
    moves = noted((at(1, 0, first=True), LEFT), (lost, SCOUT), (lost, SCOUT), (at(1, 30, 1, terminal=True), LEFT))
    assert moves[:2] == [[spot(0), LEFT, spot(30, 1)], [spot(30, 1), SCOUT, spot(30, 1)]]
    assert moves[2:] == [[spot(30, 1), SCOUT, NOWHERE]]


def test_an_action_that_does_nothing_is_seen_to_stay():
    stuck = [(at(1, 0, steered=False), LEFT)] * 100
    assert noted((at(1, 0, first=True), LEFT), *stuck) == [[spot(0), LEFT, spot(0)]] * 3


def test_none_sets_out_before_a_scene_has_been_rare_or_from_an_actor_with_one_environment():
    guide, lone, away = Guide(1, 2, np.random.default_rng(0)), Guide(0.3, 1, np.random.default_rng(0)), []
    guide.plan = lone.plan = plan(c0=LEFT)
    for rarity in 0, [0, 0.5], 0:
        guide.notice(*at(2, 0, first=True, rarity=rarity), np.zeros(2), 1)
        away.append(guide.away.sum())
    lone.notice(*at(1, 0, first=True), np.zeros(1), 1)
    assert (away, lone.away[0]) == ([0, 2, 2], False)


def test_no_move_leads_from_one_episode_into_the_next():
    cut = [(at(1, 0, first=True), RIGHT), (at(1, 1, last=True), LEFT)]
    assert noted(*cut, (at(1, 7, first=True), LEFT), (at(1, 6), LEFT), (at(1, 5), LEFT)) == [[spot(7), LEFT, spot(6)]]


def test_a_share_of_the_environments_sets_out_at_their_first_new_episode_with_a_plan():
    guide, away = Guide(0.3, 10, np.random.default_rng(0)), []
    for known, first in (None, True), (plan(c0=LEFT), False), (plan(c0=LEFT), True), (None, True):
        guide.plan = known
        guide.notice(*at(10, 0, first=first), np.zeros(10), 1)
        away.append(guide.away.sum())
        assert (guide.choices[~guide.away] == FREE).all()
    assert away == [0, 0, 3, 0]


def test_off_the_plan_a_choice_holds_for_eight_steps_and_the_scout_for_as_long_as_the_scene_is_rare(no_strays):
    guide, seen = Guide(1, 3, np.random.default_rng(1)), []
    guide.plan = plan(c0=JUMP, c1=SCOUT)
    for step in range(11):
        guide.notice(*at(3, 9 if step else [0, 1, 1], first=not step, rarity=[1, 1, 0]), np.zeros(3), 1)
        seen.append(guide.choices.tolist())
    assert seen == [[JUMP, SCOUT, SCOUT]] * 9 + [[FREE, SCOUT, FREE]] * 2


def test_a_fifth_follow_the_greedy_mixture_to_a_reward_most_often_an_early_one_and_stray_from_there():
    guide, strays = Guide(1, 8000, np.random.default_rng(0)), []
    guide.plan, shares = plan(c0=LEFT), [0, 0.086, 0.050, 0.036, 0.028, 0]  # a fifth of log5(1 + 1 / reward)
    for rewards in range(6):
        guide.notice(*at(8000, 0, first=not rewards), np.full(8000, rewards), 4)
        strays.append(guide.strays.mean())
        assert (guide.choices == GREEDY).mean() == pytest.approx(sum(shares[rewards + 1 :]), abs=0.015)
        assert (guide.choices[guide.strays] == FREE).all()
    assert strays == pytest.approx(shares, abs=0.01)


def guided(envs, known, **noise):
    walk = EzGreedy(NoiseSettings(expeditions=1, **noise), envs, np.random.default_rng(0))
    walk.plans.guide.plan = known
    return walk


def step(walk, here, epsilon=0.0, allowed=None):
    """Who is in charge, and the actions. Every policy prefers action 3, and mixture 2 explores."""
    rows, envs = here[0], len(here[0])
    walk.plans.locate(here[1])
    walk.notice(rows)
    mixtures = walk.plans.in_charge(rows["mixture"], 2, 3)
    return mixtures.tolist(), walk.choose(np.full(envs, 3), np.full(envs, epsilon), 4, allowed)[0].tolist()


def test_the_plan_overrules_the_handover_and_the_atlas_hears_who_acted(no_strays):
    walk, columns = guided(4, plan(c0=GREEDY, c1=SCOUT, c2=RIGHT), handover=1), [0, 1, 2, 3]
    assert step(walk, at(4, columns, first=True, mixture=1)) == ([0, 3, 1, 1], [3, 3, 1, 3])
    step(walk, at(4, columns, mixture=1))
    assert step(walk, at(4, columns, mixture=1))[0] == [0, 3, 1, 2]
    assert walk.plans.guide.take_moves()[:, 1].tolist() == [GREEDY, SCOUT, RIGHT, FIRST_ACTION + 3]


def test_a_random_action_is_noted_as_itself(no_strays):
    walk = guided(50, plan(c0=GREEDY))
    actions = [step(walk, at(50, 0, first=not t), epsilon=1)[1] for t in range(3)]
    assert (walk.plans.guide.take_moves()[:, 1] - FIRST_ACTION).tolist() == actions[0]


def test_a_planned_action_that_a_mask_forbids_is_not_taken_and_answers_for_what_follows(no_strays):
    walk, allowed = guided(2, plan(c0=RIGHT)), np.array([[1, 1, 1, 1], [1, 0, 1, 1]], bool)
    assert [step(walk, at(2, 0, first=not t), allowed=allowed)[1] for t in range(3)] == [[1, 3]] * 3
    assert walk.plans.guide.take_moves()[:, 1].tolist() == [RIGHT, RIGHT]


def test_strays_find_a_side_room_that_no_policy_enters_and_then_most_expeditions_reach_it():
    """The greedy mixture walks right from column 3, and is paid at 8. Then a door at 2 opens on a deadly room."""
    random, envs, atlas, reached = np.random.default_rng(0), 32, Atlas(), []
    walk = guided(envs, plan(c99=GREEDY), frontier=1)
    column, age, paid = np.full(envs, 3), np.zeros(envs, int), np.zeros(envs, bool)
    for t in range(3000):
        inside, reward = column < 2, (column == 8) & ~paid
        paid, dead = paid | reward, column == 0
        last = dead | (age == 60)
        rows, here = at(envs, column, inside, setback=dead, reward=reward, first=age == 0, last=last)
        walk.plans.locate(here)
        walk.notice(rows)
        greedy = np.where(walk.plans.in_charge(rows["mixture"], 0, 1) == 1, 0, 1)
        action = walk.choose(greedy, np.zeros(envs), 2)[0] ^ (random.random(envs) < 0.1)
        reached += dead[last].tolist()
        column = np.where(last, 3, (column + 2 * action - 1).clip(np.where(paid, 0, 2), 12))
        age, paid = np.where(last, 0, age + 1), paid & ~last
        if t % 50 == 49:
            atlas = atlas.plus(walk.plans.guide.take_moves())
            walk.plans.guide.plan = atlas.plan() or walk.plans.guide.plan
    assert np.mean(reached[:envs]) < 0.2
    assert np.mean(reached[-500:]) > 0.75


def test_their_scores_reach_neither_the_bandit_nor_the_actors_score_and_the_plan_needs_no_bandit(tmp_path):
    logs, settings = Logs(tmp_path, {}, 0), tiny()
    tracker = Tracker(logs, Progress(), 1, 0, settings)
    assert tracker.advice is None
    moves = np.array([[spot(0), LEFT, spot(0, 1)]] * 2047 + [[spot(0, 1), LEFT, ~spot(0, 1)]])
    episodes = [Episode(9, 1, 0, "actor", {}), Episode(1, 1, 1, "expedition", {})]
    tracker.add(PlayReport(1, episodes, moves=moves, wants_plan=True))
    tracker.write_metrics()
    logs.close()
    assert tracker.progress.bandit_window == [(0, 9)]
    assert tracker.advice.plan(moves[-2:, 0]).tolist() == [LEFT, SCOUT]
    assert {key: value for key, value in tracker.last_metrics.items() if "score" in key or "bandit" in key} == {
        "actor_score": 9,
        "expedition_score": 1,
    }


def test_a_report_takes_them_for_no_evaluation(tmp_path):
    write_run(tmp_path / "run", 10)
    log = tmp_path / "run/episodes.jsonl"
    log.write_text(
        json.dumps({"frames": 5, "score": -7, "mixture": 0, "source": "expedition"}) + "\n" + log.read_text()
    )
    run = Record(tmp_path / "run")
    assert (run.scores.min(), run.evaluations[1].tolist()) == (5, [999])


def test_a_resumed_run_sets_out_by_the_atlas_that_it_saved(ngu, tmp_path, monkeypatch):
    monkeypatch.setattr(Atlas, "worth", lambda atlas: 1.0 * (atlas.scenes[0] > 0))  # Breakout has no rare scene
    monkeypatch.setattr(Scouting, "rarity", lambda scouting, scene: scouting.begun.float().expand(scene.shape))
    monkeypatch.setattr("ngu.agents.exploration.navigator.FEWEST_MOVES", 16)
    pairs = *TINY, "network.scenes=4", "noise.scout_after=0", "evaluator.share=0", "actor.patience=40"
    train = "train", "Breakout", "--agent", "agent57", "--serial", "--run-dir", (run := tmp_path / "run"), *sets(*pairs)
    assert ngu(*train, "--frames", 1600).status == 0
    before = Checkpoints(run).latest(print).atlas()
    assert ngu(*train, "--frames", 3200).status == 0
    after = Checkpoints(run).latest(print).atlas()
    assert {*map(tuple, after.moves)} > {*map(tuple, before.moves)} != set()
    episodes = rows_of(run / "episodes.jsonl")
    assert {row["source"] for row in episodes if row["frames"] > 1600} == {"actor", "expedition"}
    (run / "status.json").unlink()
    assert json.loads(ngu("status", run, "--json").out)["episodes"] == len(episodes)


def test_they_need_a_scout():
    assert "noise.expeditions" in unread(tiny("agent=agent57", "noise.scouts=0", env="Breakout"), ["noise.expeditions"])
    assert not unread(tiny("agent=agent57", env="Breakout"), ["noise.expeditions"])
