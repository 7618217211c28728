import json
import platform
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import TINY, rows_of, sets
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ngu.envs.batch import EnvBatch
from ngu.envs.seeds import PROBE_SLOT, env_seeds


@pytest.fixture
def train(ngu):
    def run(*options, env="toys:Recall-v0", frames=600, folder="run", status=0):
        result = ngu("train", env, "--serial", "--run-dir", folder, "--frames", frames, *sets(*TINY), *options)
        assert result.status == status, result.err
        return result

    return run


def newest(folder, name):
    return max(Path(folder).glob(f"checkpoints/*/{name}"))


def test_a_run_writes_its_folder_and_the_other_commands_read_it(ngu, train):
    train(env="toys:Counter-v0")
    manifest = json.loads(Path("run/manifest.json").read_text())
    assert manifest.keys() >= {"format_version", "versions", "commit", "hardware", "protocol"}
    metrics, episodes = rows_of("run/metrics.jsonl"), rows_of("run/episodes.jsonl")
    assert [row["frames"] // 200 for row in metrics] == [1, 2, 3]
    assert metrics[-1].keys() >= {
        *("seconds", "updates", "q_loss", "inverse_loss", "rnd_loss", "inverse_accuracy", "inverse_baseline"),
        *("episodic_reward", "multiplier", "intrinsic_reward", "sigma_bar", "sigma_bar/value.output"),
    }
    assert {episode["source"] for episode in episodes} == {"actor", "evaluator"}
    assert set(episodes[0]) == {"frames", "score", "length", "mixture", "source", "info", "cut"}
    assert 560 < sum(episode["length"] for episode in episodes if episode["source"] == "actor") <= 603
    charted = EventAccumulator("run/tensorboard").Reload().Scalars("metrics/q_loss")
    assert [(p.step, p.value) for p in charted] == [(row["frames"], pytest.approx(row["q_loss"])) for row in metrics]

    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["state"], status["replay_steps"], status["restarts"], status["processes"]) == (
        "finished",
        600,
        0,
        [],
    )
    assert (status["frames"], status["updates"]) == (metrics[-1]["frames"], metrics[-1]["updates"])
    assert status["replay_ratio"] == pytest.approx(status["replay_ratio_target"], rel=0.1)
    assert "finished" in ngu("status", "run").out

    scores = json.loads(ngu("eval", "run", "--json", "--episodes", 6).out)
    assert sorted(scores["lengths"]) == [1, 1, 2, 3, 5, 11]
    assert scores["mean"] == pytest.approx(sum(scores["scores"]) / 6)
    assert (scores["human_normalised"], scores["info"]) == (None, {"steps": pytest.approx(23 / 6)})


def test_atari_trains_and_is_scored(ngu, train):
    options = ["--env-arg", "max_num_frames_per_episode=200", *sets("actor.envs=2")]
    assert "repeat_action_probability" in train(*options, env="ALE/Pong-v5").err
    assert {episode["length"] for episode in rows_of("run/episodes.jsonl")} == {50}
    assert rows_of("run/metrics.jsonl")[-1]["frames"] == 600
    scores = json.loads(ngu("eval", "run", "--json", "--episodes", 1).out)
    assert scores["human_normalised"] == pytest.approx((scores["mean"] + 20.7) / 35.3)


def test_config_prints_what_train_uses_and_reads_it_back(ngu, train):
    options = ["--agent", "r2d2", "--env-arg", "scale=2", "--seed", "3"]
    printed = ngu("config", "toys:Recall-v0", "--frames", 600, *sets(*TINY), *options).out
    train(*options)
    assert tomllib.loads(Path("run/config.toml").read_text()) == tomllib.loads(printed)
    Path("windows.toml").write_text(printed, encoding="utf-8-sig", newline="\r\n")
    assert ngu("config", "toys:Recall-v0", "--config", "windows.toml").out == printed
    changed = tomllib.loads(ngu("config", "toys:Recall-v0", "--config", "windows.toml", "--set", "replay.ratio=4").out)
    assert (changed["replay"]["ratio"], changed["env_args"]) == (4, {"scale": 2})


def test_a_serial_run_repeats_exactly(train):
    def outcome(folder, seed):
        train("--seed", seed, "--actors", 2, folder=folder)
        metrics = [row | {"seconds": 0} for row in rows_of(f"{folder}/metrics.jsonl")]
        return metrics, rows_of(f"{folder}/episodes.jsonl"), newest(folder, "weights.safetensors").read_bytes()

    first, again, other = outcome("a", 1), outcome("b", 1), outcome("c", 2)
    assert first == again
    assert all(ours != theirs for ours, theirs in zip(first, other, strict=True))


