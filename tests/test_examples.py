"""An algorithm, a bonus and an encoder, each from one file of the user's."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import safetensors.numpy
import torch
from commands import Training
from gymnasium import spaces
from helpers import EXAMPLES, TINY, rows_of, sets, tiny
from made_runs import report

from ngu.agents.agent import Agent
from ngu.config.spec import EnvSpec

SHORT = ["--serial", "--run-dir", "run", *sets(*TINY)]
SARSA = "--agent", "sarsa:Sarsa"
GATED = sets("network.encoder=gated:build", "network.encoder_args.width=24")


@pytest.fixture(autouse=True)
def examples(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    yield
    for name in ("sarsa", "gated", "surprise", "spy"):
        sys.modules.pop(name, None)


def weights(run):
    return safetensors.numpy.load_file(max(Path(run).glob("checkpoints/*/weights.safetensors")))


@pytest.mark.parametrize("name", ["sarsa", "gated"])
def test_the_command_at_the_top_of_an_example_trains(ngu, name):
    command = re.search(r"^ngu (.*)", Path(f"{name}.py").read_text(), re.MULTILINE)[1].split()
    assert ngu(*command, *SHORT, "--frames", 300).status == 0
    assert rows_of("run/metrics.jsonl")[-1]["updates"] > 0


def test_status_and_report_do_without_the_algorithms_module(ngu):
    assert ngu("train", "CartPole-v1", *SARSA, *SHORT, "--frames", 60).status == 0
    before = json.loads(ngu("status", "run", "--json").out)
    Path("sarsa.py").unlink()
    del sys.modules["sarsa"]
    assert json.loads(ngu("status", "run", "--json").out) == before
    Path("run/status.json").unlink()
    assert json.loads(ngu("status", "run", "--json").out)["replay_ratio_target"] == before["replay_ratio_target"]
    assert "sarsa:Sarsa" in report(ngu, "run", drawn=[])
    assert "Cannot import the module sarsa" in ngu("eval", "run").err


def test_the_algorithm_learns_with_the_encoder_across_a_resume(ngu):
    options = (
        "toys:Recall-v0",
        *SARSA,
        *GATED,
        "--serial",
        "--run-dir",
        "run",
        *sets("replay.warmup=500", "replay.ratio=4"),
    )
    for frames in (2000, 6000):
        result = ngu("train", *options, "--frames", frames)
        assert result.status == 0, result.err
    assert "Resuming" in result.out
    assert "sarsa_loss" in rows_of("run/metrics.jsonl")[-1]
    assert weights("run")["q.encoder.body.layers.0.weight"].shape == (2 * 24, 4 * 4)
    assert all(json.loads(ngu("eval", "run", "--json", "--episodes", 50).out)["scores"])


def test_an_algorithms_own_settings_are_checked_and_explained(ngu):
    assert "softmax" in ngu("config", "CartPole-v1", *SARSA, "--explain", "sarsa.temperature").out
    assert "sarsa.temperature cannot be 0" in ngu("config", "CartPole-v1", *SARSA, *sets("sarsa.temperature=0")).err
    assert "Did you mean sarsa.temperature?" in ngu("config", "CartPole-v1", *SARSA, *sets("sarsa.temp=1")).err


@pytest.mark.parametrize(
    ("image", "vector", "expected"),
    [(None, 5, (10,)), ((9, 7, 3), 0, (6, 9, 7)), ((9, 7, 1), 2, {"image": (2, 9, 7), "vector": (4,)})],
)
def test_an_encoder_gets_the_space_and_observations_in_its_form(ngu, image, vector, expected):
    Path("spy.py").write_text(
        "from ngu.models.encoders.mlp import MLP\n"
        "class Spy(MLP):\n"
        "    def __init__(self, space):\n"
        "        super().__init__(space)\n"
        "        self.space = space\n"
        "        self.register_forward_pre_hook(lambda module, given: setattr(module, 'seen', given[0]))\n"
    )
    spec = EnvSpec(image, vector, "float32", 3)
    encoder = Agent(tiny("agent=dqn", "network.stack=2", "network.encoder=spy:Spy"), spec).q.encoder
    frames = torch.randn(1, spec.size, 2)
    encoder(frames.flatten(1))
    space, seen = encoder.body.space, encoder.body.seen
    assert ({k: s.shape for k, s in space.items()} if isinstance(space, spaces.Dict) else space.shape) == expected
    if image and not vector:  # row 2, column 5, colour 1, the later frame
        assert seen[0, 1 * 2 + 1, 2, 5] == frames[0, (2 * 7 + 5) * 3 + 1, 1]


@pytest.mark.parametrize(("agent", "encoder"), [("ngu", "impala"), ("a3c", "mlp"), ("nec", "gated:build")])
def test_every_algorithm_trains_any_encoder(ngu, agent, encoder):
    env = "MiniGrid-Empty-5x5-v0" if encoder == "impala" else "CartPole-v1"
    options = env, "--agent", agent, *SHORT, *sets("learner.n_step=3", "learner.average_updates=1")
    trained = []
    for frames in (20, 300):
        assert ngu("train", *options, *sets(f"network.encoder={encoder}"), "--frames", frames).status == 0
        trained.append({name: value for name, value in weights("run").items() if "encoder.body" in name})
    assert trained[0]
    assert all((trained[0][name] != trained[1][name]).any() for name in trained[0])


@pytest.mark.parametrize(
    ("file", "change", "options", "message"),
    [
        ("gated", ("", ""), sets("network.encoder=gated:biuld"), "Did you mean build?"),
        ("gated", ("", ""), sets("network.encoder=resnet"), "convolutions, mlp, impala, or module:function"),
        ("gated", ("", ""), sets("network.encoder=impala"), "needs an image"),
        ("gated", ("", ""), [*GATED, *sets("network.encoder_args.depth=2")], "unexpected keyword argument 'depth'"),
        ("gated", ("Linear(size,", "Linear(7,"), GATED, "shapes cannot be multiplied"),
        ("gated", ("nn.GLU())", "nn.Flatten(0))"), GATED, "must give features [2, D]"),
        ("gated", ("return Gated(", "return ("), GATED, "must return a torch module"),
        ("sarsa", ("", ""), ["--agent", "sarsa:SarsaLoss"], "subclass of ngu.agents.algorithm.Algorithm"),
        ("sarsa", ("def loss(", "def lost("), SARSA, "must define loss"),
        ("sarsa", ("agent.td.loss(", "agent.td.los("), SARSA, "sarsa.py, line 4"),
        ("sarsa", ("noisy-dqn", "ngu"), SARSA, "takes no bonus"),
    ],
)
def test_a_faulty_part_is_refused_with_its_cause_before_a_folder_is_made(ngu, file, change, options, message):
    source = Path(f"{file}.py")
    assert change[0] in source.read_text()
    source.write_text(source.read_text().replace(*change))
    result = ngu("train", "CartPole-v1", *SHORT, "--frames", 100, *options)
    assert (result.status, message in result.err, Path("run").exists()) == (2, True, False), result.err


@pytest.mark.cluster
def test_all_three_run_on_ray(tmp_path):
    """A subclass that admits a bonus ties them into one run."""
    (tmp_path / "all_three.py").write_text(
        "from sarsa import Sarsa\nclass Curious(Sarsa):\n    def misfits(self): return {}\n"
    )
    options = "--agent", "all_three:Curious", *GATED, *sets(*TINY, "bonus.kind=surprise:Surprise"), "--actors", 1
    with Training(tmp_path / "run", "CartPole-v1", *options, "--frames", 1000) as run:
        assert run.wait() == 0, run.output
    last = rows_of(run.folder / "metrics.jsonl")[-1]
    assert last["sarsa_loss"] > 0 < last["intrinsic_reward"]
    assert "q.encoder.body.layers.0.weight" in weights(run.folder)
