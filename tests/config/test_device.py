"""Which device a run takes, and what it says of a GPU that it cannot use. The machines here are made of files."""

import json
import warnings

import pytest
import torch
from helpers import TINY, sets

from ngu.cluster import training
from ngu.config import device
from ngu.config.device import choose_device
from ngu.config.errors import BadInput

CARD = {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"}
DRIVER = CARD | {"dev/nvidia0": ""}
OLD = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12020)."
TRAIN = "train", "toys:Counter-v0", "--serial", "--run-dir", "run", *sets(*TINY[:-1])


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def build(files, cuda="13.0", complaint=None, visible=None):
        for name, text in files.items():
            (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "root" / name).write_text(text)
        monkeypatch.setattr(device, "ROOT", tmp_path / "root")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(complaint and warnings.warn(complaint, None, 1)))
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
        if visible is None:
            monkeypatch.delenv("CUDA_VISIBLE_DEVICES")

    return build


@pytest.mark.parametrize(
    ("files", "options", "fix"),
    [
        (DRIVER, {"cuda": None}, "Install a CUDA build"),
        (DRIVER, {"complaint": OLD}, "Update the NVIDIA driver"),
        (DRIVER, {"visible": ""}, "CUDA_VISIBLE_DEVICES='' hides it"),
        (CARD | {".dockerenv": ""}, {}, "--gpus all"),
        (CARD, {}, "Install or reload an NVIDIA driver for CUDA 13.0"),
        (DRIVER, {"complaint": "Error 804: mismatch (Triggered internally at x.cpp)"}, r"\(Error 804: mismatch\)"),
    ],
)
def test_a_gpu_that_cannot_be_used_has_its_fix(machine, files, options, fix):
    machine(files, **options)
    chosen = choose_device("auto")
    assert chosen.type == "cpu"
    assert chosen.fault.fix in chosen.warning
    assert choose_device("cpu").warning is None
    with pytest.raises(BadInput, match=fix):
        choose_device("cuda")


def test_a_machine_without_a_gpu_gets_no_warning(machine):
    machine(CARD | {"sys/bus/pci/devices/0/class": "0x020000\n", ".dockerenv": ""}, cuda=None)  # a network card
    assert choose_device("auto") == ("cpu", "", None)


@pytest.mark.parametrize(
    ("card", "built", "usable"),
    [
        ((8, 9), ["sm_75", "sm_86", "sm_90a"], True),
        ((7, 0), ["sm_75", "compute_120"], False),
        ((12, 0), ["sm_80", "sm_90"], False),
        ((12, 0), ["sm_90", "compute_90"], True),
    ],
)
def test_a_build_must_have_kernels_for_the_card(gpu, monkeypatch, card, built, usable):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "get_device_capability", lambda: card)
        patch.setattr(torch.cuda, "get_arch_list", lambda: built)
        chosen = choose_device("auto")
    assert (chosen.is_gpu, "no kernels" in str(chosen.warning)) == (usable, not usable)


def test_a_run_names_its_device_and_warns(ngu, machine):
    machine(DRIVER, cuda=None)
    result = ngu(*TRAIN, "--frames", 30)
    assert "size small, device cpu, in run" in result.out
    assert (result.out + result.err).count("there is a GPU, but torch is a CPU build") == 1
    assert json.loads(ngu("status", "run", "--json").out)["device"] == "cpu"
    assert "CUDA build" in json.loads(ngu("doctor", "--json").out)["GPU"]["fix"]


def test_a_learner_that_a_cluster_places_names_its_own_device(ngu, gpu, monkeypatch):
    monkeypatch.setattr(training, "choose_device", lambda _: None)  # as with --address
    result = ngu(*TRAIN, "--frames", 50, *sets("agent=dqn", "evaluator.share=0"))
    assert "device auto, in run" in result.out
    assert result.out.count("The learner's device is standin (Stand-in).") == 1
    assert json.loads(ngu("status", "run", "--json").out)["device"] == "standin"


@pytest.mark.parametrize(("inference", "advised"), [("central", True), ("auto", False)])
def test_a_server_is_called_slow_only_where_there_is_one(ngu, machine, monkeypatch, inference, advised):
    machine(DRIVER, cuda=None)
    monkeypatch.setattr(training, "choose_device", lambda _: None)
    result = ngu(*TRAIN, "--frames", 50, *sets("agent=dqn", "evaluator.share=0", f"actor.inference={inference}"))
    assert "torch is a CPU build" in result.out
    assert ("actor.inference=local" in result.out) == advised


def test_a_run_that_is_out_of_gpu_memory_goes_on_as_it_is_told_and_then_on_the_cpu(ngu, gpu):
    options = [
        *TRAIN,
        *sets("agent=r2d2", "learner.batch_size=128", "replay.ratio=32", "evaluator.share=0"),
        "--frames",
    ]
    gpu.largest = 150_000
    failed = ngu(*options, 100)
    assert failed.status == 1
    assert "device standin (Stand-in)" in failed.out
    assert "--change learner.batch_size=64" in failed.err
    assert "Traceback" not in failed.err
    assert ngu(*options, 80, "--change", "learner.batch_size=64").status == 0
    assert json.loads(ngu("status", "run", "--json").out)["device"] == "standin"
    assert gpu.replays
    assert ngu(*options, 100, "--change", "learner.batch_size=64", "--device", "cpu").status == 0
    assert json.loads(ngu("status", "run", "--json").out)["device"] == "cpu"
