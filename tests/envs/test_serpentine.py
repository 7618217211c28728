import gymnasium
import numpy as np
import pytest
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


@pytest.mark.parametrize("rooms", [1, 3, 6, 12])
def test_each_room_adds_23_steps_to_the_way(rooms):
    env = gymnasium.make("Serpentine-v0", rooms=rooms)
    env.reset()
    route = [action for room in range(rooms) for action in [UP if room % 2 else DOWN] * 18 + [RIGHT] * 5][:-2]
    assert [env.step(action)[1] for action in route] == [0] * (23 * rooms - 3) + [1]


@pytest.mark.parametrize("rooms", [0, 13, 2.5, "4"])
def test_an_impossible_number_of_rooms_is_refused(rooms):
    with pytest.raises(ValueError, match="from 1 to 12"):
        gymnasium.make("Serpentine-v0", rooms=rooms)
