import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env

import ngu.envs  # noqa: F401  # which registers it

UP, RIGHT, DOWN = 0, 1, 2


def test_it_passes_gymnasiums_checker_and_only_the_last_of_90_steps_pays():
    env = gymnasium.make("Serpentine-v0", prize=0.5)
    check_env(env.unwrapped)
    env.reset()
    route = [*([DOWN] * 18 + [RIGHT] * 5 + [UP] * 18 + [RIGHT] * 5) * 2][:-2]
    steps = [env.step(action) for action in route]
    assert [step[1:3] for step in steps] == [(0, False)] * 89 + [(0.5, True)]
    assert np.argwhere(steps[-1][0][..., 0] == 255).mean(0).tolist() == [4, 58]


def test_a_wall_stops_the_agent_until_the_time_is_up():
    env = gymnasium.make("Serpentine-v0")
    env.reset()
    steps = [env.step(RIGHT) for _ in range(300)]
    assert np.argwhere(steps[-1][0][..., 0] == 255).mean(0).tolist() == [4, 13]
    assert [step[3] for step in steps] == [False] * 299 + [True]
