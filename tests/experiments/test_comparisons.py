"""What a report sets side by side: protocols, published scores, evaluations, swept values and cut episodes."""

import json
from pathlib import Path

import pytest
from made_runs import evaluate, report, rows, write_run

from ngu.experiments.reports import published
from ngu.experiments.reports.records import collect
from ngu.tracking.folder import RunFolder

STICKY = "env_args.repeat_action_probability=0.25", "env_args.noop_max=0"
HUMAN = {"BattleZone": 37187.5, "DoubleDunk": -16.4, "NameThisGame": 8049.0, "Phoenix": 7242.6, "Qbert": 13455.0}


def write_log(run, name, lines):
    Path(run, f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_changed_run_is_pooled_only_with_those_that_were_changed_alike(tmp_path):
    rate, envs = {"key": "learner.learning_rate", "old": 0.5, "new": 0.1}, {"key": "actor.envs", "old": 4, "new": 8}
    histories = [[], [envs | {"frames": 500}], *([rate | {"frames": frames}] for frames in (500, 508, 900)), []]
    runs = [write_run(tmp_path / str(n), 1, f"seed={n}", "learner.learning_rate=0.1") for n in range(len(histories))]
    for run, changes in zip(runs, histories, strict=True):
        RunFolder(run).amend_manifest(changes=changes)
    RunFolder(runs[-1]).amend_manifest(parent={"env": "Boxing"})
    assert {group.label: [run.settings.seed for run in group.runs] for group in collect(runs).groups} == {
        "ngu": [0, 1],
        "ngu, learner.learning_rate from 0.5 to 0.1 near frame 500": [2, 3],
        "ngu, learner.learning_rate from 0.5 to 0.1 near frame 900": [4],
        "ngu, from a run on Boxing": [5],
    }


def test_protocols_are_never_pooled_or_ranked_together(ngu):
    runs = [write_run(f"a{seed}", seed + 10, f"seed={seed}") for seed in range(5)]
    runs += [write_run(f"b{seed}", seed, "agent=dqn", f"seed={seed}", *STICKY) for seed in range(5)]
    page = report(ngu, *runs, write_run("c", 500, STICKY[0], env="Qbert"), drawn=[])
    assert "different Atari protocols: ngu; sticky; sticky with noop_max=30" in page
    assert "is ahead" not in page
    assert [(row["agent"], row["protocol"], row["scores"]) for row in rows("intervals")] == [
        ("ngu", "ngu", "Pong, human-normalised"),
        ("dqn", "sticky", "Pong, human-normalised"),
        ("ngu", "sticky with noop_max=30", "Qbert, human-normalised"),
    ]
    assert page.count("In grey are Dopamine") == 2
    assert page.count("Their protocol is sticky, and these runs") == 1


def test_an_evaluation_under_another_protocol_is_not_the_runs_score(ngu):
    run = evaluate(write_run("a", 3), 20, {"protocol": "sticky", "trained_protocol": "ngu"})
    page = report(ngu, run, drawn=[])
    assert "are left out: a" in page
    assert "Dopamine" not in page
    assert [(row["mean"], row["basis"]) for row in rows("scores")] == [("3.0", "training score")]


@pytest.mark.parametrize(("agent", "millions", "score"), [(0, 10, 9.6), (1, 4, 7.4), (1, 10, 43), (2, 10, 68)])
def test_the_atari5_score_of_the_published_agents(agent, millions, score):
    curves = {game: published.on_game(game)[agent] for game in HUMAN}
    scores = {game: curve.mean[curve.reaching(millions * 10**6)] for game, curve in curves.items()}
    assert float(f"{published.atari5(scores):.2g}") == score


def test_five_sticky_games_give_the_atari5_score_beside_the_published_curves(ngu):
    runs = [write_run(game, score, *STICKY, env=game, frames=4_000_200) for game, score in HUMAN.items()]
    report(ngu, runs[-1], drawn=(drawn := []))
    assert not Path("out/r_files/atari5.csv").exists()
    (learning,) = (figure for figure in drawn if figure.axes[0].get_ylabel() == "the actors' score")
    assert [text.get_text() for text in learning.legends[0].texts][1:] == [
        f"{agent} (Dopamine)" for agent in ("DQN", "Rainbow", "IQN")
    ]
    assert learning.axes[0].lines[-1].get_xydata()[[1, 3]].tolist() == [[1.5e6, 677.6], [3.5e6, 2443.8]]

    assert "Apache-2.0" in report(ngu, *runs, drawn=[])
    assert [(row["agent"], row["frames"], round(float(row["atari5"]))) for row in rows("atari5")] == [
        ("ngu", "4000200", round(101**0.9653 - 1)),  # the weights' sum
        ("DQN (published)", "4000000", 3),
        ("Rainbow (published)", "4000000", 7),
        ("IQN (published)", "4000000", 35),
    ]


def test_evaluation_curves_come_from_evaluations_or_else_from_the_evaluators_episodes(ngu):
    old, new = evaluate(write_run("old", 0), 1), write_run("new", 0, "agent=dqn")
    write_log(new, "evaluations", [{"frames": n, "mean": n / 100, "info": {}, "cut": 1} for n in (300, 600)])
    assert "evaluator.patience cut short" not in report(ngu, old, drawn=[])
    assert "evaluator.patience cut short" in report(ngu, old, new, drawn=[])
    points = [row for row in rows("curves") if row["measure"] == "evaluation"]
    assert [(row["agent"], row["axis"], float(row["value"])) for row in points] == [
        ("ngu", "frames", (999 + 1) / 2), ("ngu", "minutes", (999 + 1) / 2),
        ("dqn", "frames", 3), ("dqn", "frames", 6), ("dqn", "minutes", 3), ("dqn", "minutes", 6),
    ]  # fmt: skip
    assert [float(row["x"]) for row in points[2:]] == pytest.approx([300, 600, 0.5, 1], rel=0.05)


def test_a_sweep_shows_each_values_effect_whatever_the_seeds_of_the_others(ngu):
    listed, swept = [], ["learner.learning_rate", "actor.envs"]
    points = [(1e-3, 4, 0, 20), (1e-3, 8, 0, 10), (1e-5, 4, 0, 1), (1e-5, 4, 1, 3), (1e-5, 8, 0, 6)]
    for i, (rate, envs, seed, score) in enumerate(points):
        write_run(f"s/{i}", score, f"{swept[0]}={rate}", f"{swept[1]}={envs}", f"seed={seed}", env="CartPole-v1")
        listed.append({"folder": str(i), "variant": "", "per_seed": [], "swept": swept})
    Path("s/study.json").write_text(json.dumps({"name": "S", "runs": listed}))
    report(ngu, "s", drawn=(drawn := []))
    assert [(row["agent"], row["seeds"]) for row in rows("scores")][2] == (
        "ngu, actor.envs=4, learner.learning_rate=1e-05",
        "2",
    )
    assert [(row["value"], row["mean"]) for row in rows("sweep")] == [
        ("4", "11.0"), ("8", "8.0"), ("1e-05", "4.0"), ("0.001", "15.0"),
    ]  # fmt: skip
    (panel,) = (axes for figure in drawn for axes in figure.axes if axes.get_xlabel() == swept[0])
    assert list(panel.lines[0].get_ydata()) == [4, 15]


def test_a_mean_that_includes_cut_episodes_is_flagged(ngu):
    def skiing(agent, *episodes):
        row = {"frames": 1000, "score": -9000, "mixture": 0, "source": "actor"}
        write_log(write_run(agent, 0, f"agent={agent}", env="Skiing"), "episodes", [row | each for each in episodes])
        return agent

    whole = skiing("ngu", {"frames": 10, "cut": True}, {"length": 27_000, "cut": False})
    assert "cut short" not in report(ngu, whole, drawn=[])
    runs = [whole, skiing("dqn", {"cut": True}, {"cut": False}), skiing("r2d2", {"length": 27_000}, {"length": 26_999})]
    assert "These scores include episodes that were cut short" in report(ngu, *runs, drawn=[])
    assert [row["episodes_cut"] for row in rows("scores")] == ["", "1 of 2", "1 of 2"]
    report(ngu, evaluate(whole, -30, {"cut": 1}), drawn=[])
    assert [row["episodes_cut"] for row in rows("scores")] == ["1 of 1"]
