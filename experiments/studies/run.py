"""Runs a study: each run is a process of its own, and several may go side by side."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from ...cluster import training
from ...cluster.machine import check_device, check_memory, check_weights
from ...cluster.ray.placement import ACTORS_BEFORE
from ...cluster.supervision.interruption import Interruption
from ...config.errors import BadInput, RunFailure
from ...config.text import nest
from ...tracking.checkpoints import Checkpoints
from ...tracking.folder import RunFolder, folder_name
from ..reports.records import saved_evaluation
from .plan import PlannedRun, StudyFile, plan, read_study
from .schedule import Room, find_room
from .shards import WHOLE, Shard, working_on

NGU = [sys.executable, "-P", "-m", "ngu.cli"]  # -P, or a user's own statistics.py would hide Python's
POLL_SECONDS = 0.2


@dataclass
class Tally:
    """The study's progress."""

    runs: int
    finished: int
    done: float = 0.0  # in runs, with parts of the live ones
    live: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    signal: int | None = None

    def raise_failures(self) -> None:
        if self.failures:
            raise RunFailure(f"These runs failed: {', '.join(self.failures)}. The same command tries them again.")


class Task:
    """One run's processes, one after the other."""

    def __init__(self, run: PlannedRun, steps: Iterator[subprocess.Popen], place: int = 0) -> None:
        """No two live tasks have the same `place`."""
        self.run, self._steps, self.place = run, steps, place
        self._process = next(steps, None)

    def poll(self) -> int | None:
        """None while it works; then 0, or the exit status of the step that failed."""
        while self._process and self._process.poll() == 0:
            self._process = next(self._steps, None)
        return self._process.returncode if self._process else 0

    def stop(self) -> None:
        """Ask it to save and end."""
        if self._process:
            self._process.terminate()

    def wait(self) -> None:
        if self._process:
            self._process.wait()


