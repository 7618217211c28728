"""Gymnasium wrappers that add NGU's bonus to the reward, for another library's agent."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict, Unpack

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from ..config.errors import BadInput
from ..envs.values import number
from .online import OnlineBonus

BETA = 0.002


class Options(TypedDict, total=False):
    """Those of `OnlineBonus`, which has their defaults."""

    settings: Mapping[str, Any] | None  # changes to the sections `bonus` and `network`, as {"bonus.lifelong": False}
    seed: int  # of the networks and their batches. No global generator is touched
    train_every: int  # the steps between two updates
    batch_size: int  # the transitions in an update
    buffer_size: int  # the latest transitions, from which those are drawn


class Paying:
    """What both wrappers offer. `beta` and `training` may be changed at any time."""

    beta: float
    training: bool
    _bonus: OnlineBonus

    @property
    def losses(self) -> dict[str, float]:
        """The losses and the inverse model's accuracy at the latest update. Empty before the first."""
        return self._bonus.figures

    def save(self, file: str | Path) -> None:
        """Write the networks, the optimiser and the running statistics, as safetensors."""
        self._bonus.save(file)

    def load(self, file: str | Path) -> None:
        """Take up what either wrapper saved for the same spaces and settings. Call `reset` next."""
        self._bonus.load(file)


class NGUReward(gymnasium.Wrapper, RecordConstructorArgs, Paying):
    """Pays `info["extrinsic_reward"] + beta * info["intrinsic_reward"]`, and trains the bonus's networks as it goes.

    Args:
        env: has discrete actions.
        beta: the bonus's weight. The default suits a goal that pays about 1.
        training: False freezes the networks and the running statistics. Episodic memories still fill.
        options: see `Options`.
    """

    def __init__(
        self, env: gymnasium.Env, beta: float = BETA, *, training: bool = True, **options: Unpack[Options]
    ) -> None:
        if isinstance(env, VectorEnv):
            raise BadInput("NGUReward wraps one environment, and this is a vector of them. Use VectorNGUReward.")
        RecordConstructorArgs.__init__(self, beta=beta, training=training, **options)
        super().__init__(env)
        self._bonus = OnlineBonus(env.observation_space, env.action_space, 1, **options)
        self.beta, self.training, self._ended = _checked(beta), training, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._bonus.restart([observation], np.ones(1, bool))
        self._ended = False
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        first = np.array([self._ended])  # as under Gymnasium's Autoreset
        extrinsic = float(number(reward, "a reward"))
        intrinsic = self._bonus.step([action], [observation], first, train=self.training).item()
        self._ended = bool(terminated or truncated)
        info = {**info, "extrinsic_reward": extrinsic, "intrinsic_reward": intrinsic}
        return observation, extrinsic + self.beta * intrinsic, terminated, truncated, info


class VectorNGUReward(VectorWrapper, Paying):
    """`NGUReward` for a vector environment in any autoreset mode, with a memory for each copy and shared networks.

    `train_every` counts the steps of all the copies.
    """

    def __init__(
        self, env: VectorEnv, beta: float = BETA, *, training: bool = True, **options: Unpack[Options]
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise BadInput(f"VectorNGUReward wraps a Gymnasium VectorEnv, not a {type(env).__name__}. Use NGUReward.")
        super().__init__(env)
        self._bonus = OnlineBonus(env.single_observation_space, env.single_action_space, env.num_envs, **options)
        self.beta, self.training, self._ended = _checked(beta), training, np.zeros(env.num_envs, bool)
        # Vectors of one class may share their metadata, which then names the mode of the last one built.
        mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._same_step = AutoresetMode(mode) == AutoresetMode.SAME_STEP

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        chosen = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))  # first, as a reset removes it
        observations, info = self.env.reset(seed=seed, options=options)
        if chosen.any():
            self._bonus.restart(iterate(self.observation_space, observations), chosen)
        self._ended = self._ended & ~chosen
        return observations, info

    def step(self, actions: Any) -> tuple[Any, np.ndarray, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended, shown = np.logical_or(terminated, truncated), list(iterate(self.observation_space, observations))
        reopened = ended & self._same_step
        reached = [info["final_obs"][env] if reopened[env] else each for env, each in enumerate(shown)]
        intrinsic = self._bonus.step(iterate(self.action_space, actions), reached, self._ended, train=self.training)
        if reopened.any():
            self._bonus.restart(shown, reopened)
        self._ended = ended & ~reopened
        parts = {"extrinsic_reward": np.array(rewards, np.float64), "intrinsic_reward": intrinsic}
        info = {**info, **parts, **{f"_{name}": np.ones(self.num_envs, bool) for name in parts}}
        return observations, parts["extrinsic_reward"] + self.beta * intrinsic, terminated, truncated, info


def _checked(beta: float) -> float:
    if not isinstance(beta, Real) or not 0 <= beta < math.inf:
        raise BadInput(f"beta cannot be {beta!r}: it should be a finite number, at least 0.")
    return float(beta)
