import json
import re
import shutil
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
import unruly
from gymnasium.spaces import Box, Dict
from helpers import TINY, contents, sets
from safetensors.torch import load_file

from ngu import api

FIRST = sets(*TINY, "bonus.episodic=false", "evaluator.share=0", "learner.learning_rate=0.01", "bonus.lifelong=false")


@pytest.fixture
def train(ngu):
    def run(folder, frames, *options, env="CartPole-v1"):
        return ngu("train", env, "--serial", "--run-dir", folder, "--frames", frames, *FIRST, *options)

    return run


def saved(run, part="weights"):
    return load_file(max(Path(run).glob(f"checkpoints/*/{part}.safetensors")))


def read(path):
    return json.loads(Path(path).read_text())


def test_a_child_starts_from_its_parents_weights_and_then_stands_alone(train):
    train("parent", 200)
    parent = saved("parent")
    child = ["--init-from", "parent", "--seed", 1, *sets("replay.warmup=300", "learner.target_period=5")]
    assert "Starting" in train("child", 100, *child).out
    assert all(torch.equal(tensor, saved("child")[name]) for name, tensor in parent.items())
    assert torch.equal(saved("child", "training")["target:lstm.from_input.weight"], parent["q.lstm.from_input.weight"])
    assert read("child/status.json")["updates"] == 0

    other = train(
        "other", 40, "--init-from", "parent", *sets("replay.warmup=300"), env="toys:Recall-v0"
    )  # four values too, but three actions
    record, weights = read("other/manifest.json")["parent"], saved("other")
    assert (record["run"], record["frames"]) == (str(Path("parent").resolve()), read("parent/status.json")["frames"])
    assert {"q.encoder", "q.lstm.from_hidden"} <= set(record["loaded"])
    assert {"q.lstm.from_input", "q.head.advantage.output", "td.largest_reward"} <= set(record["new"])
    assert all(name in other.out for name in record["loaded"] + record["new"])
    assert torch.equal(weights["q.encoder.join.weight"], parent["q.encoder.join.weight"])
    assert weights["td.largest_reward"] == 0 < parent["td.largest_reward"]

    for folder, options, words in (
        ("parent", ["--init-from", "parent"], "another --run-dir"),
        ("new", ["--init-from", "nowhere"], "not a run folder"),
        ("new", ["--init-from", "parent", *sets("network.width=8", "network.head_width=8")], "network.width=16"),
    ):
        refused = train(folder, 400, *options)
        assert (refused.status, words in refused.err, Path("new").exists()) == (2, True, False)
    shutil.rmtree("parent")
    assert "Resuming" in train("child", 400, *child).out
    assert read("child/status.json")["updates"] > 0


def test_an_atari_child_gains_a_silent_centred_encoder_and_hears_of_another_reward_scale(ngu):
    small = ["Pong", "--serial", "--frames", 8, *sets(*TINY, "actor.envs=1", "evaluator.share=0")]
    assert (
        ngu("train", *small, "--run-dir", "parent", *sets("network.centred=false", "learner.reward_log=0")).status == 0
    )
    assert "--set learner.reward_log=0" in ngu("train", *small, "--run-dir", "child", "--init-from", "parent").out
    weights = saved("child")
    assert torch.equal(weights["q.encoder.join.weight"], saved("parent")["q.encoder.join.weight"])
    assert not weights["q.centred.join.weight"].any()
    assert weights["q.centred.image.0.weight"].any()


def test_a_child_reads_its_parts_as_its_parent_did_and_a_wrapper_makes_another_task(train, monkeypatch):
    def parts_of(run, order, *options):
        space = Dict(OrderedDict((name, Box(0, 1, shapes[name])) for name in order))
        hooks = {"observation_space": space, "show": lambda _: {k: np.zeros(shape) for k, shape in shapes.items()}}
        monkeypatch.setattr(unruly, "HOOKS", hooks)
        assert train(run, 8, *options, env="unruly:Scripted-v0").status == 0
        return [(*part["path"], part["height_axis"]) for part in read(f"{run}/manifest.json")["spaces"]["parts"]]

    shapes, child = {"a": (1,), "b": (1,), "c": (5, 6, 7)}, ["--init-from", "parent"]
    parent = parts_of("parent", "abc", *sets("readings.c=channels-last"))
    assert parts_of("child", "cba", *child) == parent == [("a", None), ("b", None), ("c", 0)]
    assert parts_of("own", "cba", *child, *sets("readings.c=channels-first")) == [*parent[:2], ("c", 1)]
    parts_of("wrapped", "abc", *child, *sets("wrappers=ClipReward(max_reward=0.5)"))
    carried = [
        "td.largest_reward" not in read(f"{run}/manifest.json")["parent"]["new"] for run in ("child", "own", "wrapped")
    ]
    assert carried == [True, False, False]