class Study:
    def __init__(self, file: StudyFile, runs: list[PlannedRun], folder: Path, shard: Shard = WHOLE) -> None:
        self.file, self.planned, self.folder, self.shard = file, runs, folder, shard
        self.runs = runs[shard.number - 1 :: shard.total]  # those that this call looks after

    def check(self, *, local: bool) -> None:
        """Refuse whatever `ngu train` would. Runs that differ only in their seed are tried once."""
        if self.folder.is_file() or RunFolder(self.folder).holds_run():
            raise BadInput(f"{self.folder} is a file or a run, and no folder for a study. Give another --dir.")
        tried = set()
        for run in self.runs:
            try:
                settings = training.settle(self._folder(run), run.settings, list(run.chosen))
                if run.describe() not in tried or run.per_seed:
                    tried.add(run.describe())
                    check_memory(settings, probed := training.try_out(settings))
                    check_weights(settings, probed, redis=False)
                if local:
                    check_device(settings)
            except BadInput as error:
                raise BadInput(f"For {run.describe()}: {error}") from None

    def left(self) -> list[PlannedRun]:
        return [run for run in self.runs if not self.is_finished(run)]

    def room(self, jobs: int | None, address: str | None, *, serial: bool) -> Room:
        """Runs that get equal time get equal cores, however few are left."""
        return find_room(self.runs if self.file.minutes else self.left(), jobs, address, serial=serial)

    def share_done(self, run: PlannedRun) -> float:
        """Of its training, by frames or by minutes."""
        status = self._folder(run).last_status()
        by_time = status.get("seconds", 0) / 60 / self.file.minutes if self.file.minutes else 0
        return min(max(status.get("frames", 0) / self.file.frames, by_time), 1)

    def is_trained(self, run: PlannedRun) -> bool:
        return self._folder(run).last_status().get("state") == "finished" and self.share_done(run) == 1

    def is_finished(self, run: PlannedRun) -> bool:
        return self.is_trained(run) and len(saved_evaluation(self._folder(run)).get("scores", ())) >= self.file.episodes

    def carry_out(self, room: Room, tell: Callable[[str], None], show: Callable[[Tally], None]) -> Tally:
        """Work until every run has finished or failed, or until a signal, after which the live runs save."""
        with working_on(self.folder, self.shard, self._listing()), closing(Interruption()) as interruption:
            (self.folder / "logs").mkdir(exist_ok=True)
            waiting = deque(self.left())
            tally = Tally(len(self.runs), len(self.runs) - len(waiting))
            live: list[Task] = []
            try:
                while (live or waiting) and not interruption.signal:
                    live = [task for task in live if not self._has_ended(task, tally, tell)]
                    while waiting and len(live) < room.jobs:
                        place = min({*range(room.jobs)} - {task.place for task in live})
                        live.append(Task(run := waiting.popleft(), self._steps(run, room, place), place))
                    tally.live = [task.run.folder for task in live]
                    tally.done = tally.finished + len(tally.failures) + sum(self.share_done(task.run) for task in live)
                    show(tally)
                    time.sleep(POLL_SECONDS)
            finally:
                for task in live:
                    task.stop()
                for task in live:
                    task.wait()
            tally.signal = interruption.signal
            return tally

    def _has_ended(self, task: Task, tally: Tally, tell: Callable[[str], None]) -> bool:
        status, name, log = task.poll(), task.run.folder, self._log(task.run)
        if status:
            _, found, cause = ("\n" + log.read_text("utf-8", "replace")).rpartition("\nError: ")
            tally.failures[name] = cause.strip().partition("\n")[0] if found else f"It ended with status {status}."
            tell(f"Failed: {name}: {tally.failures[name]} Its log is {log}")
        elif status == 0:
            tally.finished += 1
            tell(f"Finished: {name}")
        return status is not None

    def _steps(self, run: PlannedRun, room: Room, place: int = 0) -> Iterator[subprocess.Popen]:
        """Training and then scoring. Each is asked for once the one before has succeeded."""
        folder, config = self._folder(run), self._log(run).with_suffix(".toml")
        path = str(folder.path.absolute())
        with self._log(run).open("wb") as log:
            if not self.is_trained(run):
                config.write_text(tomli_w.dumps(nest(run.chosen)), "utf-8")
                options = [*room.options, "--config", str(config.absolute()), "--run-dir", path]
                if self.file.minutes:
                    saved = Checkpoints(folder.path).latest(lambda _: None, whole=False)
                    left = self.file.minutes - (saved.progress.seconds / 60 if saved else 0)
                    options += ["--minutes", str(max(left, 0) + 0.01)]
                apart = os.environ | {ACTORS_BEFORE: str(place * room.actors)}  # or all would pick the same nodes
                yield subprocess.Popen([*NGU, "train", *options, run.settings.env], stdout=log, stderr=log, env=apart)
            if self.file.episodes:
                with (partial := folder.path / ".eval.json.partial").open("wb") as scores:
                    words = ["eval", path, "--json", "--episodes", str(self.file.episodes)]
                    yield subprocess.Popen([*NGU, *words], stdout=scores, stderr=log)
                partial.replace(folder.path / "eval.json")

    def _folder(self, run: PlannedRun) -> RunFolder:
        return RunFolder(self.folder / run.folder)

    def _log(self, run: PlannedRun) -> Path:
        return self.folder / "logs" / f"{run.folder}.log"

    def _listing(self) -> dict[str, Any]:
        runs = [
            {"folder": run.folder, "variant": run.variant, "per_seed": run.per_seed, "swept": list(run.swept)}
            for run in self.planned
        ]
        return {"name": self.file.name, "runs": runs}


def open_study(path: Path, folder: Path | None, shard: str | None, tell: Callable[[str], None]) -> Study:
    """The study in a file, or its share `K/N`."""
    share, file = WHOLE if shard is None else Shard.parse(shard), read_study(path)
    return Study(file, plan(file, tell), folder or Path("runs", folder_name(file.name[:60])), share)
