"""The weights that outlast the checkpoints: the best, and those of fixed frame counts.

Each is a folder in `kept/` that reads like a checkpoint with weights alone, and exists once its `state.json` does.
"""

import shutil
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean

from pydantic import TypeAdapter, ValidationError

from ..agents.messages import Weights
from ..config.errors import BadInput
from ..config.settings import Count
from .checkpoints import Checkpoint, Checkpoints, Damaged, Progress
from .files import write_atomically, write_json


@dataclass(frozen=True)
class Evaluation:
    """A row of evaluations.jsonl. The counters are those of the moment at which the weights were taken."""

    frames: int
    seconds: float
    updates: int
    mean: float
    scores: list[float]
    lengths: list[int]
    info: dict[str, float]
    mixture: int
    cut: int  # episodes that a time limit or `evaluator.patience` ended
    best: bool = False
    abandoned: list[int] = field(default_factory=list)  # the places in `scores` of those that the patience ended

    @property
    def merit(self) -> tuple[float, float]:
        """Coverage settles a tie, as in a maze that has no reward."""
        return self.mean, self.info.get("coverage", 0.0)

    def matches(self, other: "Evaluation") -> bool:
        """Whether it is at least as good."""
        return self._merit_beside(other) >= other._merit_beside(self)

    @property
    def _played_out(self) -> list[float]:
        return [score for place, score in enumerate(self.scores) if place not in self.abandoned]

    def _merit_beside(self, other: "Evaluation") -> tuple[float, int, float]:
        """Where playing on loses points, standing still must not win.

        An abandoned episode then counts as no better than the worst that either played out, and loses a tie.
        """
        mean, coverage = self.merit
        if not self.abandoned or fmean(other._played_out or [0]) >= 0:
            return mean, 0, coverage
        worst = min(self._played_out + other._played_out)
        scores = [*self._played_out, *(min(self.scores[place], worst) for place in self.abandoned)]
        return fmean(scores), -len(self.abandoned), coverage


class KeptWeights(Checkpoint):
    @property
    def evaluation(self) -> Evaluation:
        """That made them the best."""
        return Evaluation(**self._state["evaluation"])

    def _own(self, part: str) -> str:
        return f"kept/{self.folder.name}/{part}.safetensors"


class Kept:
    def __init__(self, run: Path) -> None:
        self._root = run / "kept"

    def best(self, warn: Callable[[str], None]) -> KeptWeights | None:
        found = (self._open(f"best-{number}", warn) for number in reversed(self._numbers("best-")))
        return next(filter(None, found), None)

    def at(self, frames: int, warn: Callable[[str], None]) -> KeptWeights | None:
        return self._open(f"frames-{frames}", warn)

    def marks(self) -> list[int]:
        """The frame counts whose weights are kept."""
        return self._numbers("frames-")

    def keep_best(self, progress: Progress, weights: Weights, evaluation: Evaluation) -> None:
        older = self._numbers("best-")
        self._write(f"best-{max(older, default=0) + 1}", progress, weights, {"evaluation": asdict(evaluation)})
        for number in older:
            shutil.rmtree(self._root / f"best-{number}")

    def keep_mark(self, progress: Progress, weights: Weights, period: int, limit: int) -> None:
        """Past `limit`, every second mark goes, and then every second of the rest, so that they span the run."""
        newest = progress.frames // period * period
        self._write(f"frames-{newest}", progress, weights, {})
        others = sorted(set(self.marks()) - {newest}, key=lambda mark: (mark // period & -(mark // period), mark))
        for mark in others[: max(len(others) + 1 - limit, 0)]:
            shutil.rmtree(self._root / f"frames-{mark}")

    def _numbers(self, prefix: str) -> list[int]:
        names = (path.name.removeprefix(prefix) for path in self._root.glob(f"{prefix}*"))
        return sorted(int(name) for name in names if name.isdecimal())

    def _open(self, name: str, warn: Callable[[str], None]) -> KeptWeights | None:
        if not (self._root / name / "state.json").exists():
            return None
        try:
            kept = KeptWeights(self._root / name)
            kept.verify(whole=True)
        except Damaged as error:
            warn(f"Passing over the damaged weights {self._root / name}: {error}.")
            return None
        return kept

    def _write(self, name: str, progress: Progress, weights: Weights, more: dict) -> None:
        folder = self._root / name
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "weights.safetensors", weights.blob)
        state = {
            "progress": asdict(replace(progress, updates=weights.version, log_sizes={})),
            "checksums": {f"kept/{name}/weights.safetensors": zlib.crc32(weights.blob)},
        }
        write_json(folder / "state.json", state | more)


def pick_weights(
    run: Path, which: int | str, tell: Callable[[str], None], option: str = "--checkpoint"
) -> tuple[Checkpoint, str]:
    """`which` is best, last or a count of frames. Also returns the one of those that was found."""
    word, kept = str(which).strip().lower(), Kept(run)
    if word == "best" and (best := kept.best(tell)):
        return best, word
    frames = None if word in ("best", "last") else _frames(word, option)
    if frames is not None and (mark := kept.at(frames, tell)):
        return mark, str(frames)
    last = Checkpoints(run).latest(tell, whole=False)
    if last is None:
        raise BadInput(f"{run} has no checkpoint yet. Wait for one, or stop the training with Ctrl-C, which saves.")
    if frames is None:
        if word == "best":
            tell(f"{run} has no best weights, as it has no evaluation yet. Falling back to the last checkpoint.")
        return last, "last"
    for saved in filter(None, [last, kept.best(tell), *(kept.at(mark, tell) for mark in kept.marks())]):
        if saved.progress.frames == frames:  # the exact count, which is a little past a mark
            return saved, str(frames)
    choices = ", ".join(["best", f"last ({last.progress.frames})", *map(str, kept.marks())])
    hint = "" if kept.marks() else " To keep weights at fixed frames, train with --set tracking.keep_frames=N."
    raise BadInput(f"{run} keeps no weights from frame {frames:,}. The choices for {option} are {choices}.{hint}")


def _frames(word: str, option: str) -> int:
    try:
        return TypeAdapter(Count).validate_python(word.replace(",", ""))
    except ValidationError:
        raise BadInput(f"{option} cannot be {word}: it should be best, last, or frames such as 500k.") from None