def test_a_resume_is_warned_of_what_the_stored_run_never_reads_and_not_of_what_a_new_one_would_not(ngu):
    def warned(frames, *options):
        tiny = sets(*(pair for pair in TINY if not pair.startswith("evaluator.")))
        result = ngu("train", "CartPole-v1", "--serial", "--run-dir", "run", "--frames", frames, *tiny, *options)
        assert result.status == 0
        return re.findall(r"never reads ((?:tracking|evaluator)\S+),", result.err)

    assert warned(8, *sets("evaluator.share=0", "tracking.keep_count=3")) == ["tracking.keep_count"]
    assert warned(100, *sets("tracking.keep_count=3"), "--change", "tracking.keep_frames=50") == []
    assert warned(200, *sets("tracking.keep_count=4", "evaluator.episodes=2")) == ["evaluator.episodes"]


def test_a_change_of_what_any_resume_may_change_holds_too_and_config_knows_of_it(ngu, train):
    def explained(key, *options):
        return " ".join(ngu("config", "CartPole-v1", "--run-dir", "run", "--explain", key, *options).out.split())

    first, changes = sets("actor.envs=4"), ("actor.envs=8", "learner.learning_rate=0.5", "bonus.scale=2")
    train("run", 8, *first)
    frames = read("run/status.json")["frames"]
    changed = train("run", frames + 1, *first, *(f"--change={pair}" for pair in changes))
    assert "never reads bonus.scale" in changed.err
    assert "Resuming" in train("run", read("run/status.json")["frames"] + 1, *first).out
    for options in [], [*FIRST, *first]:
        assert f"value 8 set by change (from 4 at frame {frames})" in explained("actor.envs", *options)
        assert "value 0.5 set by change (from 0.01" in explained("learner.learning_rate", *options)
    assert "value 2 set by flag" in explained("actor.envs", *sets("actor.envs=2"))
    third = train("run", read("run/status.json")["frames"] + 1, *sets("actor.envs=2"))
    assert "Changing actor.envs from 8 to 2" in third.out


def test_a_change_takes_effect_is_remembered_and_is_marked(ngu, train):
    train("run", 200)
    frames, before = read("run/status.json")["frames"], saved("run", "training")
    change = ["--change", "Learner.Learning_Rate=1e-12"]
    for total, options in (300, change), (400, change), (500, []):
        assert train("run", total, *options).status == 0
    after, name = saved("run", "training"), "q.head.value.output.weight_mu"
    assert after[f"optimiser:{name}/step"] == read("run/status.json")["updates"] > before[f"optimiser:{name}/step"]
    for name in (name for name in before if name.startswith("latest:")):
        torch.testing.assert_close(after[name], before[name], atol=1e-8, rtol=0)
    assert read("run/manifest.json")["changes"] == [
        {"key": "learner.learning_rate", "old": 0.01, "new": 1e-12, "frames": frames}
    ]
    api.report("run")
    assert f"learner.learning_rate from 0.01 to 1e-12 at frame {frames}" in Path("report.html").read_text()
    assert "learner.learning_rate = 1e-12" in next(Path("report_files").glob("learning-*.svg")).read_text()

    untouched = contents("run")
    for options, words in (
        (["--change", "network.width=32"], "--init-from"),
        (["--change", "env_args.sutton_barto_reward=true"], "--init-from"),
        (["--change", "learning_rate=1"], "learner.learning_rate"),
        (["--change", "replay.ratio=-1"], "greater than 0"),
        (sets("learner.learning_rate=0.5"), "--change"),
    ):
        refused = train("run", 600, *options)
        assert (refused.status, words in refused.err) == (2, True), refused.err
    assert contents("run") == untouched
    assert (train("new", 100, *change).status, Path("new").exists()) == (2, False)


@pytest.mark.parametrize(("pair", "steps_per_update"), [("replay.ratio=2", 12), ("learner.batch_size=8", 96)])
def test_a_new_pace_counts_from_the_change_on(train, pair, steps_per_update):
    train("run", 300)
    before = read("run/status.json")["updates"]
    train("run", 340, "--change", pair, "--change", "learner.target_period=3")
    shutil.rmtree(max(Path("run").glob("checkpoints/*")))  # as if killed before its save
    train("run", 500)
    assert read("run/status.json")["updates"] - before == pytest.approx(200 / steps_per_update, rel=0.15, abs=1)


def test_a_child_hears_that_its_parents_attention_is_of_another_kind(ngu):
    small = ["Pong", "--serial", "--frames", 8, *sets(*TINY, "actor.envs=1", "evaluator.share=0")]
    assert ngu("train", *small, "--run-dir", "parent").status == 0
    child = ngu("train", *small, "--run-dir", "child", "--init-from", "parent", *sets("bonus.peaks=true"))
    assert "--set bonus.peaks=false" in child.out
