import json
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Text, Tuple
from helpers import TINY, contents, sets

from ngu import api
from ngu.config.errors import BadInput
from ngu.config.spaces import UNRECORDED
from ngu.envs.gym import make_gym, translators
from ngu.envs.make import probe
from ngu.envs.parts import choose_parts
from ngu.tracking.folder import RunFolder

TRAIN = ["train", "unruly:Scripted-v0", "--serial", "--run-dir", "run", *sets(*TINY), "--frames"]
ONE = Box(0, 9, (1,), np.float32)


def box(*shape):
    return Box(0, 10**6, shape, np.int32)


@pytest.mark.parametrize(
    ("shape", "reading", "order", "image"),
    [
        ((4, 9, 8, 3), None, (1, 2, 0, 3), (9, 8, 12)),
        ((4, 3, 9, 8), None, (2, 3, 0, 1), (9, 8, 12)),
        ((4, 9, 9, 1), None, (1, 2, 0, 3), (9, 9, 4)),
        ((8, 8, 8, 3), None, (1, 2, 0, 3), (8, 8, 24)),
        ((9, 8, 3, 4), None, (0, 1, 2, 3), (9, 8, 12)),
        ((2, 6, 7), None, (1, 2, 0), (6, 7, 2)),
        ((9, 10, 14), None, (1, 2, 0), (10, 14, 9)),
        ((14, 10, 9), None, (0, 1, 2), (14, 10, 9)),
        ((20, 10, 8), None, (0, 1, 2), (20, 10, 8)),
        ((32, 8, 6), None, (0, 1, 2), (32, 8, 6)),
        ((8, 20, 10), None, (1, 2, 0), (20, 10, 8)),
        ((8, 8, 14), None, (0, 1, 2), (8, 8, 14)),
        ((14, 8, 8), None, (1, 2, 0), (8, 8, 14)),
        ((8, 8, 8), None, (0, 1, 2), (8, 8, 8)),
        ((8, 8, 8), "channels-first", (1, 2, 0), (8, 8, 8)),
        ((9, 10, 14), "channels-last", (0, 1, 2), (9, 10, 14)),
        ((2, 3, 3), "channels-first", (1, 2, 0), (3, 3, 2)),
        ((2, 6, 7), "vector", (0, 1, 2), None),
    ],
)
def test_an_image_has_the_right_axes(shape, reading, order, image):
    flat, _ = translators(box(*shape), Discrete(2), {"observation": reading} if reading else {})
    values = np.arange(np.prod(shape)).reshape(shape)
    assert flat.describe(2).image_shape == image
    assert np.array_equal(flat.observation(values), values.transpose(order).ravel())


@pytest.mark.parametrize(
    ("space", "image"),
    [
        (box(4, 9, 8, 3), None),
        (MultiBinary([6, 7]), None),
    ],
)
def test_the_first_releases_rules_are_kept_for_its_runs(space, image):
    assert translators(space, Discrete(2), stored=UNRECORDED)[0].describe(2).image_shape == image
    assert translators(space, Discrete(2))[0].describe(2).image_shape != image


def test_a_shape_is_called_ambiguous_unless_the_chosen_sides_are_clearly_the_squarest():
    doubtful, clear = [(9, 10, 14), (20, 10, 8), (32, 8, 6), (8, 8, 8)], [(210, 160, 3), (8, 8, 14), (6, 20, 24)]
    assert [shape for shape in doubtful + clear if choose_parts(box(*shape), {})[1]] == doubtful


def test_an_ambiguous_shape_is_told_and_the_setting_decides(ngu, script):
    script(observation_space=Dict(Game=Tuple([box(6, 7, 8)])), show=lambda _: {"Game": [np.zeros((6, 7, 8))]})
    assert "--set readings.Game/0=channels-last" in ngu(*TRAIN, 20).out
    assert "ambiguous" not in ngu(*TRAIN, 20, "--run-dir", "set", *sets("readings.Game/0=Channels-Last")).out
    shapes = [probe(RunFolder(Path(run)).settings()).spec.image_shape for run in ("run", "set")]
    assert shapes == [(7, 8, 6), (6, 7, 8)]
    for pair, words in (("readings.gam=vector", "game/0"), ("readings.game/0=sideways", "channels-first")):
        result = ngu(*TRAIN, 20, "--run-dir", "bad", *sets(pair))
        assert (result.status, words in result.err) == (2, True)