def test_the_same_command_resumes_with_its_replay_and_counters(ngu, train):
    train(frames=400)
    before = rows_of("run/metrics.jsonl")
    assert "already trained" in train(frames=400).out
    assert "Resuming at frame 40" in train(frames=450).out
    *kept, last = rows_of("run/metrics.jsonl")
    assert kept == before
    assert 0 < last["updates"] - before[-1]["updates"] <= 2  # no new warm-up, and no burst
    assert last["seconds"] > before[-1]["seconds"]
    assert json.loads(ngu("status", "run", "--json").out)["replay_steps"] > 500
    saved = json.loads(newest("run", "state.json").read_text())["progress"]["bonus_statistics"]
    assert saved["distance_count"] > 800


def test_after_a_crash_later_rows_move_aside_and_no_seed_comes_twice(train, monkeypatch):
    seeds, reset = [], EnvBatch.reset
    monkeypatch.setattr(EnvBatch, "reset", lambda self, given: seeds.extend(given) or reset(self, given))
    train("--actors", 2, frames=400)
    train("--actors", 2, frames=800)
    lost = rows_of("run/metrics.jsonl")[2:]
    shutil.rmtree(newest("run", "state.json").parent)  # as if killed before its save
    train("--actors", 3, frames=1000)
    train("--seed", 1, folder="neighbour")
    assert rows_of("run/metrics.discarded.jsonl") == lost
    assert [row["frames"] // 200 for row in rows_of("run/metrics.jsonl")] == [1, 2, 3, 4, 5]
    assert len(EventAccumulator("run/tensorboard").Reload().Scalars("metrics/q_loss")) == 5
    assert len(seeds) > (2 + 2 + 3 + 1) * 4 + 4 * 2 * 5  # the actors', and the evaluator's in each call
    trials = {env_seeds(seed, PROBE_SLOT, 1)[0] for seed in (0, 1)}  # nothing trains on these
    assert {seed for seed in seeds if seeds.count(seed) > 1} == trials


def test_minutes_limit_one_call(ngu, train):
    train("--minutes", 0.02, frames="1B")
    status = json.loads(ngu("status", "run", "--json").out)
    assert status["state"] == "finished"
    assert json.loads(newest("run", "state.json").read_text())["progress"]["frames"] == status["frames"] < 1e9


def test_a_nan_stops_the_run_with_its_cause_and_leaves_clean_checkpoints(ngu, train):
    options = ["--env-arg", "nan_reward_at=300", *sets("tracking.checkpoint_minutes=0.002")]
    assert "a reward that is NaN" in train(*options, env="toys:Counter-v0", frames=9000, status=1).err
    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["state"], "NaN" in status["error"]) == ("failed", True)
    files = list(Path("run").glob("checkpoints/*/*.safetensors"))
    assert files
    assert all((array == array).all() for path in files for array in safetensors.numpy.load_file(path).values())


@pytest.mark.parametrize(
    "options",
    [
        ["--env-arg", "scale=1e-6", "--env-arg", "prize=1e-6"],
        ["--agent", "r2d2", "--env-arg", "scale=1000", "--env-arg", "offset=1e6", "--set", "learner.returns=nstep"],
        [
            "--agent",
            "noisy-r2d2",
            *sets("learner.returns=retrace", "learner.optimiser=adam", "learner.target_period=20"),
        ],
    ],
    ids=["ngu", "r2d2", "noisy-r2d2"],
)
def test_each_agent_learns_a_memory_task_at_any_scale(ngu, options):
    quick = sets("replay.warmup=500", "replay.ratio=4", "network.width=32", "learner.learning_rate=0.005")
    result = ngu("train", "toys:Recall-v0", "--serial", "--run-dir", "run", "--frames", 8000, *quick, *options)
    assert result.status == 0
    assert all(json.loads(ngu("eval", "run", "--json", "--episodes", 50).out)["scores"])


def test_a_run_shorter_than_its_warm_up_says_so(train):
    assert "Nothing will be learned in 40 frames" in train(frames=40).out


@pytest.mark.parametrize("prize", [1e-6, -1])
def test_every_command_reports_the_first_positive_reward_and_a_resume_keeps_it(ngu, train, prize):
    options = ["--env-arg", f"prize={prize}", *sets("actor.envs=1")]
    train(*options, frames=100)
    assert f"first reward {'at frame' if prize > 0 else 'none yet'}" in train(*options, frames=200).out
    scores = [episode["score"] for episode in rows_of("run/episodes.jsonl") if episode["source"] == "actor"]
    expected = 3 * (scores.index(prize) + 1) if prize > 0 else None
    reports = [json.loads(ngu(command, "run", "--json").out) for command in ("status", "eval")]
    assert [report["first_reward_frames"] for report in reports] == [expected] * 2
    assert rows_of("run/metrics.jsonl")[-1].get("first_reward_frames") == expected


def test_a_package_that_is_not_installed_is_left_out_of_the_manifest(train, monkeypatch):
    monkeypatch.setattr("ngu.tracking.manifest._PACKAGES", ("numpy", "no-such-package"))
    train(env="toys:Counter-v0")
    versions = json.loads(Path("run/manifest.json").read_text())["versions"]
    assert versions == {"python": platform.python_version(), "numpy": np.__version__}
