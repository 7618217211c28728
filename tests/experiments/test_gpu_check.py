"""`ngu gpu-check`, on the stand-in device and at a tiny size."""

import json

import pytest
import safetensors.torch
import torch
from helpers import TINY, sets

from ngu.agents.agent import Agent
from ngu.agents.q_learning.loss import SequenceLoss
from ngu.config.text import read_pairs
from ngu.experiments import gpu_check
from ngu.learner import graph

SHORT = [*TINY, "replay.length=3", "replay.period=3", "replay.warmup=12", "evaluator.share=0", "actor.processes=1"]


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(graph, "EAGER_STEPS", 1)
    for name, value in {"GAME": "toys:Counter-v0", "CASES": [("dqn", "paper")], "TIMED_UPDATES": 2}.items():
        monkeypatch.setattr(gpu_check, name, value)


def test_without_a_gpu_it_says_so_and_fails(ngu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    result = ngu("gpu-check")
    assert (result.status, result.out) == (1, "")
    assert "GPU" in result.err
    assert "Nothing was checked" in result.err


def test_a_sound_device_passes_all_but_the_learning_that_it_had_no_time_for(ngu, gpu):
    result = ngu("gpu-check", "--serial", "--json", *sets(*SHORT, "frames=40"))
    found = json.loads(result.out)
    assert result.status == 1
    assert [name for name, finding in found.items() if finding["state"] == "fault"] == ["learning"]
    assert "target of 20,000" in found["training speed"]["detail"]
    assert "target of 50" in found["dqn paper: speed"]["detail"]
    assert found["dqn paper: acting"]["detail"] == "values differ by 0.00%, and bonuses by 0.00%"
    assert "priorities differ by 0.00%" in found["dqn paper: graph"]["detail"]


@pytest.mark.filterwarnings("ignore:The update runs without a CUDA graph")
@pytest.mark.parametrize(("slip", "said"), [(lambda count, _: count, "differ by"), (lambda _, x: x.item(), "recorded")])
def test_a_frozen_value_or_a_read_is_a_fault(gpu, monkeypatch, slip, said):
    call = SequenceLoss.__call__

    def slipping(self, batch):
        self.calls, outcome = getattr(self, "calls", 0) + 1, call(self, batch)
        return outcome._replace(priorities=outcome.priorities * slip(self.calls, batch.weights[0]))

    monkeypatch.setattr(SequenceLoss, "__call__", slipping)
    found = gpu_check.Case(read_pairs([*SHORT, "agent=dqn", "size=small"], "--set")).against_eager()
    assert found.state == "fault"
    assert said in found.detail


def test_a_graph_that_acts_on_with_old_weights_is_a_fault(gpu, monkeypatch):
    def load_elsewhere(agent, blob):
        tensors = {name: tensor.to(agent.device) for name, tensor in safetensors.torch.load(blob).items()}
        agent.load_state_dict(tensors, assign=True)

    case = gpu_check.Case(read_pairs([*SHORT, "agent=dqn", "size=small", "learner.learning_rate=0.01"], "--set"))
    assert case.acting().state == "ok"
    monkeypatch.setattr(Agent, "load_weights", load_elsewhere)
    assert case.acting().state == "fault"
