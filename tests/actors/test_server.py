"""Central inference against local inference, on the CPU and on the stand-in GPU."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import EXAMPLES, TINY, Rig, rows_of, sets, tiny

from ngu.actors import vitals
from ngu.actors.actor import Actor
from ngu.actors.server import InferenceServer
from ngu.agents.agent import Agent
from ngu.agents.inference import Unanswered
from ngu.cluster import serial
from ngu.config.errors import RunFailure

NO_RANDOM_ACTIONS = "noise.epsilon=0", "noise.extra_epsilon=0"
PICTURES = "network.scenes=4", "network.foreground=true", "network.picture_side=12", "bonus.kind=places"


class Line:
    """Holds an actor's request until the test has it answered."""

    request = reply = None

    def __call__(self, request):
        self.request, reply, self.reply = request, self.reply, None
        if reply is None:
            raise Unanswered
        return reply


def recorded(actor):
    moments, step = [], actor.player.step
    actor.player.step = lambda: moments.append(step()) or moments[-1]
    return moments


def assert_same_play(played, expected):
    assert len(played) == len(expected) > 0
    for got, wanted in zip(played, expected, strict=True):
        for name in ("action", "mixture", "probability", "first"):
            assert got.rows[name].tolist() == wanted.rows[name].tolist()
        np.testing.assert_allclose(got.rows["intrinsic"], wanted.rows["intrinsic"], rtol=1e-3, atol=1e-5)
        for name in ("q", "outputs", "state"):
            np.testing.assert_allclose(getattr(got, name), getattr(wanted, name), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        tiny(*NO_RANDOM_ACTIONS, "noise.handover=2", "noise.max_repeat=3", env="toys:Recall-v0"),
        tiny(*NO_RANDOM_ACTIONS, "agent=agent57", "network.trunks=2", "noise.kind=independent", "noise.layers=heads"),
        tiny("agent=noisy-dqn", env="masked:Doors"),  # a stack of frames, which is empty at first
        tiny("agent=r2d2"),
    ],
    ids=["ngu", "two-trunks", "stack-and-mask", "no-noise"],
)
def test_served_actors_act_as_local_ones_while_actors_and_servers_come_and_go(settings):
    rig = Rig(settings)
    seeds, spans = [np.arange(4), np.arange(10, 12), np.arange(20, 23)], [range(14), range(8), range(3, 14)]
    lines = [Line() for _ in seeds]
    local = [Actor(settings, own, rig.store.fetch, {}) for own in seeds]
    served = [Actor(settings, own, rig.store.fetch, {}, ask=line) for own, line in zip(seeds, lines, strict=True)]
    expected, played = ([recorded(actor) for actor in actors] for actors in (local, served))
    passes = []
    for step in range(14):
        if step in (0, 6):
            agent = Agent(settings, rig.probe.spec)
            agent.q.head.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
            server = InferenceServer(agent, rig.store.fetch)
        playing = np.random.default_rng(step).permutation([i for i, span in enumerate(spans) if step in span])
        for _ in range(1 + step % 2):  # the first replies are lost at every other step
            for index in playing:
                with suppress(Unanswered):
                    served[index].step()
            replies = server.answer([lines[index].request for index in playing])
        for index, reply in zip(playing, replies, strict=True):
            lines[index].reply = reply
            got, wanted = served[index].step(), local[index].step()
            assert (got is None) == (wanted is None)
            if wanted:
                np.testing.assert_allclose(got.priorities, wanted.priorities, rtol=1e-3, atol=1e-5)
    for got, wanted in zip(played, expected, strict=True):
        assert_same_play(got, wanted)
    assert (passes[0], max(passes), passes[-1]) == (6, 9, 7)
    assert len({action for moment in played[0] for action in moment.rows["action"]}) > 1


