"""A map of where an agent goes in Montezuma's Revenge."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ...actors.actor import Actor
from ...agents.exploration.bandit import advise
from ...cluster.machine import use_threads
from ...cluster.weights.channel import WeightStore
from ...config.errors import BadInput
from ...envs import montezuma
from ...envs.atari import AtariGames
from ...envs.seeds import EVAL_SLOT, env_seeds
from ...tracking.checkpoints import Damaged
from ...tracking.folder import RunFolder
from .pictures import check_format, save
from .scoring import latest_checkpoint

GAMES = 16
SCREEN_STEPS = 10  # a room's picture is taken after it has had this many steps, when it is fully drawn
SPOT = 4  # pixels along the side of one dot


def draw(run: Path, output: Path, seed: int, steps: int, tell: Callable[[str], None]) -> list[int]:
    """Play the latest checkpoint as its actors would, with every mixture and its expeditions.

    Returns the rooms that it reached.
    """
    check_format(output)
    settings, saved, store = RunFolder(run).settings(), latest_checkpoint(run, tell), WeightStore()
    use_threads(1)
    store.publish(saved.weights())
    try:
        plan = saved.atlas().plan() if settings.noise.expeditions else None
    except Damaged as error:
        raise BadInput(
            f"The checkpoint {saved.folder} is damaged: {error}. Restore a copy, or resume the run."
        ) from None
    visits: dict[int, Counter[tuple[int, int]]] = defaultdict(Counter)
    screens: dict[int, np.ndarray] = {}
    seeds = env_seeds(seed, EVAL_SLOT, 1) + np.arange(GAMES)
    with closing(Actor(settings, seeds, store.fetch, saved.progress.bonus_statistics)) as actor:
        actor.heed(replace(advise([], settings), plan=plan))
        for _ in range(-(-steps // GAMES)):
            actor.step()
            for game in cast(AtariGames, actor.player.envs.envs).envs:
                if game.survey and game.survey.place:
                    room, x, y = game.survey.place
                    visits[room][x // SPOT, y // SPOT] += 1
                    if visits[room].total() <= SCREEN_STEPS * GAMES:
                        screens[room] = game.ale.getScreenRGB()
    save(
        _figure(visits, screens, f"{steps:,} steps, played after {saved.progress.frames:,} frames of training"), output
    )
    return sorted(visits)


def _figure(visits: dict[int, Counter[tuple[int, int]]], screens: dict[int, np.ndarray], title: str) -> Figure:
    places = np.array([montezuma.room_place(room) for room in visits])
    places -= places.min(0)
    rows, columns = (places.max(0) + 1).tolist()
    figure = Figure((max(2.8 * columns + 1, 6), 2 * rows + 0.6), layout="constrained")
    norm, dots = LogNorm(1, max(2, *(max(spots.values()) for spots in visits.values()))), None
    for (room, spots), (row, column) in zip(visits.items(), places.tolist(), strict=True):
        axes = figure.add_subplot(rows, columns, row * columns + column + 1)
        axes.imshow(screens[room] // 2, aspect=0.55)
        x, y = montezuma.on_screen(*((np.array(list(spots)) + 0.5) * SPOT).T)
        dots = axes.scatter(x, y, s=7, c=list(spots.values()), norm=norm, cmap="plasma", linewidths=0)
        axes.text(3, 44, f"room {room}", color="white", fontsize=8)
        axes.set(xlim=(0, 160), ylim=(210, 30))
        axes.set_axis_off()
    if dots:
        figure.colorbar(dots, ax=figure.axes, label="steps", shrink=0.7)
    figure.suptitle(title, fontsize=11)
    return figure
