import re
import tomllib

import pytest
import torch
from gymnasium import spaces
from helpers import TINY, sets, tiny

from ngu import api
from ngu.agents.agent import Agent
from ngu.envs.gym import translators

GRID = "BabyAI-GoToLocal-v0"


def cells(text):
    return [re.split(r"\s{2,}", line.strip("# ")) for line in text.splitlines()]


def test_config_lists_the_parts_and_counts_the_parameters_in_comments(ngu):
    small = "network.head_width=5", "network.width=7", "network.stack=1", "network.layer_norm=false"
    result = ngu("config", "masked:Doors", "--agent", "dqn", *sets(*small))
    assert (result.err, tomllib.loads(result.out)["env"]) == ("", "masked:Doors")
    assert cells(result.out)[2:5] == [
        ["steps", "Box((1,), float32)", "vector", "hidden layer"],
        ["action_mask", "(5,), in info", "mask", "hidden layer"],
        [f"Trained parameters: {(6 + 1) * 7 + (7 + 1) * 5 + (5 + 1) * 5}"],
    ]


def test_a_run_says_what_it_reads_and_what_it_leaves_out(ngu):
    options = sets(*TINY, "bonus.parts=Direction")
    said = ngu("train", GRID, "--serial", "--frames", 100, "--run-dir", "run", *options).out
    assert ["image", "Box((7, 7, 3), uint8)", "grid of ids 7x7x3", "embedding, convolutions", "no"] in cells(said)
    assert ["direction", "Discrete(4)", "category", "one-hot, hidden layer", "yes"] in cells(said)
    assert ["mission", "Text", "text", "hashed words, hidden layer", "no"] in cells(said)
    [count] = re.findall("Trained parameters: .*", said)
    assert count in ngu("config", GRID, "--run-dir", "run").out

    options = sets(*TINY, "readings.image=Left_Out", "readings.mission=left-out")
    said = ngu("train", GRID, "--serial", "--frames", 20, "--run-dir", "blind", *options).out
    assert ["mission", "Text", "left out", "none", "no"] in cells(said)
    assert api.load("blind").spec.size == 4


@pytest.mark.parametrize("pair", ["bonus.parts=imag", "readings.imag=left-out"])
def test_a_part_that_is_not_there_is_refused(ngu, pair):
    result = ngu("config", GRID, *sets(pair))
    assert (result.status, "Did you mean image" in " ".join(result.err.split())) == (2, True)


@pytest.mark.parametrize(("parts", "columns"), [('["picture", "b"]', [*range(25), 27, 28, 29]), ("a", [25, 26])])
def test_the_bonus_depends_on_its_parts_alone(parts, columns):
    shapes = {"a": (2,), "b": (3,), "picture": (10, 10)}
    space = spaces.Dict({name: spaces.Box(0, 1, shape) for name, shape in shapes.items()})
    space["words"] = spaces.Sequence(spaces.Discrete(3))
    flat, _ = translators(space, spaces.Discrete(2), {"words": "left-out"})
    agent = Agent(tiny(f"bonus.parts={parts}", "network.image_size=5", "bonus.lifelong=true"), flat.describe(2))
    features, bonus = torch.rand(8, 30, requires_grad=True), agent.bonus
    whitened, scaled = bonus.inputs.whiten(features), bonus.inputs.scale(features)
    (bonus.rnd(whitened).sum() + bonus.inverse.embed(scaled).sum()).backward()
    assert features.grad.any(0).nonzero().ravel().tolist() == columns
