import imageio_ffmpeg
import numpy as np
import pytest
import torch
from helpers import TINY, sets, tiny
from PIL import Image

from ngu.envs.make import make_envs
from ngu.envs.pixels import Developer, frame_of
from ngu.envs.screens import Camera, find_rendering

ORANGE = np.full((5, 7, 3), [255, 102, 0], np.uint8)
GREY = np.full((5, 7, 3), 102, np.uint8)
RGB = {"render_modes": ["rgb_array"]}


def with_alpha(picture, alpha):
    return np.dstack([picture, np.full((5, 7), alpha, np.uint8)])


@pytest.mark.parametrize(
    ("rendered", "expected"),
    [
        (with_alpha(ORANGE, 255), ORANGE),
        (with_alpha(ORANGE, 0), ORANGE),
        (with_alpha(0 * ORANGE, 153), GREY),
        (with_alpha(ORANGE, 255) / 255, ORANGE),
        (ORANGE.astype(float), ORANGE),
        (ORANGE / 127.5 - 1, ORANGE),
        (ORANGE.astype(np.uint16) * 257, ORANGE),
        (ORANGE.tolist(), ORANGE),
        (GREY[..., 0], GREY),
        (GREY[..., 0].tolist(), GREY),
        (GREY[..., :1] / 255, GREY),
        (np.ones((5, 7), bool), 0 * GREY + 255),
        (torch.from_numpy(ORANGE).permute(2, 0, 1), ORANGE),
        (Image.fromarray(ORANGE), ORANGE),
        ([GREY, ORANGE], ORANGE),
        ([ORANGE[..., 0], GREY[..., 0]], GREY),
        (np.stack([GREY, ORANGE]), ORANGE),
    ],
)
def test_whatever_is_rendered_becomes_the_same_picture(rendered, expected):
    picture = Developer()(frame_of(rendered))
    assert picture.dtype == np.uint8
    assert np.array_equal(picture, expected)


def test_a_dark_frame_of_floats_stays_dark():
    develop = Developer()
    assert [develop(np.full((1, 1, 1), value))[0, 0, 0] for value in (200.0, 1.0)] == [200, 1]


def if_mode(wanted, picture=ORANGE):
    return lambda env: picture if env.render_mode == wanted else None


@pytest.mark.parametrize(
    ("name", "hooks"),
    [
        ("Moded", {"render": if_mode("rgb_array")}),
        (
            "Moded",
            {"render": if_mode("rgb_array_list", [GREY, ORANGE]), "metadata": {"render_modes": ["rgb_array_list"]}},
        ),
        ("Scripted", {"render": if_mode("rgb_array"), "metadata": RGB}),
        ("Scripted", {"render": lambda _: ORANGE}),
        ("Switched", {"render": lambda env: ORANGE if env.draws else None, "metadata": RGB}),
        ("Scripted", {"render": lambda _: ORANGE, "render_mode": "rgb_array"}),
        (
            "Scripted",
            {
                "render": lambda _, mode="human": {"rgb_array": ORANGE}[mode],
                "metadata": {"render.modes": ["rgb_array"]},
            },
        ),
    ],
)
def test_the_render_mode_is_given_as_the_environment_takes_it(script, name, hooks):
    script(**hooks)
    envs = make_envs(find_rendering(tiny(env=f"unruly:{name}-v0"), pytest.fail), 1)
    assert np.array_equal(Camera(envs)(envs.reset(np.array([0])).observation[0]), ORANGE)


def test_films_of_changing_sizes_and_of_nothing(ngu, script, tmp_path):
    ngu("train", "unruly:Moded-v0", "--serial", "--run-dir", "run", "--frames", 20, *sets(*TINY))
    film = ["eval", "run", "--episodes", 1, "--video", "film.mp4"]
    script(metadata=RGB, render=lambda _: None)
    result = ngu(*film)
    assert (result.status, "nothing to film" in result.err, "Episode" in result.err) == (2, True, False)

    script(metadata={"render_modes": ["human"]}, render=lambda _: pytest.fail("it opened a window"))
    result = ngu(*film)
    assert result.status == 0
    assert result.err.index("nothing to film") < result.err.index("Episode 1")

    script(metadata=RGB, render=lambda env: [np.tile(ORANGE, (3, env.steps, 1))] if env.steps % 2 else [])
    assert ngu(*film).status == 0
    reader = imageio_ffmpeg.read_frames(str(tmp_path / "film.mp4"))
    width, height = next(reader)["size"]
    middles = [np.frombuffer(frame, np.uint8).reshape(height, width, 3)[height // 2, 100] for frame in reader]
    assert len(middles) == 5
    assert np.abs(np.array(middles, int) - ORANGE[0, 0]).max() < 10
