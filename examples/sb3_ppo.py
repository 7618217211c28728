"""Stable-Baselines3's PPO on a sparse MiniGrid task, without the NGU bonus and with it.

pip install stable-baselines3
python sb3_ppo.py --seeds 0 1 2
"""

import argparse

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv

from ngu.api import VectorNGUReward

ENVS, IDS, LAST = 16, 11, 50


class ForSB3(VecEnv):
    """A Gymnasium vector environment that resets in the same step, behind Stable-Baselines3's own interface."""

    def __init__(self, envs):
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self):
        observations, _ = self.envs.reset(seed=self._seeds)
        self._reset_seeds()
        return observations

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        ended, infos = terminated | truncated, [{} for _ in rewards]
        for env in np.flatnonzero(ended):
            infos[env] = {"terminal_observation": info["final_obs"][env], "TimeLimit.truncated": not terminated[env]}
        return observations, rewards, ended, infos

    def close(self):
        self.envs.close()

    def get_attr(self, attr_name, indices=None):
        return [self.envs.unwrapped.envs[env].get_wrapper_attr(attr_name) for env in self._get_indices(indices)]

    def set_attr(self, attr_name, value, indices=None):
        for env in self._get_indices(indices):
            self.envs.unwrapped.envs[env].set_wrapper_attr(attr_name, value)

    def env_method(self, method_name, *arguments, indices=None, **keywords):
        return [method(*arguments, **keywords) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False for _ in self._get_indices(indices)]


class OneHot(BaseFeaturesExtractor):
    """MiniGrid's cells hold ids, not brightnesses."""

    def __init__(self, space):
        super().__init__(space, int(np.prod(space.shape)) * IDS)

    def forward(self, cells):
        return torch.eye(IDS)[cells.long()].flatten(1)


def train(task, frames, seed, beta):
    """Gives the task's own return for each training episode. A beta of 0 leaves the wrapper out."""
    makers = [lambda: ImgObsWrapper(gymnasium.make(task))] * ENVS
    scored = RecordEpisodeStatistics(SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP), frames)
    envs = VectorNGUReward(scored, beta, seed=seed) if beta else scored
    policy = {"features_extractor_class": OneHot, "normalize_images": False}
    tuning = {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 1e-3, "ent_coef": 0.01}
    PPO("MlpPolicy", ForSB3(envs), policy_kwargs=policy, seed=ENVS * seed, device="cpu", **tuning).learn(frames)
    envs.close()
    return np.array(scored.return_queue)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="MiniGrid-KeyCorridorS3R1-v0")
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--beta", type=float, default=0.002)
    given = parser.parse_args(arguments)
    for seed in given.seeds:
        for beta in (0, given.beta):
            returns = train(given.task, given.frames, seed, beta)
            last = returns[-LAST:]
            mean = last.sum() / max(len(last), 1)
            print(
                f"seed {seed}, beta {beta}: solved {(returns > 0).sum()} of {len(returns)} episodes, and "
                f"{(last > 0).sum()} of the last {len(last)}, whose mean return is {mean:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
