import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Text
from helpers import Rig, tiny
from worded import Everything

from ngu.agents.agent import Agent
from ngu.envs import make
from ngu.envs.gym import translators
from ngu.models.encoder import Encoder
from ngu.models.encoders.choice import make_encoder
from ngu.models.inputs import Inputs
from ngu.models.symbols import Table, ids_of
from ngu.replay.service import Sample


def scaled(space, values, *pairs):
    flat, network = translators(space, Discrete(2))[0], tiny(*pairs).network
    inputs = Inputs(flat.describe(2), network)
    features = inputs(torch.tensor(np.stack([flat.observation(value) for value in values])))
    inputs.update(features)
    return inputs, network, inputs.scale(features)


@pytest.mark.parametrize("whiten", ["true", "false"])
def test_ids_come_through_the_scaling_exactly(whiten):
    ids = [0, 1, 255, 256, 2**24 + 1, 2**40 - 1]
    inputs, _, values = scaled(Discrete(2**40), ids, f"network.whiten={whiten}")
    assert ids_of(inputs.blocks[0], values).ravel().tolist() == ids


def test_a_tables_size_is_bounded_and_its_ids_stay_apart():
    table = Table(10**12, 1)
    assert table.rows.numel() <= 3 * 16_384 * 16
    assert len(table(torch.tensor([[5, 5 + 16_384, 5 + 16_384**2, 5 * 16_384]]))[0].unique(dim=0)) == 4


@pytest.mark.parametrize("encoder", ["convolutions", "mlp", "impala"])
def test_each_part_reaches_the_encoders_output(encoder):
    space = Everything().observation_space
    space.seed(0)
    one, other = space.sample(), space.sample()
    shown = [one, one, *(one | {name: other[name]} for name in space)]
    inputs, network, values = scaled(space, shown, f"network.encoder={encoder}", "network.image_size=6")
    outputs = make_encoder(inputs, network, 8)(values)
    assert ((outputs[1:] - outputs[0]).abs().amax(1) > 1e-5).tolist() == [False] + [True] * len(space)


def test_a_texts_features_depend_on_neither_its_neighbours_nor_the_trimming():
    inputs, network, values = scaled(Text(40), ["go left", "", "go to the far right end"])
    trims, plain = (Encoder(inputs, network.model_copy(update={"shortcuts": on}), 8) for on in (True, False))
    plain.load_state_dict(trims.state_dict())
    torch.testing.assert_close(torch.cat([trims(row[None]) for row in values]), plain(values))


def test_the_bonus_can_be_shown_some_blocks_alone():
    space = Dict(a=Text(5), b=Box(0, 9, (5, 5), np.uint8), c=Box(0, 1, (2,)))
    flat, _ = translators(space, Discrete(2))
    bonus = Agent(tiny("bonus.parts=b"), flat.describe(2)).bonus
    one = {"a": "x", "b": np.ones((5, 5)), "c": [0, 0]}
    shown = [one, one | {"a": "y", "c": [1, 1]}, one | {"b": np.eye(5)}]
    features = torch.tensor(np.stack([flat.observation(each) for each in shown]))
    for values in bonus.rnd(bonus.inputs.whiten(features)), bonus.inverse.embed(bonus.inputs.scale(features)):
        assert [torch.allclose(values[0], value) for value in values[1:]] == [True, False]


@pytest.mark.parametrize("agent", ["ngu", "a3c", "nec"])
def test_every_kind_of_agent_trains_its_embeddings(agent, monkeypatch):
    monkeypatch.setattr(make, "PROBE_STEPS", 8)
    rig = Rig(tiny(f"agent={agent}", env="worded:Everything"))
    tables = {name: w for name, w in rig.learner.agent.named_parameters() if name.endswith("rows") and w.requires_grad}
    before = {name: weight.clone() for name, weight in tables.items()}
    for _ in range(2):
        made = rig.parcel()
        if agent == "a3c":
            rig.learner.apply(made)
        else:
            count, fresh = len(made.blobs), made.blobs * (agent == "nec")
            rig.learner.update(
                rig.learner.open(Sample(np.arange(count), np.ones(count, np.float32), made.blobs, fresh))
            )
    assert len(tables) == (9 if agent == "ngu" else 3)
    assert [name for name, weight in tables.items() if weight.equal(before[name])] == []
