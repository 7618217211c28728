"""What a report reads from run folders, and which runs are seeds of one experiment."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ...config.errors import BadInput
from ...config.resolve import ADJUSTABLE
from ...config.text import flatten
from ...tracking.folder import RunFolder
from ...tracking.logs import read_log

STUDY_FILE = "study.json"
LAST_SHARE = 0.1  # of a run's frames, whose episodes make its training score
MEASURES = {"DiscoMaze-v0": "coverage"}  # the info that stands in for the score, where there is no reward
MAX_NAMED = 3  # settings in a label


class Record:
    """One run, as far as it has got."""

    def __init__(self, path: Path, variant: str = "", per_seed: Iterable[str] = ()) -> None:
        folder = RunFolder(path)
        self.path, self.variant, self.settings = path, variant, folder.settings()
        self.protocol: dict[str, Any] = folder.manifest()["protocol"]
        self.state: str = folder.status()["state"] if folder.last_status() else "starting"
        self.measure, saved = MEASURES.get(self.settings.env, "score"), saved_evaluation(folder)
        self.evaluated: float | None = (saved.get("info", {}) | {"score": saved.get("mean")}).get(self.measure)
        self.score: float | None = None  # of the kind that all the runs on its environment have
        self.basis = ""  # that kind, in words
        self.metrics = list(read_log(path, "metrics"))
        played = (row for row in read_log(path, "episodes") if row["source"] == "actor")
        values = ((row["frames"], (row.get("info", {}) | row)[self.measure], row["mixture"]) for row in played)
        episodes = np.fromiter(values, (float, 3))
        self.episode_frames, self.scores, self.mixtures = episodes.T
        clock = [*self.metrics, *filter(None, [folder.last_status()])]
        self._clock = np.array(sorted([(0, 0), *((row["frames"], row["seconds"]) for row in clock)]), float).T
        self.frames, self.seconds = int(self._clock[0, -1]), float(self._clock[1, -1])
        self.unseeded = {k: v for k, v in flatten(self.settings.model_dump()).items() if k not in {"seed", *per_seed}}
        self.experiment = {key: value for key, value in self.unseeded.items() if key not in ADJUSTABLE}

    def minutes_at(self, frames: np.ndarray) -> np.ndarray:
        return np.interp(frames, *self._clock) / 60

    @property
    def training_score(self) -> float | None:
        """The mean of the actors' last episodes."""
        if not len(self.scores):
            return None
        return float(self.scores[self.episode_frames >= (1 - LAST_SHARE) * self.episode_frames[-1]].mean())


@dataclass
class Group:
    """The seeds of one experiment on one environment."""

    env: str
    label: str
    runs: list[Record] = field(default_factory=list)

    @property
    def scores(self) -> list[float]:
        """One for each seed. Runs that share a seed are no independent trials, so they count as one."""
        by_seed = defaultdict(list)
        for run in self.runs:
            if run.score is not None:
                by_seed[run.settings.seed].append(run.score)
        return list(map(fmean, by_seed.values()))


@dataclass(frozen=True)
class Collection:
    title: str
    groups: list[Group]
    not_started: list[str]

    @property
    def runs(self) -> list[Record]:
        return [run for group in self.groups for run in group.runs]

    def by_env(self) -> dict[str, list[Group]]:
        return {env: [g for g in self.groups if g.env == env] for env in dict.fromkeys(g.env for g in self.groups)}


def saved_evaluation(folder: RunFolder) -> dict[str, Any]:
    """The run's eval.json, if it is whole and scores the run as it now stands. Otherwise it is empty."""
    try:
        saved = json.loads((folder.path / "eval.json").read_bytes())
        return saved if saved["frames"] == folder.last_status()["frames"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def collect(paths: Iterable[Path]) -> Collection:
    """Read runs and studies. A run that is named twice counts once."""
    names, not_started, records = [], [], {}
    for path in paths:
        if not (path / STUDY_FILE).is_file():
            if not RunFolder(path).holds_run():
                raise BadInput(f"{path} is neither a run nor a study. Give a folder that `train` or `study` printed.")
            if path.resolve() not in records:
                records[path.resolve()] = Record(path)
            continue
        try:
            study = json.loads((path / STUDY_FILE).read_bytes())
            names.append(study["name"])
            runs = [(path / run["folder"], run["variant"], run["per_seed"]) for run in study["runs"]]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadInput(f"Cannot read {path / STUDY_FILE}: {error}. `ngu study` writes it anew.") from None
        for folder, *more in runs:
            if RunFolder(folder).holds_run():
                records[folder.resolve()] = Record(folder, *more)
            else:
                not_started.append(folder.name)
    groups = _group(list(records.values()))
    envs = list(dict.fromkeys(group.env for group in groups))
    title = ", ".join(dict.fromkeys(names)) or (", ".join(envs) if len(envs) <= 3 else f"{len(envs)} environments")
    for env in envs:
        _score([run for run in records.values() if run.settings.env == env])
    return Collection(title, groups, not_started)


def differing(tables: list[dict[str, Any]]) -> list[str]:
    """The keys whose values are not the same in all."""
    keys = dict.fromkeys(key for table in tables for key in table)
    return [key for key in keys if any(table.get(key) != tables[0].get(key) for table in tables)]


def _score(runs: list[Record]) -> None:
    """By their evaluations if all have one, and otherwise by their training."""
    evaluated = all(run.evaluated is not None for run in runs)
    for run in runs:
        run.score = run.evaluated if evaluated else run.training_score
        run.basis = f"{'evaluation' if evaluated else 'training'} {run.measure}"


def _group(records: list[Record]) -> list[Group]:
    """An agent, a variant and a size make a label. Where runs that share one differ in settings, it names those."""
    namesakes: dict[tuple[str, str], list[Record]] = defaultdict(list)
    sizes_differ = len({run.settings.size for run in records}) > 1
    for run in records:
        label = run.settings.agent + f" ({run.variant})" * bool(run.variant) + f", {run.settings.size}" * sizes_differ
        namesakes[run.settings.env, label].append(run)
    groups = []
    for (env, label), runs in namesakes.items():
        # A seed that was run twice was compared in something that a resume may change, such as the actors.
        repeats = len({(run.settings.seed, str(run.experiment)) for run in runs}) < len(runs)
        keys, own = differing([run.unseeded if repeats else run.experiment for run in runs]), {}
        for run in runs:
            values = [f"{key}={run.unseeded.get(key, 'unset')}" for key in keys]
            named = values if len(keys) <= MAX_NAMED else [f"as in {run.path}"]
            own.setdefault(tuple(values), Group(env, ", ".join([label, *named]))).runs.append(run)
        groups += own.values()
    return groups
