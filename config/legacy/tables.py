"""Released tables that nothing here needs any more. `imports` finds them under their old paths."""

from ...agents.actor_critic.adder import GradientAdder
from ...agents.actor_critic.policy import SoftmaxPolicy
from ...agents.episodic_control.adder import ReturnAdder
from ...agents.episodic_control.loss import DictionaryLoss
from ...agents.episodic_control.policy import DictionaryPolicy
from ...agents.loss import Loss
from ...agents.policy import GreedyPolicy
from ...agents.q_learning.adder import TDAdder
from ...agents.q_learning.loss import SequenceLoss
from .. import parts

BONUS_KINDS = tuple(parts.BONUSES.names)
BONUSES = {kind: parts.BONUSES.load(kind) for kind in BONUS_KINDS}
OWN_RETURNS = {"actor-critic": "peng", "episodic-control": "nstep"}
LOSSES = {"q-learning": SequenceLoss, "actor-critic": Loss, "episodic-control": DictionaryLoss}
POLICIES = {"q-learning": GreedyPolicy, "actor-critic": SoftmaxPolicy, "episodic-control": DictionaryPolicy}
BUILDERS = {
    "q-learning": lambda weights, player: TDAdder(weights.agent, player.envs.count),
    "actor-critic": GradientAdder,
    "episodic-control": lambda weights, player: ReturnAdder(weights.agent, player.envs.count),
}
