"""Dopamine's published scores under sticky actions (see dopamine-licence.txt), and the Atari-5 score."""

import csv
import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib import resources
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...config.protocols import family
from ...envs.baselines import human_normalised
from ...envs.names import atari_roms
from .formats import Table
from .records import Collection, Group

WINDOW = 1_000_000  # the frames that a published score is a mean over
OVERSHOOT = 1.01  # a run may end this far past its budget
ATARI_5 = {"BattleZone": 0.3820, "DoubleDunk": 0.0679, "NameThisGame": 0.3108, "Phoenix": 0.1241, "Qbert": 0.0805}


class Published(NamedTuple):
    """One agent's training scores on one game, over five seeds. Each array is [n]."""

    agent: str
    frames: np.ndarray  # at which each window ends
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def reaching(self, frames: int) -> int:
        """The index of the first score that had at least this many frames, or else of the last."""
        return min(int(np.searchsorted(self.frames * OVERSHOOT, frames)), len(self.frames) - 1)


def on_game(env: str) -> list[Published]:
    agents = _by_rom().get(atari_roms().get(env, ""), {})
    return [Published(agent, *np.array(rows).T) for agent, rows in agents.items()]


def beside(group: Group) -> list[Published]:
    """What may stand beside these runs: nothing, unless they had sticky actions too."""
    return on_game(group.env) if family(group.protocol) == "sticky" else []


def atari5(scores: Mapping[str, float]) -> float:
    """The estimate of the median over 57 games, in percent of human, from five raw scores (arXiv 2210.02019)."""
    percents = {game: max(100 * (human_normalised(game, scores[game]) or 0), 0) for game in ATARI_5}
    return math.prod((1 + percents[game]) ** weight for game, weight in ATARI_5.items()) - 1


def atari5_table(collection: Collection) -> Table:
    """For each agent that has all five games under one protocol; then the published ones, at no fewer frames."""
    agents: dict[tuple[str, str], dict[str, Group]] = defaultdict(dict)
    for group in collection.groups:
        if group.env in ATARI_5 and group.scores:
            agents[group.label, group.protocol][group.env] = group
    rows, theirs = [], {}
    for (label, protocol), games in agents.items():
        if len(games) < len(ATARI_5):
            continue
        runs = [run for group in games.values() for run in group.runs]
        frames, seeds = max(run.frames for run in runs), min(len(group.scores) for group in games.values())
        score = atari5({game: fmean(group.scores) for game, group in games.items()})
        rows.append([label, protocol, seeds, frames, score, " and ".join(sorted({run.basis for run in runs}))])
        for curves in zip(*map(beside, games.values()), strict=True):
            first, at = curves[0], curves[0].reaching(frames)
            score = atari5({game: float(curve.mean[at]) for game, curve in zip(games, curves, strict=True)})
            theirs[at, first.agent] = [f"{first.agent} (published)", "sticky", 5, int(first.frames[at]), score]
    rows += [[*row, "training score"] for row in theirs.values()]
    return Table(["agent", "protocol", "seeds", "frames", "atari5", "basis"], rows)


def as_table(collection: Collection) -> Table:
    """The published scores on the report's sticky games, as far as its longest run on each."""
    rows = {}
    for group in collection.groups:
        for curve in beside(group):
            for at in range(curve.reaching(max(run.frames for run in group.runs)) + 1):
                frames, *scores = (float(column[at]) for column in curve[1:])  # pyright: ignore[reportArgumentType]
                rows[group.env, curve.agent, at] = [group.env, curve.agent, int(frames), *scores, "google/dopamine"]
    return Table(["environment", "agent", "frames", "mean", "lowest", "highest", "source"], list(rows.values()))


@cache
def _by_rom() -> dict[str, dict[str, list[list[float]]]]:
    table: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    text = resources.files(__package__ or "").joinpath("dopamine.csv").read_text("utf-8")
    for game, agent, millions, *scores in list(csv.reader(text.splitlines()))[1:]:
        table[game][agent].append([int(millions) * WINDOW, *map(float, scores)])
    return table
