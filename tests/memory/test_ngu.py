import numpy as np
import pytest
import torch
from helpers import REFERENCE, tiny

from ngu.agents.agent import Agent
from ngu.config.spec import EnvSpec
from ngu.memory.bonus import Transitions
from ngu.memory.ngu.bonus import lifelong_multiplier

SPEC = EnvSpec(None, 4, "float32", 3)
FIRST, LATER = np.ones(8, bool), np.zeros(8, bool)


def train(bonus, make, updates):
    optimiser = torch.optim.Adam([w for w in bonus.parameters() if w.requires_grad], 3e-3)
    for _ in range(updates):
        loss, logged = bonus.loss(make())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return logged


def moves():
    before, action = torch.randn(64, 4), torch.randint(3, (64,))
    after = torch.randn(64, 4)
    after[:, 0] = before[:, 0] + action - 1
    return Transitions(before, action, after, torch.ones(64, dtype=torch.bool))


def test_reference_multipliers():
    case = REFERENCE["lifelong_multiplier"]
    assert lifelong_multiplier(torch.tensor(case["standardised_error"]), 5).tolist() == case["multiplier"]


@torch.no_grad()
def test_the_multiplier_is_the_error_less_its_mean_over_its_deviation():
    bonus = Agent(tiny(), SPEC).bonus
    seen, x = moves(), torch.randn(8, 4) * 1.5
    assert bonus.scorer(8).score(x, FIRST)[1]["multiplier"].tolist() == [1] * 8  # no statistics yet
    bonus.loss(seen)
    known, new = (((bonus.rnd.predictor(o) - bonus.rnd.target(o)) ** 2).sum(1).numpy() for o in (seen.after, x))
    expected = np.clip(1 + (new - known.mean()) / known.std(), 1, 5)
    assert expected.min() < expected.max()
    np.testing.assert_allclose(bonus.scorer(8).score(x, FIRST)[1]["multiplier"], expected, rtol=1e-4)


def test_the_multiplier_keeps_varying_while_the_error_falls_and_the_target_stays_frozen():
    bonus = Agent(tiny("bonus.error_horizon=640", "bonus.episodic=false"), SPEC).bonus
    target = bonus.rnd.target.join.weight.clone()
    early, late = train(bonus, moves, 1)["rnd_loss"], train(bonus, moves, 400)["rnd_loss"]
    assert late < early / 10
    assert torch.equal(bonus.rnd.target.join.weight, target)
    with torch.no_grad():
        familiar, strange = (
            bonus.scorer(500).score(torch.randn(500, 4) + shift, np.zeros(500, bool))[1]["multiplier"]
            for shift in (0, 4)
        )
    assert 0.1 < (familiar > 1).mean() < 0.6
    assert strange.mean() > 4


def test_the_embedding_learns_what_the_action_controls_and_drops_the_rest():
    bonus = Agent(tiny("bonus.lifelong=false"), SPEC).bonus
    assert train(bonus, moves, 500)["inverse_accuracy"] > 0.9
    x = torch.randn(100, 4)
    controlled, distractor = (
        (bonus.inverse.embed(x + step) - bonus.inverse.embed(x)).norm() for step in torch.eye(4)[:2]
    )
    assert controlled > 3 * distractor


@torch.no_grad()
def test_filler_transitions_do_not_count():
    bonus, real = Agent(tiny(), SPEC).bonus, moves()
    padded = Transitions(*map(torch.cat, zip(real, moves()._replace(valid=~real.valid), strict=True)))
    torch.testing.assert_close(bonus.loss(padded), bonus.loss(real))


@pytest.mark.parametrize(("episodic", "lifelong"), [(True, True), (True, False), (False, True), (False, False)])
@torch.no_grad()
def test_each_term_has_its_own_switch(episodic, lifelong):
    bonus = Agent(tiny(f"bonus.episodic={episodic}", f"bonus.lifelong={lifelong}"), SPEC).bonus
    bonus.loss(moves())
    scorer = bonus.scorer(8)
    assert not scorer.score(torch.randn(8, 4) * 3, FIRST)[0].any()
    reward, parts = scorer.score(torch.randn(8, 4) * 3, LATER)
    assert ("episodic_reward" in parts, "multiplier" in parts) == (episodic, lifelong)
    multiplier = parts.get("multiplier", 1)
    np.testing.assert_allclose(reward, parts["episodic_reward"] * multiplier if episodic else multiplier - 1)
    assert reward.any() == (episodic or lifelong)


@torch.no_grad()
def test_the_embedding_changes_on_its_own_slow_clock():
    agent = Agent(tiny("bonus.embedding_refresh_steps=3", "bonus.neighbours=1", "bonus.lifelong=false"), SPEC)
    scorer, x = agent.bonus.scorer(8), torch.randn(8, 4)
    scorer.score(x, FIRST)
    agent.bonus.inverse.embed.join.bias += 1
    agent.inputs.update(torch.randn(9, 4))
    assert [bool(scorer.score(x, LATER)[0].max() < 1) for _ in range(3)] == [True, True, False]
