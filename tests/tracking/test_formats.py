"""Run folders of every released format still open. Never regenerate one: add a folder for a new format."""

import json
import shutil

from helpers import SUPPORT, rows_of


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
