"""More actors than the memory holds."""

import mmap
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import TINY, sets, tiny
from toys import Recall

from ngu.cluster import scaling
from ngu.cluster.startup import capacity
from ngu.cluster.status import Status
from ngu.envs.make import probe
from ngu.tracking.folder import RunFolder

GB = 10**9


class Heavy(Recall):
    def __init__(self):
        super().__init__()
        self.world = mmap.mmap(-1, 40_000_000)  # an array might take memory that earlier tests have freed
        np.frombuffer(self.world, np.uint8).fill(1)


gymnasium.register("HeavyRecall-v0", Heavy)


@pytest.fixture(autouse=True)
def eight_gigabytes_free(monkeypatch):
    for module in (capacity, scaling):
        monkeypatch.setattr(module, "free_memory", lambda: 8 * GB)


def named(result):
    assert result.status == 2, result
    return int(re.search(r"(\d+) or fewer", result.err)[1])


def test_train_names_a_number_that_fits_and_leaves_no_folder(ngu):
    on_ray = named(ngu("train", "CartPole-v1", "--actors", 1000, "--run-dir", "run"))
    assert 5 < on_ray < 8 * GB / capacity.ACTOR_BYTES
    wide = sets(*TINY, "network.width=1024")  # an LSTM of 8 million weights
    serial = named(ngu("train", "CartPole-v1", "--serial", "--actors", 1000, "--run-dir", "run", *wide))
    assert on_ray < serial < 8 * GB / (4 * 8e6)
    assert not Path("run").exists()
    settings = tiny("network.width=1024", f"actors={serial}", env="CartPole-v1")
    assert capacity.require_room(settings, probe(settings), serial=True, shared=False).actors >= serial


def test_an_actors_environments_count_and_a_cluster_may_grow():
    settings = tiny("actors=1000", env="HeavyRecall-v0")
    room = capacity.require_room(settings, probe(settings), serial=False, shared=True)
    assert room.actor_bytes - capacity.ACTOR_BYTES == pytest.approx(4 * 40e6, rel=0.2)


def test_scale_refuses_on_one_machine_and_warns_on_a_cluster(ngu):
    folder = RunFolder(Path("run"))

    def scale(actors, **status):
        folder.write_status(Status("training", 1, 1, actors=2, cores=64, actor_bytes=GB, **status).as_dict())
        return ngu("scale", "run", actors)

    with folder.locked():
        folder.record(tiny(), [], {})
        assert (named(scale(1000, max_actors=6)), named(scale(11, max_actors=50))) == (6, 9)
        assert folder.requested_actors() is None
        assert (scale(6, max_actors=6).status, folder.requested_actors()) == (0, 6)
        assert "holds 6 of the 1000" in scale(1000, max_actors=6, shared_cluster=True).err
        assert folder.requested_actors() == 1000


def test_shards_of_replay_take_room_on_ray_alone(ngu, monkeypatch):
    def room(shards):
        settings = tiny(f"replay.shards={shards}")
        return capacity.require_room(settings, probe(settings), serial=False, shared=False).actors

    assert room(1) > room(32) > 1
    monkeypatch.setattr(capacity, "free_memory", lambda: 4 * GB)
    refused = ngu("train", "CartPole-v1", "--run-dir", "run", *sets("replay.shards=64"))
    assert (refused.status, Path("run").exists()) == (2, False)
    assert "Lower replay.shards" in refused.err
    settings = tiny("replay.shards=64")
    assert capacity.require_room(settings, probe(settings), serial=True, shared=False).actors > 1
