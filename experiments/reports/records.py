"""What a report reads from run folders, and which runs are seeds of one experiment."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ...config.changes import Change
from ...config.errors import BadInput, suggest
from ...config.resolve import ADJUSTABLE
from ...config.text import flatten
from ...envs.atari import REPEAT
from ...tracking.folder import RunFolder
from ...tracking.health import warnings_of
from ...tracking.logs import read_log

STUDY_FILE = "study.json"
LAST_SHARE = 0.1  # of a run's frames, whose episodes make its training score
MEASURES = {"DiscoMaze-v0": "coverage"}  # the info that stands in for the score, where there is no reward
MAX_NAMED = 3  # settings in a label


class Record:
    """One run, as far as it has got."""

    def __init__(
        self, path: Path, variant: str = "", per_seed: Iterable[str] = (), swept: Iterable[str] = (), measure: str = ""
    ) -> None:
        """`measure` names a number in the episodes' info that stands in for the score. An Atari game keeps its own."""
        folder = RunFolder(path)
        self.path, self.variant, self.settings = path, variant, folder.outline()
        self.protocol: dict[str, Any] = folder.manifest()["protocol"]
        self.protocol_name = self.settings.protocol
        self.state: str = folder.status()["state"] if folder.last_status() else "starting"
        self.measure = ("" if self.protocol_name else measure) or MEASURES.get(self.settings.env, "score")
        self._saved = saved_evaluation(folder)
        self.offered: set[str] = set()  # the names in its episodes' info
        self.evaluated_elsewhere = _under_another_protocol(_read_evaluation(folder))
        means = self._saved.get("info", {}) | {"score": self._saved.get("mean")}
        self.evaluated: float | None = means.get(self.measure)
        self.score: float | None = None  # of the kind that all the runs on its environment have
        self.basis = ""  # that kind, in words
        self.episodes = self.cut = 0  # behind that score, and those of them that a limit ended
        self.metrics = list(read_log(path, "metrics"))
        scored = (row for row in read_log(path, "episodes") if row["source"] != "expedition")
        episodes = np.fromiter(map(self._numbers, scored), (float, 5))
        episodes = episodes[~np.isnan(episodes[:, 2])]
        by_actors = episodes[:, 0] == 1
        self.episode_frames, self.scores, self.mixtures, self._cuts = episodes[by_actors, 1:].T
        logged = list(read_log(path, "evaluations"))
        measured = ((row["frames"], row["info"] | {"score": row["mean"]}) for row in logged)
        periodic = [[frames, means[self.measure]] for frames, means in measured if self.measure in means]
        self.changes, self.warnings = folder.changes(), warnings_of(path)
        self.evaluations_cut = any(row.get("cut") for row in [*logged, self._saved]) or episodes[~by_actors, 4].any()
        final = [] if self.evaluated is None else [[self._saved["frames"], self.evaluated]]
        points = [*(periodic or episodes[~by_actors, 1:3]), *final]
        self.evaluations = np.array(points).reshape(-1, 2).T  # [2, n]: frames and scores
        clock = [*self.metrics, *filter(None, [folder.last_status()])]
        self._clock = np.array(sorted([(0, 0), *((row["frames"], row["seconds"]) for row in clock)]), float).T
        self.frames, self.seconds = int(self._clock[0, -1]), float(self._clock[1, -1])
        self.unseeded = {k: v for k, v in flatten(self.settings.model_dump()).items() if k not in {"seed", *per_seed}}
        self.experiment = {key: value for key, value in self.unseeded.items() if key not in ADJUSTABLE}
        parent = folder.manifest().get("parent")
        self.history = (  # what sets it apart from a run that had these settings all along
            *([f"from a run on {parent['env']}"] if parent else []),
            *(_roughly(change) for change in self.changes if change.frames and change.key not in ADJUSTABLE),
        )
        self.swept = {key: self.unseeded.get(key, "by seed") for key in swept}

    def minutes_at(self, frames: np.ndarray) -> np.ndarray:
        return np.interp(frames, *self._clock) / 60

    @property
    def training_score(self) -> float | None:
        """The mean of the actors' last episodes."""
        return float(self.scores[self._last].mean()) if len(self.scores) else None

    def score_by(self, *, evaluation: bool) -> None:
        self.score = self.evaluated if evaluation else self.training_score
        self.basis = f"{'evaluation' if evaluation else 'training'} {self.measure}"
        if evaluation:
            self.episodes = len(self._saved.get("scores", ()))
            self.cut = self._saved.get("cut", sum(map(self._at_cap, self._saved.get("lengths", ()))))
        else:
            self.episodes, self.cut = int(self._last.sum()), int(self._cuts[self._last].sum())

    @property
    def _last(self) -> np.ndarray:
        """Which of the actors' episodes ended in the last tenth."""
        return self.episode_frames >= (1 - LAST_SHARE) * self.episode_frames.max(initial=0)

    def _numbers(self, row: dict[str, Any]) -> tuple[float, ...]:
        cut = row["cut"] if "cut" in row else self._at_cap(row.get("length", 0))
        numbers = row.get("info", {}) | {"score": row["score"]}
        self.offered.update(numbers)
        return row["source"] == "actor", row["frames"], numbers.get(self.measure, np.nan), row["mixture"], cut

    def _at_cap(self, length: int) -> bool:
        """Older runs do not say which episodes were cut. On Atari their length does."""
        return bool(self.protocol_name) and length * REPEAT >= self.settings.env_args["max_num_frames_per_episode"]


