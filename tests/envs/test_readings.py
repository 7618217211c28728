import json
import zlib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text
from helpers import TINY, sets
from minigrid import wrappers

from ngu import api
from ngu.config.errors import BadInput
from ngu.config.spaces import UNRECORDED, Part, Spaces
from ngu.envs import make
from ngu.envs.gym import make_gym, translators
from ngu.envs.parts import choose_parts
from ngu.envs.suites import known_readings
from ngu.envs.text import token_ids
from ngu.experiments.export import file

GRID = "BabyAI-GoToLocal-v0"


def flat(space, value, **readings):
    return translators(space, Discrete(2), readings)[0].observation(value).tolist()


@pytest.mark.parametrize(
    ("space", "asked", "reading", "ids"),
    [
        (Box(0, 5976, (21, 79), np.int16), None, "grid of ids", (0, 5977)),
        (Box(-1, 1, (6, 7), np.int8), None, "grid of ids", (-1, 3)),
        (MultiDiscrete(np.full((5, 5), 4)), None, "grid of ids", (0, 4)),
        (Box(0, 255, (9, 9), np.int64), None, "image", None),
        (Box(0, 1, (9, 9), np.uint8), None, "image", None),
        (Box(0, 4095, (9, 9), np.uint16), None, "image", None),
        (Box(0, 10_000, (84, 84), np.uint16), None, "image", None),
        (Box(0, 9, (9, 9), np.float32), None, "image", None),
        (Box(0, 9, (9, 9), np.uint8), "image", "image", None),
        (Box(0, 9, (9, 9), np.float32), "ids", "grid of ids", (0, 10)),
        (Box(0, 9, (4,), np.uint8), "ids", "category", (0, 10)),
        (Discrete(1024), None, "category", None),
        (Discrete(1025, start=-3), None, "category", (-3, 1025)),
        (Discrete(1025), "category", "category", None),
    ],
)
def test_ids_are_told_from_brightnesses(space, asked, reading, ids):
    [part], _ = choose_parts(space, {"observation": asked} if asked else {})
    assert (part.reading, part.ids) == (reading, ids)


@pytest.mark.parametrize(
    ("wrapper", "known"),
    [
        (wrappers.FullyObsWrapper, {"image": "ids"}),
        (wrappers.ImgObsWrapper, {"observation": "ids"}),
        (lambda env: gymnasium.wrappers.FrameStackObservation(wrappers.ImgObsWrapper(env), 4), {"observation": "ids"}),
        (wrappers.RGBImgPartialObsWrapper, {}),
        (wrappers.OneHotPartialObsWrapper, {}),
    ],
)
def test_babyais_cells_are_told_from_its_pictures(wrapper, known):
    assert known_readings(wrapper(gymnasium.make(GRID))) == known


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Go to room 12, now", ["Go", "to", "room", "1", "2", ",", "now"]),
        ("k3Fz", ["k", "3", "F", "z"]),
        ("cafe\u0301 去左边 🙂\ud800", ["café", "去", "左", "边", "🙂", "\ud800"]),
        ("#  .\n", ["#", " ", ".", "\n"]),
        ("", []),
    ],
    ids=ascii,
)
def test_text_is_split_into_words_and_other_characters(text, tokens):
    hashes = [1 + zlib.crc32(token.encode(errors="surrogatepass")) % (2**20 - 1) for token in tokens]
    assert token_ids(text, 9).tolist() == hashes


def test_ids_and_text_are_stored_as_bytes():
    assert flat(Discrete(10**6, start=10), 10 + 0x030201) == [1, 2, 3]
    said = np.frombuffer("é a\0x".encode(), np.uint8)
    assert flat(Box(0, 255, (6,), np.uint8), said, observation="text") == flat(Text(6), "é a")


