import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import settings_for

from ngu.envs.make import make_envs, make_plain
from ngu.envs.names import identify, is_atari
from ngu.envs.rollover import true_reward

ASTERIX = {0x60: 0x50, 0x5F: 0x99, 0x5E: 0x99}  # 999,950


def next_reward(env, score_bytes):
    """The first reward of random play after the score has been written into the RAM."""
    env.reset(seed=0)
    rewards = []
    for step, action in enumerate(np.random.default_rng(0).integers(env.action_space.n, size=400).repeat(3).tolist()):
        for place, value in score_bytes.items() if step == 50 else ():
            env.unwrapped.ale.setRAM(place, value)
        rewards.append(env.step(action)[1])
        if step > 50 and rewards[-1]:
            return rewards[-1]


@pytest.mark.parametrize(
    ("name", "score_bytes", "points"),
    [
        ("Asterix", ASTERIX, [50]),
        ("unruly:Ram-v0", ASTERIX, [50]),
        ("unruly:ALE/Clipped-v5", ASTERIX, [1]),
        ("WizardOfWor", {0x06: 0x99, 0x08: 0x19}, [100]),
        ("Frogger", {0x4E: 0x99, 0x4C: 0x99}, [1]),
    ],
)
def test_a_score_that_rolls_over_pays_the_points_won(name, score_bytes, points):
    assert next_reward(make_plain(settings_for(name)), score_bytes) in points


@pytest.mark.parametrize(
    ("rom", "paid", "meant"),
    [("skiing", -10_000, -10_000), ("private_eye", -15_000, -15_000), ("pong", -1, -1), ("hero", 222_222, 0)],
)
def test_real_losses_stay_and_symbols_are_no_points(rom, paid, meant):
    assert true_reward(rom, paid) == meant


def test_a_users_id_for_ale_is_played_as_it_was_registered():
    assert [identify(text).name for text in ("unruly:Ram-v0", "ram", "ALE/Clipped-v5")] == [
        "unruly:Ram-v0",
        "Ram-v0",
        "ALE/Clipped-v5",
    ]
    assert not is_atari("Clipped")
    settings = settings_for("unruly:Ram-v0", "env_args.max_num_frames_per_episode=108000")
    assert make_envs(settings, 1).spec.vector_size == 128
    env = make_plain(settings)
    start = env.reset(seed=0)[1]["frame_number"]
    assert env.step(0)[4]["frame_number"] == start + 2
    assert (env.observation_space, env.spec.max_episode_steps) == (Box(0, 255, (128,), np.uint8), None)
