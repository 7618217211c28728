import json
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from helpers import TINY, sets

from ngu.experiments.evaluation.film import PANEL_WIDTH

SHORT = ["--serial", "--run-dir", "run", "--frames", 100, *sets(*TINY, "actor.envs=1")]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        (["Pong", "--env-arg", "max_num_frames_per_episode=120"], "a film.MP4"),
        (["CartPole-v1"], "-new/film.webm"),
        (["toys:Counter-v0"], "film.gif"),
    ],
)
def test_a_film_has_a_frame_for_each_observation_and_changes_no_score(ngu, options, name):
    assert ngu("train", *options, *SHORT).status == 0
    words = ["eval", "run", "--json", "--episodes", 2, "--mixture", "Explore"]
    filmed = ngu(*words, f"--video={name}")
    assert json.loads(filmed.out) == json.loads(ngu(*words).out)
    reader = imageio_ffmpeg.read_frames(str(Path(name).absolute()))
    width, height = next(reader)["size"]
    frames = [np.frombuffer(frame, np.uint8).reshape(height, width, 3).astype(int) for frame in reader]
    if not name.endswith("gif"):  # whose frames are read back at another rate
        assert len(frames) == json.loads(filmed.out)["lengths"][0] + 1
    change = abs(frames[-1] - frames[0])
    assert change[:, :-PANEL_WIDTH].max() > 50
    assert change[120:, -PANEL_WIDTH:].max() > 50


def test_the_mixture_is_chosen_by_number_or_name_and_bad_choices_are_named(ngu):
    assert ngu("train", "CartPole-v1", *SHORT).status == 0
    for word, mixture in (("greedy", 0), (2, 2), ("explore", 3)):
        assert json.loads(ngu("eval", "run", "--json", "--episodes", 1, "--mixture", word).out)["mixture"] == mixture
    for words, cause in (
        (["--mixture", 4], "0 (greedy) to 3"),
        (["--video", "x.txt"], ".mp4"),
        (["--video", "run/config.toml/x.mp4"], "Cannot write"),
    ):
        result = ngu("eval", "run", *words)
        assert result.status == 2
        assert cause in result.err
