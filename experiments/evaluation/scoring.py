"""Scores a run's weights."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from ...actors.evaluator import Evaluator
from ...agents.exploration.bandit import advise
from ...agents.messages import Episode, Weights, mean_info
from ...cluster.machine import use_threads
from ...cluster.weights.channel import WeightStore
from ...config.errors import BadInput
from ...config.resolve import played_under
from ...config.settings import Settings
from ...envs.baselines import human_normalised
from ...envs.generators import globals_kept
from ...envs.names import is_atari
from ...envs.screens import find_rendering
from ...envs.seeds import EVAL_SLOT, env_seeds
from ...envs.suites import suite_scores
from ...tracking.checkpoints import Checkpoint
from ...tracking.folder import RunFolder
from ...tracking.kept import pick_weights
from ...tracking.logs import read_log
from .film import check_format, film

MAX_GAMES = 16  # Atari episodes side by side. One alone spends nine tenths of its time outside the emulator


@dataclass(frozen=True)
class Scores:
    """The keys of `ngu eval --json`."""

    env: str
    frames: int  # that the checkpoint was trained for
    scores: list[float]
    lengths: list[int]
    mean: float
    human_normalised: float | None
    info: dict[str, float]
    first_reward_frames: int | None = None  # in training
    mixture: int = 0  # that played
    env_errors: int = 0  # each one's episode was dropped, and another played
    protocol: str | None = None  # that these episodes were played under; None outside Atari
    trained_protocol: str | None = None
    cut: int = 0  # episodes that a frame cap or a time limit ended. `mean` includes them
    mean_uncut: float | None = None  # of the others
    checkpoint: str = "last"  # that played: best, last, or a count of frames


def latest_checkpoint(run: Path, tell: Callable[[str], None]) -> Checkpoint:
    return pick_weights(run, "last", tell)[0]


def evaluator_of(
    settings: Settings, weights: Weights, seed: int, *, noisy: bool = False, games: range = range(1)
) -> Evaluator:
    """`games` numbers its environments, each of which has a seed that no training uses."""
    use_threads(1)
    store = WeightStore()
    store.publish(weights)
    seeds = np.concatenate([env_seeds(seed, EVAL_SLOT - game, 1) for game in games])
    return Evaluator(settings, seeds, store.fetch, noisy=noisy)


def pick_mixture(wanted: int | str | None, settings: Settings, saved: Checkpoint) -> int:
    """By its number or its name. With None, `evaluator.mixture` decides."""
    last, word = settings.mixtures.count - 1, str(settings.evaluator.mixture if wanted is None else wanted).lower()
    known = {str(number): number for number in range(last + 1)} | {"greedy": 0, "exploit": 0, "explore": last}
    known["best"] = advise(saved.progress.bandit_window, settings).best
    if word not in known:
        raise BadInput(f"--mixture cannot be {wanted}: it should be 0 (greedy) to {last}, or greedy, explore or best.")
    return known[word]


@globals_kept()
def evaluate(
    run: Path,
    episodes: int,
    seed: int,
    tell: Callable[[str], None],
    *,
    noisy: bool = False,
    mixture: int | str | None = None,
    video: Path | None = None,
    protocol: str | None = None,
    checkpoint: int | str = "last",
) -> Scores:
    """With `video`, the first episode is filmed. `protocol` replaces the run's own."""
    trained, rendering, errors = RunFolder(run).settings(), None, 0
    settings = trained if protocol is None else played_under(trained, protocol, atari=is_atari(trained.env))
    if video:
        check_format(video)
        rendering = find_rendering(settings, tell)
        settings = rendering or settings
    saved, picked = pick_weights(run, checkpoint, tell)
    mixture, statistics = pick_mixture(mixture, settings, saved), saved.progress.bonus_statistics
    played: list[Episode] = []
    atari = is_atari(settings.env)
    while len(played) < episodes:
        filmed, left = None if played else video, episodes - len(played)
        games = range(len(played), len(played) + (min(left, MAX_GAMES) if atari and not filmed else 1))
        with closing(evaluator_of(settings, saved.weights(), seed, noisy=noisy, games=games)) as evaluator:
            evaluator.play(mixture)
            envs = evaluator.player.envs
            envs.faults.needs_episodes = True
            for note in envs.notes:
                tell(note)
            for episode in _episodes(evaluator, statistics, len(games) if atari else left, filmed, bool(rendering)):
                played.append(episode)
                cut = ", cut short" * episode.cut
                tell(f"Episode {len(played)} of {episodes}: score {episode.score:g} in {episode.length:,} steps{cut}")
        if envs.faults.count:
            errors += envs.faults.count
            tell(f"{envs.faults.headline}\nErrors in all: {errors:,}. The episodes that they broke off are left out.")
    info = mean_info(played)
    mean, uncut = fmean(episode.score for episode in played), [episode.score for episode in played if not episode.cut]
    return Scores(
        env=settings.env,
        frames=saved.progress.frames,
        scores=[episode.score for episode in played],
        lengths=[episode.length for episode in played],
        mean=mean,
        human_normalised=human_normalised(settings.env, mean),
        info=info | _suite_scores(run, settings.env, info, saved.progress.frames),
        first_reward_frames=saved.progress.first_reward_frames,
        mixture=mixture,
        checkpoint=picked,
        env_errors=errors,
        protocol=settings.protocol or None,
        trained_protocol=trained.protocol or None,
        cut=len(played) - len(uncut),
        mean_uncut=fmean(uncut) if uncut else None,
    )


def _suite_scores(run: Path, env: str, info: dict[str, float], frames: int) -> dict[str, float]:
    """A suite's own scores, if it has any: of the episodes behind `info`, and of all in training up to `frames`."""
    if not (scores := suite_scores(env, info)):
        return {}
    rows = [row["info"] for row in read_log(run, "episodes") if row["source"] == "actor" and row["frames"] <= frames]
    means = {key: fmean(row[key] for row in rows if key in row) for key in {key for row in rows for key in row}}
    return scores | {f"training/{name}": score for name, score in suite_scores(env, means).items()}


def _episodes(
    evaluator: Evaluator, statistics: dict[str, float], count: int, video: Path | None, renders: bool
) -> Iterator[Episode]:
    """An Atari game rests after its one episode, or else the short episodes would count more often than the long."""
    if video:
        count -= 1
        yield film(evaluator, statistics, video, renders=renders)
    while count:
        ended = evaluator.step(statistics)
        evaluator.rest(np.flatnonzero(evaluator.player.arrival.last).tolist())
        count -= len(ended)
        yield from ended