def nested(order, last=ONE, **more):
    inner = Dict(OrderedDict((name, ONE) for name in "xy"[::order]))
    return Dict(OrderedDict([("a", Tuple([inner, Discrete(2)])), ("b", last), *more.items()][::order]))


def shown(env):
    return {"a": ({"x": [env.steps], "y": [7]}, 1), "b": [9], "words": "hello"}


def test_parts_are_read_by_name_in_the_order_of_training(ngu, script):
    script(observation_space=nested(-1), show=shown, pay=lambda _, action: action)
    assert ngu(*TRAIN, 100).status == 0
    before = api.evaluate("run", 2).scores
    script(observation_space=nested(1, Box(0, 90, (1,)), words=Text(9)), show=shown, pay=lambda _, action: action)
    assert probe(RunFolder(Path("run")).settings()).observations[0].tolist() == [9, 7, 1, 0, 1]
    result = ngu("eval", "run", "--json", "--episodes", 2)
    assert json.loads(result.out)["scores"] == before
    assert "bounds of b were 0 to 9" in result.err
    agent = api.load("run")
    agent.act(agent.make_env().reset()[0])
    assert agent._player.arrival.observation.tolist() == [[9, 7, 0, 0, 1]]
    assert ngu(*TRAIN, 120).status == 0

    script(observation_space=nested(1, Box(0, 9, (1,), np.float64)), show=shown)
    stored = contents("run")
    for command in (["eval", "run"], [*TRAIN, 200]):
        result = ngu(*command)
        assert (result.status, "Box((1,), float32)" in result.err, "Box((1,), float64)" in result.err) == (
            2,
            True,
            True,
        )
    with pytest.raises(BadInput, match="not those that the run was trained on"):
        api.load("run")
    assert contents("run") == stored


@pytest.mark.parametrize(
    "changed",
    [
        {"observation_space": Dict(a=Discrete(2, start=1), b=box(2, 3))},
        {"observation_space": Dict(a=Discrete(2), b=box(3, 2))},
        {"observation_space": Dict(a=Discrete(2), c=box(2, 3))},
        {"observation_space": Dict(a=MultiBinary(2), b=box(2, 3))},
        {"observation_space": Dict(a=Discrete(2), b=Tuple([box(2, 3)]))},
        {"observation_space": Dict(a=Discrete(2), b=box(2, 3), c=ONE)},
        {"action_space": Discrete(2, start=1)},
        {"action_space": MultiBinary(1)},
    ],
)
def test_every_real_change_is_refused(script, changed):
    trained = {"observation_space": Dict(a=Discrete(2), b=box(2, 3))}
    script(**trained)
    stored = make_gym("unruly:Scripted-v0", {}, 1).spaces
    script(**trained | changed)
    with pytest.raises(BadInput, match="<- differs"):
        make_gym("unruly:Scripted-v0", {}, 1, stored=stored)


def test_a_run_without_the_record_keeps_its_reading_and_notices_other_sizes(ngu, script):
    script(observation_space=box(2, 5, 5, 1), show=lambda env: np.full((2, 5, 5, 1), env.steps))
    assert ngu(*TRAIN, 100, *sets("readings.observation=vector")).status == 0  # as the first release read it
    manifest = json.loads(Path("run/manifest.json").read_text())
    del manifest["spaces"]
    manifest["chosen"].remove("readings.observation")
    Path("run/manifest.json").write_text(json.dumps(manifest))
    Path("run/config.toml").write_text(Path("run/config.toml").read_text().replace('observation = "vector"', ""))
    assert [ngu(*command).status for command in ([*TRAIN, 120], ["eval", "run", "--episodes", 1])] == [0, 0]
    script()
    assert [ngu(*command).status for command in ([*TRAIN, 140], ["eval", "run"])] == [2, 2]
