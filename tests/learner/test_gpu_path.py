"""What can be checked of the GPU learner on any machine. With a GPU, `test_the_device_...` runs on it."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.agents.agent import Agent
from ngu.agents.batch import Batch, Rows
from ngu.agents.q_learning.loss import SequenceLoss
from ngu.learner import graph
from ngu.learner.learner import Learner
from ngu.learner.muon import Muon
from ngu.learner.staging import Staging
from ngu.replay.service import Sample

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def sample_of(rig):
    blobs = rig.parcel().blobs + rig.parcel().blobs[:1]
    return Sample(np.arange(5), np.linspace(0.2, 1, 5, dtype=np.float32), blobs)


@pytest.mark.parametrize("env", ["toys:Counter-v0", "MiniGrid-Empty-5x5-v0"])
def test_staging_gives_the_batch_that_one_thread_gives(env):
    rig = Rig(tiny(env=env))
    sample = sample_of(rig)
    staged = Staging(rig.settings, rig.probe.spec, torch.device(DEVICE)).open(sample)
    torch.testing.assert_close(vars(staged), vars(rig.learner.open(sample)), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("choice", ["size=small", "size=paper", "agent=icm", "agent=noisy-dueling"])
def test_the_loss_and_its_gradients_never_ask_the_device_for_a_value(choice, monkeypatch):
    """Tensors on the meta device have no values, so whatever would wait for a GPU raises there."""
    rig, meta = Rig(tiny(choice, env="MiniGrid-Empty-5x5-v0")), torch.device("meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())  # it does not know the device
    real, agent = rig.batch(), Agent(rig.settings, rig.probe.spec, meta)
    rows = Rows(*(field.to(meta) for field in real.rows))
    batch = Batch(real.observation.to(meta), rows, real.state.to(meta), real.weights.to(meta))
    outcome = SequenceLoss(agent, torch.Generator())(batch)
    outcome.loss.backward()
    torch.nn.utils.clip_grad_norm_(agent.q.parameters(), 1)
    Muon([agent.q.encoder.image[0].weight], 0.1).step()
    assert outcome.priorities.shape == (4,)
    assert all(weight.grad.is_meta for weight in agent.q.parameters())


def test_the_device_makes_the_updates_that_a_plain_cpu_learner_makes():
    common = "size=paper", "noise.enabled=false", "learner.target_period=2"
    rig = Rig(tiny(*common, "network.shortcuts=false", env="MiniGrid-Empty-5x5-v0"))
    tuned = Learner(tiny(*common, f"device={DEVICE}", env="MiniGrid-Empty-5x5-v0"), rig.probe.spec, seed=0)
    tuned.restore(rig.learner.state())
    for _ in range(graph.EAGER_STEPS + 4):
        sample = sample_of(rig)
        ours, plain = (learner.update(learner.open(sample)) for learner in (tuned, rig.learner))
        np.testing.assert_allclose(ours, plain, rtol=0.01)


def test_a_recorded_step_runs_once_for_each_batch_and_on_that_batch(monkeypatch):
    """A stand-in for CUDA: recording runs nothing, and a replay runs the step on the tensors that it was given."""
    seen, recorded = [], []

    def step(batch):
        if recorded == ["recording"]:
            recorded[0] = batch
        else:
            seen.append(batch.observation.clone())

    stream = SimpleNamespace(wait_stream=lambda _: None)
    cuda = SimpleNamespace(
        Stream=lambda: stream,
        current_stream=lambda: stream,
        stream=contextlib.nullcontext,
        graph=lambda *_, **__: contextlib.nullcontext(recorded.append("recording")),
        CUDAGraph=lambda: SimpleNamespace(register_generator_state=lambda _: None, replay=lambda: step(*recorded)),
    )
    monkeypatch.setattr(graph, "torch", SimpleNamespace(cuda=cuda))
    rig, captured = Rig(tiny()), graph.Captured(step, None)
    batches = [rig.batch() for _ in range(graph.EAGER_STEPS + 3)]
    for batch in batches:
        captured(batch)
    assert recorded
    torch.testing.assert_close(seen, [batch.observation for batch in batches])
