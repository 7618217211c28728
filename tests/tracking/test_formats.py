"""Run folders of every released format still open. Never regenerate one: add a folder for a new format."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import SUPPORT, rows_of, sets

from ngu.tracking.checkpoints import Checkpoints


def test_format_1_is_scored_and_resumed(ngu):
    shutil.copytree(SUPPORT / "format-1", "run")
    before, logged = json.loads(ngu("status", "run", "--json").out), rows_of("run/metrics.jsonl")
    assert json.loads(ngu("eval", "run", "--json", "--episodes", 30).out)["mean"] == 1

    options = ["--config", SUPPORT / "format-1/config.toml", "--frames", before["frames"] + 100]
    result = ngu("train", "toys:Recall-v0", "--serial", "--run-dir", "run", *options)
    assert f"Resuming at frame {before['frames']:,}" in result.out, result.err
    after = json.loads(ngu("status", "run", "--json").out)
    rewarded = next(row for row in rows_of("run/episodes.jsonl") if row["score"] and row["source"] == "actor")
    assert after["first_reward_frames"] == rewarded["frames"] < before["frames"]
    assert after["updates"] > before["updates"]
    assert after["replay_steps"] == before["replay_steps"] == 600
    assert rows_of("run/metrics.jsonl")[: len(logged)] == logged
    assert json.loads(ngu("eval", "run", "--json", "--episodes", 30).out)["mean"] == 1


def test_format_2_gives_its_scores_by_every_kept_weights_and_resumes_with_its_change(ngu):
    """A masked environment, with kept weights, evaluations and a changed replay ratio."""
    shutil.copytree(SUPPORT / "format-2", "run")
    for checkpoint, frames in (("last", 1200), ("best", 800), (800, 800)):
        scored = json.loads(ngu("eval", "run", "--json", "--checkpoint", checkpoint, "--episodes", 4).out)
        assert (scored["frames"], scored["scores"]) == (frames, [-11, -11, -13, -14])  # as when it was written

    evaluations = rows_of("run/evaluations.jsonl")
    options = ["--config", SUPPORT / "format-2/config.toml", "--frames", 1400]
    result = ngu("train", "masked:Doors", "--serial", "--run-dir", "run", *options)
    assert "Resuming at frame 1,200" in result.out, result.err
    after = json.loads(ngu("status", "run", "--json").out)
    assert (after["replay_steps"], after["replay_ratio_target"]) == (600, 1)
    assert 89 + 200 / 24 <= after["updates"] <= 89 + 12  # 200 steps and their endings, at 24 an update
    assert rows_of("run/evaluations.jsonl")[: len(evaluations)] == evaluations


def test_the_run_of_montezuma_is_whole_and_resumes_without_its_replay(ngu):
    shutil.unpack_archive(SUPPORT.parents[1] / "studies/montezuma-seed42.tar.xz", filter="data")
    saved = Checkpoints(Path("montezuma-seed42")).latest(pytest.fail)
    assert (saved.replay().routes[0].score, saved.replay().end) == (5500, 0)
    assert saved.atlas().plan() is not None
    options = ["--agent", "agent57", "--protocol", "sticky", "--seed", 42, "--run-dir", "montezuma-seed42", "--serial"]
    small = sets("actor.envs=2", "evaluator.share=0")
    result = ngu("train", "MontezumaRevenge", *options, *small, "--frames", saved.progress.frames + 400)
    assert result.status == 0, result.err
    assert f"Resuming at frame {saved.progress.frames:,}" in result.out
    assert json.loads(ngu("status", "montezuma-seed42", "--json").out)["replay_steps"] > 0
