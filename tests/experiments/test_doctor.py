import contextlib
import json
from importlib import metadata

import pytest
import standin
import torch

from ngu.cluster import limits, machine
from ngu.experiments import doctor


def test_a_sound_install_and_environment(ngu):
    result = ngu("doctor", "DiscoMaze", "--env-arg", "size=7", "--json")
    found = json.loads(result.out)
    assert result.status == 0
    assert {"install", "ROMs", "cores", "memory", "bf16", "GPU", "size", "actors"} <= found.keys()
    assert found["environment"]["detail"] == "DiscoMaze-v0 has 4 actions, and shows a picture of (7, 7, 3)"


def test_an_environment_that_cannot_be_used_is_bad_input(ngu):
    result = ngu("doctor", "Pendulum-v1")
    assert result.status == 2
    assert "Choose a discrete version" in result.out


def test_each_fault_has_its_fix_and_hides_no_other(ngu, monkeypatch, tmp_path):
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "0.9" if name == "gymnasium" else version(name))
    monkeypatch.setenv("ALE_ROMS_DIR", str(tmp_path))
    monkeypatch.setattr(limits, "cores", lambda: 1)
    result = ngu("doctor", "--json")
    found = json.loads(result.out)
    assert result.status == 1
    assert "gymnasium is 0.9" in found["install"]["detail"]
    assert "pip install" in found["install"]["fix"]
    assert "ALE_ROMS_DIR" in found["ROMs"]["fix"]
    assert "--serial" in found["cores"]["fix"]


@pytest.mark.parametrize(
    ("plugged", "cores", "memory", "size", "actors"),
    [
        (True, 16, 64e9, "large", 16),
        (True, 4, 64e9, "small", 4),
        (False, 16, 64e9, "small", 9),
        (False, 16, 2e9, "small", 1),
    ],
)
def test_it_recommends_a_size_and_actors(monkeypatch, plugged, cores, memory, size, actors):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for module in (limits, machine):
        monkeypatch.setattr(module, "cores", lambda: cores)
    monkeypatch.setattr(limits, "free_memory", lambda: int(memory))
    with standin.plugged_in() if plugged else contextlib.nullcontext():
        assert doctor._size().detail.startswith(f"--size {size} ")
        assert doctor._actors().detail.startswith(f"--actors {actors} ")
