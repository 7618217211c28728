"""A picture of how an agent searches the Disco Maze, before and after training."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ...actors.evaluator import Evaluator
from ...config.errors import BadInput
from ...envs.make import probe
from ...envs.maze import AGENT_COLOUR, MAZE_ID
from ...learner.learner import Learner
from ...tracking.folder import RunFolder
from ...tracking.logs import read_log
from .pictures import check_format, save
from .scoring import evaluator_of, latest_checkpoint

LANE = 0.17  # cells to the right of a corridor's middle, so that the way back does not hide the way there


class Walk(NamedTuple):
    screen: np.ndarray  # [size, size, 3], at the start
    places: np.ndarray  # [steps + 1, 2]: column, row
    coverage: float
    crashed: bool


def draw(run: Path, output: Path, seed: int, tell: Callable[[str], None]) -> tuple[float, float]:
    """Write the picture. Returns the coverage of one maze before and after training."""
    settings = RunFolder(run).settings()
    if settings.env.rpartition(":")[2] != MAZE_ID:
        raise BadInput(f"{run} trained on {settings.env}, and only DiscoMaze and MontezumaRevenge runs can be drawn.")
    check_format(output)
    saved, probed = latest_checkpoint(run, tell), probe(settings)
    untrained = Learner(settings.model_copy(update={"device": "cpu"}), probed.spec, seed)
    untrained.begin(None, probed.observations)
    before = walk(evaluator_of(settings, untrained.weights(), seed), {})
    after = walk(evaluator_of(settings, saved.weights(), seed), saved.progress.bonus_statistics)

    figure = Figure((11, 3.9), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    _draw_walk(left, before, "Before training")
    _draw_walk(middle, after, f"After {saved.progress.frames:,} frames")
    _draw_curve(right, run)
    save(figure, output)
    return before.coverage, after.coverage


def walk(evaluator: Evaluator, bonus_statistics: dict[str, float]) -> Walk:
    """Play one episode."""
    player, episodes = evaluator.player, []
    screens = [player.arrival.observation]
    while not episodes:
        episodes = evaluator.step(bonus_statistics)
        screens.append(player.arrival.observation)
    evaluator.close()
    film = np.reshape(screens, (-1, *(player.envs.spec.image_shape or ())))
    places = np.argwhere((film == AGENT_COLOUR).all(-1))[:, :0:-1]
    return Walk(film[0], places, episodes[0].info["coverage"], bool(player.arrival.terminal[0]))


def _draw_walk(axes: Axes, walk: Walk, title: str) -> None:
    screen, (columns, rows) = walk.screen * 0.55 / 255, walk.places.T
    screen[rows, columns] = 1
    axes.imshow(screen)
    moves = np.diff(walk.places, axis=0)
    lanes = LANE * np.stack([-moves[:, 1], moves[:, 0]], axis=1)
    points = np.stack([walk.places[:-1] + 0.2 * moves + lanes, walk.places[1:] - 0.2 * moves + lanes], 1).reshape(-1, 2)
    segments = np.stack([points[:-1], points[1:]], axis=1)[::-1]  # the earliest on top
    axes.add_collection(LineCollection(list(segments), array=-np.arange(len(segments)), cmap="plasma", linewidth=2))
    axes.plot(columns[0], rows[0], "o", color="limegreen", markersize=9)
    steps = f"{len(moves)} step{'s' * (len(moves) > 1)}"
    ending = f"hit a wall after {steps}" if walk.crashed else f"no wall hit in {steps}"
    axes.set_title(f"{title}\n{walk.coverage:.0%} visited; {ending}", fontsize=11)
    axes.set_axis_off()


def _draw_curve(axes: Axes, run: Path) -> None:
    rows = [row for row in read_log(run, "metrics") if "coverage" in row]
    for key, label in (("coverage", "coverage"), ("inverse_accuracy", "inverse accuracy")):
        if points := [(row["frames"], row[key]) for row in rows if key in row]:
            axes.plot(*zip(*points, strict=True), label=label)
            axes.legend(loc="lower right", frameon=False)
    axes.set(xlabel="frames", ylim=(0, 1.02), title="No reward, only the bonus")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