@dataclass
class Group:
    """The seeds of one experiment on one environment."""

    env: str
    label: str
    runs: list[Record] = field(default_factory=list)
    protocol: str = ""  # empty outside Atari
    unswept: str = ""  # the label, without the values of a study's grid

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

    @property
    def protocols(self) -> list[str]:
        return list(dict.fromkeys(group.protocol for group in self.groups if group.protocol))

    def by_task(self) -> dict[str, list[Group]]:
        """The groups that may be compared: those on one environment under one protocol."""
        tasks, several = defaultdict(list), len(self.protocols) > 1
        for group in self.groups:
            tasks[f"{group.env} ({group.protocol})" if several and group.protocol else group.env].append(group)
        return dict(tasks)


def saved_evaluation(folder: RunFolder) -> dict[str, Any]:
    """The run's eval.json, if it is whole and scores the run as it stands, under its own protocol; or else empty."""
    saved = _read_evaluation(folder)
    current = saved.get("frames", -1) == folder.last_status().get("frames")
    return saved if current and not _under_another_protocol(saved) else {}


def _read_evaluation(folder: RunFolder) -> dict[str, Any]:
    try:
        return dict(json.loads((folder.path / "eval.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _under_another_protocol(saved: dict[str, Any]) -> bool:
    return saved.get("protocol") != saved.get("trained_protocol")


def collect(paths: Iterable[Path], measure: str = "") -> Collection:
    """Read runs and studies. A run that is named twice counts once."""
    names, not_started, records = [], [], {}
    for path in paths:
        if not (path / STUDY_FILE).is_file():
            if not RunFolder(path).holds_run():
                raise BadInput(f"{path} is neither a run nor a study. Give a folder that `train` or `study` printed.")
            if path.resolve() not in records:
                records[path.resolve()] = Record(path, measure=measure)
            continue
        try:
            study = json.loads((path / STUDY_FILE).read_bytes())
            names.append(study["name"])
            runs = [
                (path / run["folder"], run["variant"], run["per_seed"], run.get("swept", ())) for run in study["runs"]
            ]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadInput(f"Cannot read {path / STUDY_FILE}: {error}. `ngu study` writes it anew.") from None
        for folder, *more in runs:
            if RunFolder(folder).holds_run():
                records[folder.resolve()] = Record(folder, *more, measure=measure)
            else:
                not_started.append(folder.name)
    offered = {"score"}.union(*(run.offered for run in records.values() if not run.protocol_name))
    if measure and measure not in offered:
        raise BadInput(
            f"No episode outside Atari has {measure} in its last info.{suggest(measure, offered)} "
            f"--measure can be {', '.join(sorted(offered))}."
        )
    groups = _group(list(records.values()))
    envs = list(dict.fromkeys(group.env for group in groups))
    title = ", ".join(dict.fromkeys(names)) or (", ".join(envs) if len(envs) <= 3 else f"{len(envs)} environments")
    collection = Collection(title, groups, not_started)
    for own in collection.by_task().values():
        _score([run for group in own for run in group.runs])
    return collection


def differing(tables: list[dict[str, Any]]) -> list[str]:
    """The keys whose values are not the same in all."""
    keys = dict.fromkeys(key for table in tables for key in table)
    return [key for key in keys if any(table.get(key) != tables[0].get(key) for table in tables)]


def _roughly(change: Change) -> str:
    """To two digits of its frame, as seeds that were changed together stop a few frames apart."""
    unit = 10 ** max(len(str(change.frames)) - 2, 0)
    return f"{change.key} from {change.old} to {change.new} near frame {change.frames // unit * unit:,}"


def _score(runs: list[Record]) -> None:
    """By their evaluations if all have one, and otherwise by their training."""
    evaluated = all(run.evaluated is not None for run in runs)
    for run in runs:
        run.score_by(evaluation=evaluated)


def _group(records: list[Record]) -> list[Group]:
    """An agent, a variant, a size and swept values make a label. It also names other differences, and any changes."""
    namesakes: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    sizes_differ = len({run.settings.size for run in records}) > 1
    for run in records:
        label = run.settings.agent + f" ({run.variant})" * bool(run.variant) + f", {run.settings.size}" * sizes_differ
        swept = [f"{key}={value}" for key, value in sorted(run.swept.items())]
        namesakes[run.settings.env, run.protocol_name, label, *swept].append(run)
    groups = []
    for (env, protocol, label, *swept), runs in namesakes.items():
        # A seed that was run twice was compared in something that a resume may change, such as the actors.
        repeats = len({(run.settings.seed, str(run.experiment), run.history) for run in runs}) < len(runs)
        keys, own = differing([run.unseeded if repeats else run.experiment for run in runs]), {}
        for run in runs:
            values = [f"{key}={run.unseeded.get(key, 'unset')}" for key in keys]
            named = values if len(keys) <= MAX_NAMED else [f"as in {run.path}"]
            named = [*named, *(run.history if len(run.history) <= MAX_NAMED else [f"changed as in {run.path}"])]
            group = Group(env, ", ".join([label, *swept, *named]), [], protocol, ", ".join([label, *named]))
            own.setdefault((*values, *run.history), group).runs.append(run)
        groups += own.values()
    return groups
