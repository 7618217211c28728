"""Films an episode, with the intrinsic reward drawn beside it as it plays."""

import itertools
import math
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...actors.evaluator import Evaluator
from ...agents.messages import Episode
from ...config.errors import BadInput, RunFailure
from ...envs.guard import time_limit
from ...envs.screens import Camera, steps_per_second
from ...tracking.files import check_suffix, writing

CODECS = {".mp4": ("libx264", "yuv420p"), ".webm": ("libvpx-vp9", "yuv420p"), ".gif": ("gif", "rgb8")}
SPEED_OPTIONS = {".mp4": ["-preset", "veryfast"], ".webm": ["-deadline", "realtime", "-cpu-used", "8"], ".gif": []}
HEIGHT, MAX_SCREEN_WIDTH, PANEL_WIDTH = 432, 640, 400  # pixels; codecs like multiples of 16
PLOT = 56, 120, PANEL_WIDTH - 20, HEIGHT - 44  # left, top, right and bottom, within the panel
SHOWN_STEPS = 200
BACKGROUND, TEXT, FAINT, BONUS, REWARD = "#14171f", "#e8eaf0", "#7d8599", "#ffb347", "#5fd38d"


def check_format(output: Path) -> None:
    check_suffix(output, "--video", CODECS)
    try:
        imageio_ffmpeg.get_ffmpeg_version()
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        raise RunFailure(f"ffmpeg does not start: {error}. `ngu doctor` gives the fix.") from None


def film(evaluator: Evaluator, bonus_statistics: dict[str, float], output: Path, *, renders: bool = True) -> Episode:
    """Play one episode into `output`, which is replaced only by a whole film. `renders` is as for `Camera`."""
    while True:
        with suppress(_Dropped):
            return _take(evaluator, bonus_statistics, output, Camera(evaluator.player.envs, renders=renders))


class _Dropped(Exception):
    """The environment failed, and the episode that was being filmed is lost."""


def _take(evaluator: Evaluator, statistics: dict[str, float], output: Path, camera: Camera) -> Episode:
    episodes: list[Episode] = []
    suffix, frames = output.suffix.lower(), _frames(evaluator, statistics, episodes, camera)
    with writing(output, "--video"), tempfile.TemporaryDirectory(prefix=".film", dir=output.parent) as scratch:
        first, (codec, colours), partial = next(frames), CODECS[suffix], Path(scratch, f"film{suffix}").absolute()
        writer = imageio_ffmpeg.write_frames(
            str(partial),
            first.size,
            fps=math.ceil(steps_per_second(evaluator.player.envs)),
            codec=codec,
            pix_fmt_out=colours,
            quality=7,
            output_params=SPEED_OPTIONS[suffix],
            ffmpeg_log_level="error",
        )
        with closing(writer):
            writer.send(None)
            for frame in itertools.chain([first], frames):
                writer.send(frame.tobytes())
        if not partial.exists():
            raise RunFailure("ffmpeg wrote no film. `ngu doctor` checks it.")
        partial.replace(output)
    return episodes[0]


def _frames(
    evaluator: Evaluator, statistics: dict[str, float], episodes: list[Episode], camera: Camera
) -> Iterator[Image.Image]:
    """One for each observation from the first that has a picture, the last included. The episode joins `episodes`."""
    player, panel, room = evaluator.player, Panel(evaluator.player.reward_factor), 0
    while True:
        with time_limit(player.timeout):
            picture = camera(player.arrival.observation[0])
        moment = evaluator.watch(statistics)
        if player.arrival.dropped:
            raise _Dropped
        episodes += moment.finished
        figures = panel.draw(moment.rows[0], {name: part[0] for name, part in moment.bonus_parts.items()})
        if picture is not None:
            shown = _fitted(picture, room or MAX_SCREEN_WIDTH)
            room = room or -(-shown.width // 16) * 16  # a later picture of another size has to fit in
            yield _beside(shown, figures, room)
        if moment.rows["last"][0]:
            break
    if not room:
        raise BadInput("There is nothing to film: render() gave no picture in a whole episode. Leave --video out.")


def _fitted(picture: np.ndarray, room: int) -> Image.Image:
    height, width = picture.shape[:2]
    zoom = min(HEIGHT / height, room / width)
    zoom = int(zoom) if zoom >= 2 else zoom
    size = max(round(width * zoom), 1), max(round(height * zoom), 16)
    return Image.fromarray(picture).resize(size, Image.Resampling.NEAREST if zoom >= 2 else Image.Resampling.BILINEAR)


def _beside(shown: Image.Image, panel: Image.Image, room: int) -> Image.Image:
    frame = Image.new("RGB", (room + PANEL_WIDTH, HEIGHT), BACKGROUND)
    frame.paste(shown, ((room - shown.width) // 2, (HEIGHT - shown.height) // 2))
    frame.paste(panel, (room, 0))
    return frame


class Panel:
    """The score so far, and the latest steps' intrinsic rewards."""

    def __init__(self, reward_factor: float = 1.0) -> None:
        self._reward_factor = reward_factor
        self._font, self._small = ImageFont.load_default(17), ImageFont.load_default(13)
        self._recent: deque[tuple[float, float]] = deque(maxlen=SHOWN_STEPS)  # intrinsic and extrinsic
        self._step, self._score = -1, 0.0

    def draw(self, row: np.void, parts: dict[str, float]) -> Image.Image:
        """`row` is the next step's `replay.sequence.ROW`."""
        bonus, reward = float(row["intrinsic"]), float(row["reward"]) / self._reward_factor
        self._recent.append((bonus, reward))
        self._step, self._score = self._step + 1, self._score + reward
        image = Image.new("RGB", (PANEL_WIDTH, HEIGHT), BACKGROUND)
        pen = ImageDraw.Draw(image)
        pen.text((20, 16), f"score {self._score:,g}   step {self._step:,}   mixture {row['mixture']}", TEXT, self._font)
        pen.text((20, 50), f"intrinsic reward {bonus:.3g}" if parts else "this agent has no bonus", BONUS, self._font)
        others = [f"{name.replace('_', ' ')} {x:.3g}" for name, x in parts.items() if name != "intrinsic_reward"]
        for index, words in enumerate(others[:4]):
            pen.text((20 + index % 2 * 190, 76 + index // 2 * 17), words, FAINT, self._small)
        self._plot(pen)
        return image

    def _plot(self, pen: ImageDraw.ImageDraw) -> None:
        left, top, right, bottom = PLOT
        bonus, reward = np.array(self._recent).T
        low = min(bonus.min(), 0)
        high = low + 2 ** np.ceil(np.log2(bonus.max() - low or 1))  # in doublings, so that the axis seldom moves
        x = left + np.arange(len(bonus)) * (right - left) / (SHOWN_STEPS - 1)
        y = bottom - (bonus - low) / (high - low) * (bottom - top)
        pen.line([(left, top), (left, bottom), (right, bottom)], FAINT)
        for value, height in ((high, top), (low, bottom)):
            pen.text((left - 6, height), f"{value:.3g}", FAINT, self._small, anchor="rm")
        for place in x[reward > 0].tolist():
            pen.line([(place, bottom), (place, bottom + 8)], REWARD, 2)
        pen.line(list(zip(x.tolist(), y.tolist(), strict=True)), BONUS, 2)
        pen.ellipse([x[-1] - 4, y[-1] - 4, x[-1] + 4, y[-1] + 4], TEXT)
        pen.text((left, bottom + 14), f"the last {SHOWN_STEPS} steps; green marks a reward", FAINT, self._small)
