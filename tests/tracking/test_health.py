"""Each warning on a run that has its fault. The sets are exact, so that no other warning may come with it."""

import json
from pathlib import Path

import pytest
import torch
from helpers import TINY, rows_of, sets, settings_for
from rich.console import Console

from ngu import api
from ngu.agents.returns import unscale
from ngu.cli.display import ProgressDisplay
from ngu.config.text import read_pairs
from ngu.tracking.folder import RunFolder
from ngu.tracking.health.checks import constant_bonus, starved_learner
from ngu.tracking.health.evidence import Evidence

QUICK = [*TINY, "evaluator.share=0", "actor.envs=16", "replay.capacity=5000", "tracking.log_frames=1000"]
MEMORYLESS = ["network.recurrent=false", "bonus.lifelong=false"]


def warnings(folder, env, agent, frames, *pairs):
    settings = read_pairs([*QUICK, *pairs], "--set")
    run = api.train(env, agent=agent, frames=frames, run_dir=folder, settings=settings, serial=True)
    return {warning.name: warning for warning in api.health(run)}


def test_a_learning_rate_of_1_is_named_wherever_a_user_looks(ngu):
    fault = sets("learner.learning_rate=1", "network.precision=float32")
    trained = ngu("train", "CartPole-v1", "--serial", "--frames", "10k", "--run-dir", "run", *fault)
    status = json.loads(ngu("status", "run", "--json").out)
    found = {warning["name"]: warning for warning in status["warnings"]}
    assert found.keys() == {"runaway_values", "huge_weights"}
    assert {warning["setting"] for warning in found.values()} == {"learner.learning_rate"}
    output = rows_of("run/metrics.jsonl")[-1]["q_mean"]  # a step pays 10/19 once normalised, and gamma is 0.98
    assert f"{float(unscale(torch.tensor(output))):.0f}, and 26 is the most" in found["runaway_values"]["evidence"]

    assert ngu("report", "run").status == 0
    terminal = Console(force_terminal=True, force_interactive=True, width=200)
    with terminal.capture() as live:
        (display := ProgressDisplay(terminal)).show(status)
        display.close()
    for shown in (trained.out, ngu("status", "run").out, live.get(), Path("report.html").read_text()):
        assert all(warning["evidence"] in shown for warning in found.values())
        assert "learner.learning_rate below 1" in shown

    new = ("dead_units", "commonest_action", "weight_size", "largest_reward")  # which the last release did not log
    rows = [{key: value for key, value in row.items() if key not in new} for row in rows_of("run/metrics.jsonl")]
    Path("run/metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("run/status.json").write_text(json.dumps({key: status[key] for key in status.keys() - {"warnings"}}))
    assert [each["name"] for each in json.loads(ngu("status", "run", "--json").out)["warnings"]] == ["huge_weights"]


def test_huge_steps_kill_the_units(tmp_path):
    settings = {"learner.learning_rate": 1, "evaluator.share": 0}
    run = api.train("CartPole-v1", agent="a3c", frames="15k", run_dir=tmp_path, settings=settings, serial=True)
    assert {warning.name for warning in api.health(run)} >= {"dead_units", "huge_weights"}


def test_a_network_that_sees_nothing_and_stands_still_prefers_one_action(tmp_path):
    blind = ["env_args.spread=0", "env_args.prize=1", "network.stack=1", "learner.learning_rate=1e-12"]
    found = warnings(tmp_path, "ailments:Void-v0", "a3c", 10_000, *blind)
    assert found.keys() == {"one_action"}
    assert "100.0% of the steps" in found["one_action"].evidence


def test_no_reward_a_blind_embedding_and_stale_weights(tmp_path):
    faults = [
        "env_args.spread=0",
        "learner.batch_size=1",
        "bonus.train_steps=6",
        "learner.publish_period=1M",
        "replay.ratio=1",
        "tracking.log_frames=300",
    ]
    found = warnings(tmp_path, "ailments:Void-v0", "ngu", 2100, *MEMORYLESS, *faults)
    assert {name: warning.setting for name, warning in found.items()} == {
        "no_reward": "frames",
        "constant_bonus": "bonus.kind",
        "chance_embedding": "bonus.learning_rate",
        "stale_weights": "learner.publish_period",
    }


@pytest.mark.parametrize(
    ("env", "pairs", "name", "setting"),
    [
        ("CartPole-v1", ["mixtures.beta=1000"], "drowned_reward", "mixtures.beta"),
        ("CartPole-v1", ["bonus.max_episodic=0.1"], "constant_bonus", "bonus.max_episodic"),
        ("CartPole-v1", ["replay.warmup=4000"], "starved_learner", "replay.warmup"),
    ],
)
def test_one_bad_setting_is_named(tmp_path, env, pairs, name, setting):
    found = warnings(tmp_path, env, "ngu", 500, *MEMORYLESS, *pairs)
    assert {name: warning.setting for name, warning in found.items()} == {name: setting}


def test_a_learner_that_waits_on_a_slow_environment_is_starved(tmp_path):
    slow = ["env_args.prize=1", "env_args.seconds=0.004", "replay.ratio=0.05", "replay.warmup=0"]
    found = warnings(tmp_path, "ailments:Void-v0", "dqn", 400, *slow)
    assert {name: warning.setting for name, warning in found.items()} == {"starved_learner": "replay.ratio"}


@pytest.mark.parametrize(
    ("readings", "starved"), [([0], False), ([0, 0.01], False), ([0, 0.5, 0.6], False), ([0, 0.01, 0.02], True)]
)
def test_a_running_learner_is_not_called_starved_on_its_first_readings(tmp_path, readings, starved):
    RunFolder(tmp_path).record(settings := settings_for("CartPole-v1"), [], {})
    run = Evidence(settings, tmp_path)
    run.add("metrics", {"frames": 2000, "updates": 1})
    for busy in readings:
        run.add("system", {"learner_busy": busy})
    assert bool(starved_learner(run)) == starved


@pytest.mark.parametrize(
    ("agent", "updates", "constant"), [("rnd", 1, False), ("icm", 1, False), ("rnd", 100, True), ("ngu", 1, True)]
)
def test_a_rescored_bonus_may_be_0_until_it_has_been_trained(tmp_path, agent, updates, constant):
    RunFolder(tmp_path).record(settings := settings_for("CartPole-v1", f"agent={agent}"), [], {})
    run = Evidence(settings, tmp_path)
    run.add("metrics", {"frames": 5000, "updates": updates, "intrinsic_reward": 0, "intrinsic_reward_std": 0})
    assert bool(constant_bonus(run)) == constant


def test_a_bonus_that_varies_round_0_is_not_constant(tmp_path):
    RunFolder(tmp_path).record(settings := settings_for("CartPole-v1", "agent=rnd"), [], {})
    run = Evidence(settings, tmp_path)
    run.add("metrics", {"updates": 100, "intrinsic_reward": 0, "intrinsic_reward_std": 0.7, "bonus_spread": 1.1})
    assert constant_bonus(run) is None


def test_healthy_runs_raise_none(tmp_path):
    assert not warnings(tmp_path / "pole", "CartPole-v1", "ngu", 2200, "replay.ratio=0.2")
    assert not warnings(tmp_path / "maze", "DiscoMaze", "ngu", 400, "env_args.size=5")
