"""Episodic control's settings, and its answers to the roles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ...config.errors import BadInput
from ...config.settings.types import Positive, Probability, Section, Width
from ..algorithm import Algorithm

if TYPE_CHECKING:
    import numpy as np
    import torch

    from ...config.spec import EnvSpec
    from ..adder import Adder, Source
    from ..agent import Agent
    from ..loss import Loss
    from ..policy import Behaviour, GreedyPolicy


class DictionarySettings(Section):
    """The dictionaries of `nec`, one for each action."""

    capacity: Annotated[Positive, Field(le=10_000_000)] = 500_000
    """The entries in each. The one that has gone unused for longest makes room."""
    key_size: Width = 32
    """The dimensions of a key."""
    neighbours: Annotated[Positive, Field(le=1024)] = 50
    """The nearest entries whose values a lookup averages."""
    kernel_delta: Annotated[float, Field(gt=0)] = 1e-3
    """An entry weighs 1 / (its squared distance + this)."""
    write_rate: Probability = 0.1
    """How far a known state's value moves towards a new return."""
    value_rate: Probability = 0.1
    """How far a value that was read moves along the mean of its readers' errors."""
    key_rate: Probability = 1e-4
    """The root mean square of a step of the keys that were read."""
    leave_out: bool = False
    """A replayed step is predicted without its state's own entry, which holds the answer."""


class EpisodicControl(Algorithm):
    preset = "agents.toml"
    sections = {"dictionary": DictionarySettings}
    changeable = "dictionary.write_rate", "dictionary.value_rate", "dictionary.key_rate", "dictionary.leave_out"
    sees_every_sequence = sends_targets = True

    def outputs(self, actions: int) -> int:
        """A key to look values up by."""
        return DictionarySettings.of(self.settings).key_size

    def stores(self, spec: EnvSpec) -> dict[str, torch.nn.Module]:
        from .dictionary import Dictionaries

        return {"dictionaries": Dictionaries(spec.actions, DictionarySettings.of(self.settings))}

    def policy(self, agent: Agent, behaviour: Behaviour, envs: int, random: np.random.Generator) -> GreedyPolicy:
        from .policy import DictionaryPolicy

        return DictionaryPolicy(agent, behaviour, envs, random)

    def adder(self, source: Source) -> Adder:
        from .adder import ReturnAdder

        return ReturnAdder(source.weights.agent, source.player.envs.count)

    def loss(self, agent: Agent, noise: torch.Generator) -> Loss:
        from .loss import DictionaryLoss

        return DictionaryLoss(agent, noise)

    def misfits(self) -> dict[str, object]:
        learner = self.settings.learner
        return super().misfits() | {
            "Dictionaries know a state by its stack of frames. Set network.recurrent=false": (
                self.settings.network.recurrent
            ),
            "Dictionaries hold raw returns. Set learner.reward_size=0 and learner.rescale_values=false": (
                learner.reward_size or learner.rescale_values
            ),
            "Dictionaries hold raw returns. Set learner.reward_log=0": learner.reward_log,
            "Dictionaries hold raw returns. Set learner.clip_rewards=false": learner.clip_rewards,
            f"The method {learner.method} needs learner.returns=nstep. Leave that setting out": (
                learner.returns != "nstep"
            ),
            "A dictionary's keys fit only the latest weights. Set learner.average_updates=1": (
                learner.average_updates > 1
            ),
        }

    def require_fit(self, spec: EnvSpec, limit: int, cause: str) -> None:
        s = DictionarySettings.of(self.settings)
        if (size := spec.actions * s.capacity * (4 * s.key_size + 20)) > limit:
            raise BadInput(
                f"Full dictionaries take {size / 1e6:,.0f} MB, and {cause} {limit / 1e6:,.0f} MB. "
                f"Lower their size, as with --set dictionary.capacity={s.capacity * limit // size // 2}."
            )