@pytest.mark.parametrize(
    ("space", "value", "asked", "words"),
    [
        (Text(3), "a b c d", None, "4 tokens"),
        (Text(10**9), "a " * 2049, None, "2,048"),
        (Text(3), None, None, "declares text"),
        (Box(0, 9, (5, 5), np.uint8), np.full((5, 5), 10), None, "readings.it=image"),
        (Box(0, 9, (1,)), [0.5], "ids", "0.5"),
        (Discrete(5000), 5000, None, "5000"),
        (Box(0, np.inf, (1,)), None, "ids", "finite bounds"),
        (Box(0, 1, (1,)), None, "text", "cannot be text"),
        (Text(3), None, "image", "cannot be image"),
        (Box(0, 1, (2**18 + 1,)), None, None, "262,144"),
        (Discrete(10**12), None, "category", "262,144"),
        (MultiDiscrete(np.full((129, 128), 3)), None, None, "16,384"),
        (Box(0, 255, (2048, 2048, 3), np.uint8), None, None, "8,388,608"),
    ],
    ids=lambda x: type(x).__name__,
)
def test_what_cannot_be_read_is_refused_by_name(space, value, asked, words):
    with pytest.raises(BadInput, match=r"\bit\b") as refusal:
        flat(Dict(it=space), {"it": value}, **({"it": asked} if asked else {}))
    assert words in str(refusal.value)


def test_earlier_runs_keep_their_reading():
    last_release = (
        Part(("direction",), "Discrete(4)", reading="category"),
        Part(("image",), "Box((7, 7, 3), uint8)", "0 to 255", "image", 0),
        Part(("mission",), "Text", reading="left out"),
    )
    for stored in UNRECORDED, Spaces(last_release, "Discrete(7)"):
        spec = make_gym(GRID, {}, 1, stored=stored).spec
        assert (spec.image_shape, spec.vector_size, spec.blocks) == ((7, 7, 3), 4, ())
    old = Dict(a=Box(0, 9, (6, 6), np.uint8), b=Box(0, 9, (5, 5), np.uint8), c=Discrete(2000))
    spec = translators(old, Discrete(2), stored=UNRECORDED)[0].describe(2)
    assert (spec.image_shape, spec.vector_size, spec.blocks) == ((6, 6, 1), 2025, ())


def test_a_task_whose_answer_is_in_the_order_of_the_words_is_solved(ngu):
    quick = sets(*TINY, "actor.envs=32", "replay.burn_in=0", "replay.length=2", "replay.period=2", "replay.ratio=8")
    quick += sets("replay.warmup=256", "replay.capacity=5000", "learner.batch_size=64", "learner.learning_rate=4e-3")
    train = "train", "worded:Orders", "--agent", "noisy-r2d2", "--serial", "--run-dir", "run", "--frames", 1300
    assert ngu(*train, *quick, *sets("evaluator.share=0", "noise.epsilon=0.5")).status == 0
    assert json.loads(ngu("eval", "run", "--episodes", 30, "--json").out)["mean"] == 1


def test_every_kind_of_part_in_one_dict_is_listed_resumed_and_exported(ngu, monkeypatch):
    monkeypatch.setattr(make, "PROBE_STEPS", 8)
    monkeypatch.setattr(file, "CHECKED_STEPS", 10)
    options = sets(*TINY, "network.image_size=6", "network.stack=2", "evaluator.share=0")
    train = "train", "worded:Everything", "--agent", "dqn", "--serial", "--run-dir", "run", *options, "--frames"
    assert ngu(*train, 60).status == 0
    said = ngu(*train, 100)
    assert "Resuming" in said.out
    assert all(words in said.out for words in ("image 12x12x2", "image 10x10x1", "grid of ids 5x6x1", "hashed words"))
    about = api.export("run", "policy.onnx")["observation"]  # which refuses a file that plays otherwise
    assert Path("policy.onnx").exists()
    assert [about[f"observation.{name}"]["dtype"] for name in ("glyphs", "item", "words")] == ["int64"] * 3
