"""Checkpoints: numbered folders that share append-only replay segments.

A checkpoint exists once its `state.json` does. That file is written last and holds a checksum of every other.
"""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.numpy

from ..agents.exploration.atlas import Atlas
from ..agents.exploration.bandit import Window
from ..agents.messages import LearnerState, Weights
from ..config.errors import BadInput, RunFailure
from ..config.settings import Settings
from ..replay.service import ReplayState, Segment
from .files import write_atomically, write_json
from .packing import dump_routes, load_routes, pack, unpack

SEGMENT_SEQUENCES = 4096


@dataclass
class Progress:
    """The driver's own part of a checkpoint."""

    frames: int = 0
    updates: int = 0
    seconds: float = 0.0
    episodes: int = 0
    bonus_statistics: dict[str, float] = field(default_factory=dict)
    log_sizes: dict[str, int] = field(default_factory=dict)
    first_reward_frames: int | None = None  # when an actor first met a positive reward
    bandit_window: Window = field(default_factory=list)
    unearned_updates: int = 0  # made on steps that replay has lost, so that the rate limiter does not count them
    env_errors: int = 0

    @property
    def earned_updates(self) -> int:
        return self.updates - self.unearned_updates


class Damaged(Exception):
    pass


class Checkpoint:
    """One saved checkpoint, read on demand."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._state = json.loads((folder / "state.json").read_bytes())
            self.progress = Progress(**self._state["progress"])
            self.checksums: dict[str, int] = self._state["checksums"]  # by path within the run folder
            if "first_reward_frames" not in self._state["progress"]:
                self.progress.first_reward_frames = _first_rewarded_episode(folder.parents[1], self.progress)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Damaged(f"state.json cannot be read ({error})") from None

    def verify(self, *, whole: bool) -> None:
        """Check every file, or only the weights."""
        for name in self.checksums if whole else [self._own("weights")]:
            self._read(name)

    def weights(self) -> Weights:
        return Weights(self.progress.updates, self._read(self._own("weights")))

    def learner(self) -> LearnerState:
        return LearnerState(self.weights(), self._read(self._own("training")))

    def replay(self) -> ReplayState:
        priorities = safetensors.numpy.load(self._read(self._own("priorities")))["priorities"]
        routes = load_routes(self._read(self._own("routes"))) if self._own("routes") in self.checksums else []
        return ReplayState(self._state["replay_start"], priorities, self._state["replay_random"], routes)

    def atlas(self) -> Atlas:
        name = self._own("atlas")
        return Atlas(**safetensors.numpy.load(self._read(name))) if name in self.checksums else Atlas()

    def reopen_accounts(self, settings: Settings) -> None:
        """Count the updates so far as those that `settings` would have allowed, so that none is owed or overdrawn."""
        earning = self.replay().end * settings.replay.period - settings.replay.warmup
        earned = int(earning * settings.replay.ratio // settings.batch_steps) + 1 if earning > 0 else 0
        self.progress.unearned_updates = self.progress.updates - earned
        write_json(self.folder / "state.json", self._state | {"progress": asdict(self.progress)})

    def replay_extent(self) -> tuple[range, int]:
        """The ids of replay's sequences and their bytes, without reading them."""
        start = end = self._state["replay_start"]
        size = 0
        for name in sorted(filter(_is_segment, self.checksums)):
            ids = _segment_range(name)
            with suppress(OSError, safetensors.SafetensorError):  # weights load without replay
                with safetensors.safe_open(self.folder.parents[1] / name, "numpy") as file:
                    offsets = file.get_tensor("offsets")
                end, size = ids.stop, size + int(offsets[-1] - offsets[max(start - ids.start, 0)])
        return range(start, end), size

    def segments(self) -> Iterator[Segment]:
        for name in sorted(filter(_is_segment, self.checksums)):
            arrays = safetensors.numpy.load(self._read(name))
            yield Segment(_segment_range(name).start, unpack(arrays))

    def _own(self, part: str) -> str:
        return f"checkpoints/{self.folder.name}/{part}.safetensors"

    def _read(self, name: str) -> bytes:
        path = self.folder.parents[1] / name
        data = path.read_bytes() if path.is_file() else b""
        if zlib.crc32(data) != self.checksums.get(name):
            raise Damaged(f"{name} is missing or does not match its checksum")
        return data


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self._run, self._root = run, run / "checkpoints"
        self._previous: Checkpoint | None = None

    @property
    def saved_sequences(self) -> int:
        """The id that the saved replay ends at."""
        names = filter(_is_segment, self._previous.checksums if self._previous else ())
        return max((_segment_range(name).stop for name in names), default=0)

    @property
    def previous(self) -> Checkpoint | None:
        """The one that the running state descends from."""
        return self._previous

    def latest(self, warn: Callable[[str], None], *, whole: bool = True) -> Checkpoint | None:
        """The newest sound checkpoint, which later saves build on; None if none was ever written."""
        folders = [folder for folder in self._folders() if (folder / "state.json").exists()]
        for folder in reversed(folders):
            try:
                checkpoint = Checkpoint(folder)
                checkpoint.verify(whole=whole)
            except Damaged as error:
                warn(f"Passing over the damaged checkpoint {folder}: {error}.")
            else:
                self._previous = checkpoint
                return checkpoint
        if folders:
            raise BadInput(f"Every checkpoint in {self._root} is damaged. Restore a copy, or give another --run-dir.")
        return None

    def reopen_accounts(self, settings: Settings) -> None:
        """For a new replay ratio, warm-up or batch size, in each checkpoint that the run might go back to."""
        for folder in self._folders():
            with suppress(Damaged):
                current = self._previous if self._previous and self._previous.folder == folder else Checkpoint(folder)
                current.reopen_accounts(settings)

    def save(
        self, progress: Progress, learner: LearnerState, replay: ReplayState, new: Segment, atlas: Atlas | None = None
    ) -> None:
        """`new` holds the sequences from `saved_sequences` on."""
        number = max((int(folder.name) for folder in self._folders()), default=0) + 1
        folder = self._root / f"{number:06d}"
        inherited = self._previous.checksums if self._previous else {}
        checksums = {k: v for k, v in inherited.items() if _is_segment(k) and _segment_range(k).stop > replay.start}

        def write(name: str, data: bytes) -> None:
            (self._run / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._run / name, data)
            checksums[name] = zlib.crc32(data)

        priorities = safetensors.numpy.save({"priorities": replay.priorities})
        own = {"weights": learner.weights.blob, "training": learner.training, "priorities": priorities}
        own |= {"routes": dump_routes(replay.routes)} if replay.routes else {}
        own |= {"atlas": safetensors.numpy.save(vars(atlas))} if atlas and len(atlas.moves) else {}
        try:
            for part, data in own.items():
                write(f"checkpoints/{folder.name}/{part}.safetensors", data)
            for start in range(new.start, new.end, SEGMENT_SEQUENCES):
                blobs = new.blobs[start - new.start :][:SEGMENT_SEQUENCES]
                arrays = pack(blobs)
                write(f"replay/{start:012d}-{start + len(blobs):012d}.safetensors", safetensors.numpy.save(arrays))
            state = {
                "progress": asdict(progress) | {"updates": learner.weights.version},
                "replay_start": replay.start,
                "replay_random": replay.random,
                "checksums": checksums,
            }
            write_json(folder / "state.json", state)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise RunFailure(f"Cannot save in {self._run}: {error.strerror}. Earlier checkpoints are whole.") from error
        kept = [checkpoint for checkpoint in (self._previous, Checkpoint(folder)) if checkpoint]
        self._previous = kept[-1]
        self._prune(kept)

    def _prune(self, kept: list[Checkpoint]) -> None:
        for folder in set(self._folders()) - {checkpoint.folder for checkpoint in kept}:
            shutil.rmtree(folder)
        needed = {self._run / name for checkpoint in kept for name in checkpoint.checksums}
        for path in set(self._run.glob("replay/*.safetensors*")) - needed:
            path.unlink()

    def _folders(self) -> list[Path]:
        return sorted(path for path in self._root.glob("*") if path.name.isdigit())


def _first_rewarded_episode(run: Path, progress: Progress) -> int | None:
    """For a checkpoint that kept no count: the frame at which an actor first ended an episode above 0."""
    with suppress(OSError, ValueError), (run / "episodes.jsonl").open("rb") as log:  # weights load without the log
        for episode in map(json.loads, log):
            if episode["source"] == "actor" and episode["score"] > 0 and episode["frames"] <= progress.frames:
                return episode["frames"]
    return None


def _is_segment(name: str) -> bool:
    return name.startswith("replay/")


def _segment_range(name: str) -> range:
    return range(*map(int, Path(name).stem.split("-")))
