"""The reference targets, reached through the code that training uses."""

import numpy as np
import pytest
import torch
from helpers import REFERENCE, settings_for

from ngu.agents import returns
from ngu.agents.batch import Rows
from ngu.agents.exploration.mixtures import epsilon_ladder, mixtures
from ngu.agents.q_learning.td import TemporalDifference
from ngu.replay.sequence import ROW


def td_for(*pairs):
    return TemporalDifference(settings_for("Pong", "size=paper", *pairs))


def targets(td, q_online, q_target, **arrivals):
    """`arrivals` describe the rows after the first. With a trained Q of 0, the error is the target."""
    rows = np.zeros((len(q_online), 1), ROW)
    rows["probability"] = 1
    for field, values in arrivals.items():
        rows[field][1:, 0] = values
    online, target = (torch.tensor(q, dtype=torch.float32)[:, None] for q in (q_online, q_target))
    return td.errors(torch.zeros_like(online), online, target, Rows.of(rows))[:, 0].tolist()


def test_reference_value_rescaling_in_float32():
    case = REFERENCE["value_rescaling"]
    assert case["epsilon"] == returns.RESCALE_EPSILON
    np.testing.assert_allclose(returns.rescale(torch.tensor(case["x"])), case["h"], rtol=2e-6)
    np.testing.assert_allclose(returns.unscale(torch.tensor(case["h"])), case["x"], rtol=2e-6)


@pytest.mark.parametrize("kind", ["retrace", "peng"])
@pytest.mark.parametrize("case", REFERENCE["returns"], ids=lambda case: case["name"])
def test_reference_returns(case, kind):
    td = td_for(
        f"learner.returns={kind}",
        f"learner.rescale_values={case['rescaled']}",
        f"learner.trace_lambda={case['trace_lambda']}",
        f"learner.target_epsilon={case['target_policy_epsilon']}",
    )
    ended = np.array(case["discount"]) == 0
    steps = {"action": case["action"], "probability": case["behaviour_probability"], "reward": case["reward"]}
    found = targets(td, case["q_online"], case["q_target"], terminal=ended, last=ended, **steps)
    assert found == pytest.approx(case[f"{kind}_target"], abs=1e-5)


HALF = ("learner.rescale_values=false", "mixtures.gamma_exploit=0.5", "learner.target_epsilon=0")


def test_n_step_returns_value_the_online_choice_with_the_target_network():
    td = td_for("learner.returns=nstep", "learner.n_step=2", *HALF)
    online, target = [[0, 1]] * 5, [[99, 0], [99, 8], [99, 16], [99, 32], [99, 64]]
    expected = [1 + 2 / 2 + 16 / 4, 2 + 3 / 2 + 32 / 4, 3 + 4 / 2 + 64 / 4, 4 + 64 / 2]
    assert targets(td, online, target, reward=[1, 2, 3, 4]) == expected


def test_retraces_target_policy_is_epsilon_greedy_and_no_softmax():
    td = td_for(*HALF[:2], "learner.target_epsilon=0.1")
    for lead in (1e-3, 1e3):
        assert targets(td, [[0, 0], [0, lead]], [[0, 0], [20, 40]]) == pytest.approx([0.5 * (0.05 * 20 + 0.95 * 40)])


@pytest.mark.parametrize("kind", ["retrace", "peng", "nstep"])
@pytest.mark.parametrize(("terminated", "end_value"), [(True, 0), (False, 8)])
def test_termination_ends_a_return_truncation_bootstraps_and_neither_reads_on(kind, terminated, end_value):
    td = td_for(f"learner.returns={kind}", "learner.trace_lambda=1", *HALF)
    q = [[0], [3], [8], [1000], [2000]]  # row 2 is the final observation, row 3 opens the next episode
    found = targets(td, q, q, reward=[1, 2, 0, 500], last=[0, 1, 0, 0], terminal=[0, terminated, 0, 0])
    assert found == [1 + 2 / 2 + end_value / 4, 2 + end_value / 2, 0, 500 + 2000 / 2]


@pytest.mark.parametrize("mixture", [0, 15, 31])
def test_each_mixture_has_its_own_reward_and_discount(mixture):
    beta, gamma = (REFERENCE["mixtures"][name][mixture] for name in ("beta", "gamma"))
    found = targets(td_for(HALF[0]), [[0], [10]], [[0], [10]], reward=1, intrinsic=20, mixture=mixture)
    assert found == pytest.approx([1 + beta * 20 + gamma * 10])


def test_priorities_mix_the_largest_and_the_mean_of_real_errors():
    rows = np.zeros((4, 1), ROW)
    rows["last"][1] = True
    found = td_for().priorities(torch.tensor([[-4.0], [0.0], [2.0]]), Rows.of(rows))
    assert found.tolist() == pytest.approx([0.9 * 4 + 0.1 * 3])


def test_reference_mixtures_and_ladder():
    beta, gamma = mixtures(settings_for("Pong", "size=paper", f"mixtures.count={REFERENCE['mixtures']['count']}"))
    np.testing.assert_allclose(beta, REFERENCE["mixtures"]["beta"], atol=1e-9)
    np.testing.assert_allclose(gamma, REFERENCE["mixtures"]["gamma"], atol=1e-9)
    ladder = REFERENCE["epsilon_ladder"]
    np.testing.assert_allclose(epsilon_ladder(ladder["count"]), ladder["epsilon"])


@pytest.mark.parametrize(
    ("choice", "beta", "gamma"),
    [("mixtures.count=1", [0.3], [0.99]), ("mixtures.count=2", [0, 0.3], [0.997, 0.99]), ("agent=r2d2", [0], [0.997])],
)
def test_few_mixtures(choice, beta, gamma):
    np.testing.assert_allclose(mixtures(settings_for("Pong", "size=paper", choice)), [beta, gamma])
