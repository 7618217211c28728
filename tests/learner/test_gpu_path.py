"""The learner on a GPU, as far as the stand-in device can tell. `make gpu-check` is for a real one."""

import json

import numpy as np
import pytest
import torch
from helpers import TINY, Rig, sets, tiny

from ngu.actors.actor import Actor
from ngu.agents.messages import Gradients
from ngu.config.errors import NotFinite
from ngu.config.layers import AGENTS
from ngu.experiments.gpu_check import kept
from ngu.learner import graph
from ngu.learner.learner import Learner
from ngu.learner.staging import Staging
from ngu.memory.places import bonus as places
from ngu.replay.service import Sample

pytestmark = pytest.mark.filterwarnings("error:.* runs without a CUDA graph")


def sample_of(rig):
    blobs = rig.parcel().blobs + rig.parcel().blobs[:1]
    return Sample(np.arange(5), np.linspace(0.2, 1, 5, dtype=np.float32), blobs)


def twin_of(rig):
    """On the device, with the first weights of the rig's learner and the same noise to come."""
    twin = Learner(rig.settings.model_copy(update={"device": "cuda"}), rig.probe.spec, seed=0)
    twin.begin(None, rig.probe.observations)
    return twin


def train(learner, made):
    if isinstance(made, Gradients):
        return learner.apply(made).version
    count, fresh = len(made.blobs), made.blobs * learner.agent.algorithm.sees_every_sequence
    marks = [np.arange(6) % 3 == learner.updates % 3] * learner.agent.settings.imitated_sequences
    sample = Sample(np.arange(count), np.ones(count, np.float32), made.blobs, fresh, marks)
    return learner.update(learner.open(sample))


def assert_same(learner, other):
    torch.testing.assert_close(kept(learner), kept(other), rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("env", ["toys:Counter-v0", "BabyAI-GoToLocal-v0"])
def test_staging_gives_the_batch_that_one_thread_gives(gpu, env):
    rig = Rig(tiny(env=env))
    sample = sample_of(rig)
    staged = Staging(rig.settings, rig.probe.spec, gpu.device).open(sample)
    torch.testing.assert_close(vars(staged), vars(rig.learner.open(sample)), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("choices", [*(f"agent={agent}" for agent in AGENTS), "agent=agent57 size=paper"])
def test_every_agent_acts_resumes_learns_and_saves_on_the_device_as_on_the_cpu(gpu, monkeypatch, choices):
    monkeypatch.setattr(graph, "EAGER_STEPS", 1)
    rig = Rig(tiny(*choices.split(), "learner.target_period=2", "replay.length=3", "replay.period=3"))
    twin, made = twin_of(rig), rig.parcel()
    if rig.settings.algorithm.servable:  # the others act on the CPU
        actor = Actor(rig.settings, np.arange(4), rig.store.fetch, {}, device=gpu.device)
        played = next(filter(None, iter(actor.step, False)))
        assert np.array_equal(*(rig.codec.open(each.blobs)["rows"]["action"] for each in (played, made)))
    train(rig.learner, made)
    twin.restore(rig.learner.state())
    twin._noise.set_state(rig.learner._noise.get_state())  # which a checkpoint keeps for its own device alone
    for _ in range(3):
        made = rig.parcel()
        np.testing.assert_allclose(train(twin, made), train(rig.learner, made), rtol=1e-4)
    assert gpu.replays == 2 * twin.loss.capturable
    assert_same(twin, rig.learner)


@pytest.mark.parametrize(("agent", "size"), [("ngu", "small"), ("agent57", "large")])
def test_the_atari_update_is_one_graph_and_one_read(gpu, monkeypatch, agent, size):
    """The bonus saves random transitions up here for two or three updates, and then steps."""
    monkeypatch.setattr(places, "MIN_PAIRS", 30)
    monkeypatch.setattr(graph, "EAGER_STEPS", 1)
    few = (
        "actor.envs=2",
        "network.scenes=4",
        "noise.max_repeat=2",
        "noise.scout_after=150",  # so that agent57's begins after its graph is recorded
        *["network.residual_channels=[2, 2, 2]"] * (size == "large"),
    )
    rig = Rig(tiny(f"agent={agent}", f"size={size}", *few, env="Breakout"))
    twin, widths = twin_of(rig), set()
    for update in range(7):
        made, reads = rig.parcel(), gpu.reads
        np.testing.assert_allclose(train(twin, made), train(rig.learner, made), rtol=1e-3)
        assert (gpu.replays, gpu.reads - reads) == (update, 1)
        widths.add(rig.learner.agent.bonus.width.item())
    assert len(widths) == 3
    assert agent == "ngu" or rig.learner.agent.bonus.scouting.steps.any()
    assert_same(twin, rig.learner)


def test_an_update_with_text_and_ids_is_one_graph_and_one_read(gpu, monkeypatch):
    monkeypatch.setattr(graph, "EAGER_STEPS", 1)
    rig = Rig(tiny("actor.envs=2", "replay.length=3", "replay.period=3", env="worded:Everything"))
    twin = twin_of(rig)
    for update in range(3):
        made, reads = rig.parcel(), gpu.reads
        np.testing.assert_allclose(train(twin, made), train(rig.learner, made), rtol=1e-3)
        assert (gpu.replays, gpu.reads - reads) == (update, 1)


def test_a_nan_on_the_device_stops_the_run(gpu):
    rig = Rig(tiny("device=cuda"))
    batch = rig.batch()
    batch.weights.fill_(torch.nan)
    with pytest.raises(NotFinite, match="q_loss"):
        rig.learner.update(batch)


def test_a_serial_run_opens_the_next_batch_while_the_device_trains(ngu, gpu, monkeypatch):
    events, opening, updating = [], Learner.open, Learner.update
    monkeypatch.setattr(Learner, "open", lambda *arguments: events.append("open") or opening(*arguments))
    monkeypatch.setattr(Learner, "update", lambda *arguments: (updating(*arguments), events.append("done"))[0])
    options = sets(*TINY, "agent=dqn", "device=cuda", "replay.ratio=2", "evaluator.share=0")
    assert ngu("train", "toys:Counter-v0", "--serial", "--frames", 60, "--run-dir", "run", *options).status == 0
    assert " ".join(events).startswith("open done open open done done")
    assert events.count("open") == events.count("done") == json.loads(ngu("status", "run", "--json").out)["updates"]


@pytest.mark.parametrize("actors", [1, 2])
def test_a_serial_run_plays_while_the_device_trains_and_keeps_its_ratio(ngu, gpu, monkeypatch, actors):
    """An update trains 4 x 6 steps, so at a ratio of 2 it takes 12 to earn one."""
    steps, during, stepping, updating = [], [], Actor.step, Learner.update

    def update(*arguments):
        before, priorities = len(steps), updating(*arguments)
        during.append(len(steps) - before)
        return priorities

    monkeypatch.setattr(Actor, "step", lambda actor: steps.append(actor) or stepping(actor))
    monkeypatch.setattr(Learner, "update", update)
    options = sets(*TINY, "agent=dqn", "device=cuda", "replay.ratio=2", "evaluator.share=0", f"actors={actors}")
    assert ngu("train", "CartPole-v1", "--serial", "--frames", 600, "--run-dir", "run", *options).status == 0
    status = json.loads(ngu("status", "run", "--json").out)
    assert 600 <= status["frames"] < 604
    assert status["replay_ratio"] == pytest.approx(2, abs=0.1)
    assert sum(during) > 0.75 * len(steps)
    assert max(during) <= 4
    assert len(set(steps[-20:])) == actors
