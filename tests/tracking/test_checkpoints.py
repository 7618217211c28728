import errno

import numpy as np
import pytest
from helpers import route, tiny

from ngu.agents.messages import LearnerState, Weights
from ngu.config.errors import BadInput, RunFailure
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay
from ngu.tracking import checkpoints as module
from ngu.tracking.checkpoints import Checkpoints, Progress

SETTINGS = tiny("replay.capacity=60", "replay.ratio=1000")  # 10 sequences


class Run:
    def __init__(self, path):
        self.path, self.checkpoints, self.replay = path, Checkpoints(path), Replay(SETTINGS, 0)
        self.random, self.warnings = np.random.default_rng(0), []

    def save(self, frames, sequences=4):
        blobs = [self.random.bytes(int(self.random.integers(1, 50))) for _ in range(sequences)]
        self.replay.insert(Parcel(blobs, self.random.random(sequences)))
        learner = LearnerState(Weights(frames // 10, b"weights %d" % frames), b"training")
        self.checkpoints.save(Progress(frames), learner, *self.replay.snapshot(self.checkpoints.saved_sequences))

    def reopen(self):
        return Checkpoints(self.path).latest(self.warnings.append)


@pytest.mark.parametrize("sizes", [[9], [4, 0, 4, 4], [3, 25, 2], [7] * 6])
def test_replay_comes_back_whole_and_samples_alike(tmp_path, monkeypatch, sizes):
    monkeypatch.setattr(module, "SEGMENT_SEQUENCES", 3)
    run = Run(tmp_path)
    for number, size in enumerate(sizes):
        run.save(number, size)
    saved, restored = run.reopen(), Replay(SETTINGS, 5)
    for segment in saved.segments():
        restored.load(segment)
    restored.restore(saved.replay(), updates=0)
    assert restored.stats() == run.replay.stats()
    for _ in range(10):
        ours, theirs = restored.sample(), run.replay.sample()
        assert (ours.ids.tolist(), ours.blobs) == (theirs.ids.tolist(), theirs.blobs)


def test_routes_come_back_whole_and_in_order(tmp_path):
    run = Run(tmp_path)
    routes = [route(b"long", 10.5, 40, 3), route(b"a", 10, 7), route(b"b", 10, 7, 2)]
    run.replay.insert(Parcel([b"x"], np.ones(1), routes))
    run.save(1)
    restored = Replay(SETTINGS, 5)
    restored.restore(run.reopen().replay(), updates=0)
    np.testing.assert_equal([*map(vars, restored.snapshot(0)[0].routes)], [*map(vars, routes)])


def test_a_save_adds_only_new_sequences_and_prunes_the_old(tmp_path):
    run = Run(tmp_path)
    for frames in range(100, 700, 100):
        run.save(frames)
    assert sorted(path.name for path in tmp_path.glob("checkpoints/*")) == ["000005", "000006"]
    ranges = [tuple(map(int, path.stem.split("-"))) for path in sorted(tmp_path.glob("replay/*"))]
    assert ranges == [(8, 12), (12, 16), (16, 20), (20, 24)]
    assert run.reopen().learner() == LearnerState(Weights(60, b"weights 600"), b"training")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
@pytest.mark.parametrize("writes", range(5))
def test_a_save_that_stops_part_way_spoils_nothing(tmp_path, monkeypatch, writes, error):
    run = Run(tmp_path)
    run.save(100)
    allowed = [None] * writes

    def fsync(_descriptor):
        if not allowed:
            raise error
        allowed.pop()

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        with pytest.raises(RunFailure if isinstance(error, OSError) else KeyboardInterrupt):
            run.save(200)
    assert (run.reopen().progress.frames, run.warnings) == (100, [])
    run.save(300)
    assert run.reopen().progress.frames == 300


@pytest.mark.parametrize("pattern", ["checkpoints/000002/state.json", "checkpoints/000002/weights*", "replay/*8.*"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, pattern):
    run = Run(tmp_path)
    run.save(100)
    run.save(200)
    [path] = tmp_path.glob(pattern)
    path.write_bytes(path.read_bytes()[:-4])
    assert run.reopen().progress.frames == 100
    assert "000002" in run.warnings[0]
    (tmp_path / "checkpoints/000001/training.safetensors").unlink()
    with pytest.raises(BadInput, match="damaged"):
        run.reopen()
