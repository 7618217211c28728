import numpy as np
import torch
from helpers import tiny

from ngu.agents.agent import Agent
from ngu.config.spec import EnvSpec
from ngu.memory.bonus import Transitions

SPEC, LATER = EnvSpec(None, 4, "float32", 3), np.zeros(8, bool)


@torch.no_grad()
def test_the_reward_is_the_error_over_the_deviation_of_its_discounted_sum():
    bonus = Agent(tiny("agent=rnd", "bonus.rescore=false", "mixtures.gamma_explore=0.9"), SPEC).bonus
    scorer, sums = bonus.scorer(8), [np.zeros(8)]
    for step in range(30):
        x, first = torch.randn(8, 4), np.arange(8) == step % 8
        error = ((bonus.rnd.predictor(x) - bonus.rnd.target(x)) ** 2).sum(1).numpy()
        sums.append(0.9 * sums[-1] + error)
        reward, _ = scorer.score(x, first)
        np.testing.assert_allclose(reward, ~first * error / np.std(sums[1:]), rtol=1e-4)
    heir = bonus.scorer(1)
    heir.restore(scorer.statistics())
    np.testing.assert_allclose(heir.score(x[:1], LATER[:1])[0], scorer.score(x, LATER)[0][:1], rtol=0.05)


def test_what_it_has_trained_on_earns_less_than_what_it_has_not():
    bonus = Agent(tiny("agent=rnd", "bonus.rescore=false"), SPEC).bonus
    x = torch.randn(8, 4)
    seen = Transitions(x[4:], torch.zeros(4, dtype=torch.long), x[:4], torch.ones(4, dtype=torch.bool))
    optimiser = torch.optim.Adam(bonus.rnd.predictor.parameters(), 1e-2)
    for _ in range(200):
        optimiser.zero_grad()
        bonus.loss(seen)[0].backward()
        optimiser.step()
    with torch.no_grad():
        reward, _ = bonus.scorer(8).score(x, LATER)
    assert reward[:4].max() < reward[4:].min() / 100