def test_the_server_follows_the_weights_and_its_actor_reports_their_version_and_dead_units(monkeypatch):
    monkeypatch.setattr(vitals, "ROWS", 8)
    rig = Rig(tiny("actor.refresh_steps=2"))
    server = InferenceServer(Agent(rig.settings, rig.probe.spec), rig.store.fetch)
    first = rig.learner.weights()
    actor = Actor(rig.settings, np.arange(4), lambda _: first, {}, ask=lambda request: server.answer([request])[0])
    rig.learner.update(rig.batch())
    rig.learner.agent.q.head.value["norm"].bias.data[:] = -100
    rig.store.publish(rig.learner.weights())
    for _ in range(8):
        actor.step()
    report = actor.report()
    assert (report.weights_version, [reading["dead_units"] for reading in report.vitals]) == (1, [1])


@pytest.mark.parametrize(
    ("settings", "bonus_there"),
    [
        (tiny(), True),
        (tiny("agent=rnd"), True),
        (tiny("agent=icm"), True),
        (tiny(*PICTURES, "bonus.setbacks=true", "bonus.count_places=true", env="Serpentine"), True),
        (tiny("agent=noisy-dqn", env="masked:Doors"), False),
        (["bonus.kind=surprise:Surprise"], False),
    ],
    ids=["ngu", "rnd", "icm", "places", "stack-and-mask", "own-bonus"],
)
@pytest.mark.filterwarnings("error:.* runs without a CUDA graph")
def test_acting_on_the_stand_in_gpu_is_as_on_the_cpu(settings, bonus_there, gpu, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    rig = Rig(tiny(*settings) if isinstance(settings, list) else settings)
    actor = Actor(rig.settings, np.arange(4), rig.store.fetch, {}, device=gpu.device)
    played, expected, before = recorded(actor), recorded(rig.actor), gpu.reads
    for _ in range(3):
        actor.step(), rig.actor.step()
    assert (gpu.reads - before > 3 * 3) == bonus_there  # the network's outputs, preferences and state
    for _ in range(17):
        actor.step(), rig.actor.step()
    assert_same_play(played, expected)
    assert (gpu.replays > 0) == (not rig.settings.own_parts)
    actor = Actor(rig.settings, np.arange(4), rig.store.fetch, {}, device=gpu.device)
    gpu.largest = 10
    with pytest.raises(RunFailure, match=r"Lower actor\.envs"):
        actor.step()


@pytest.mark.parametrize(("agent", "place", "batch"), [("ngu", "standin", 4), ("a3c", "cpu", None)])
def test_a_serial_run_on_a_gpu_acts_there_if_it_can_and_uses_every_core(agent, place, batch, ngu, gpu, monkeypatch):
    monkeypatch.setattr(serial, "cores", lambda: 3)
    options = sets(*TINY, "device=auto", "actor.processes=0", "replay.ratio=1", "evaluator.share=0.2")
    result = ngu("train", "toys:Recall-v0", "--agent", agent, "--serial", "--frames", 100, "--run-dir", "run", *options)
    assert (result.status, f"Acting on {place}, with the environments in 3 processes." in result.out) == (0, True)
    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["inference_batch"], status["cores"], status["updates"] > 0) == (batch, 3, True)
    assert {episode["source"] for episode in rows_of("run/episodes.jsonl")} == {"actor", "evaluator"}


@pytest.mark.parametrize("agent", ["a3c", "noisy-a3c", "nec"])
def test_an_agent_with_its_own_way_of_acting_is_refused_and_auto_leaves_it_local(agent, ngu):
    result = ngu("train", "CartPole-v1", "--agent", agent, "--run-dir", "run", *sets("actor.inference=central"))
    assert (result.status, "Set actor.inference=local" in result.err, Path("run").exists()) == (2, True, False)
    assert not tiny(f"agent={agent}", "actor.inference=auto").acts_centrally(gpu=True)


def test_auto_is_central_on_a_gpu_alone():
    auto, local = tiny("actor.inference=auto"), tiny()
    assert [each.acts_centrally(gpu=gpu) for each in (auto, local) for gpu in (True, False)] == [1, 0, 0, 0]
