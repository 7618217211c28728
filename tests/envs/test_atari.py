import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from helpers import settings_for

from ngu.envs.batch import EnvBatch
from ngu.envs.make import make_envs
from ngu.envs.names import atari_roms


@pytest.mark.parametrize(
    ("game", "limit", "steps"),
    [("Breakout", 108_000, 420), ("MontezumaRevenge", 402, 210), ("AirRaid", 402, 110), ("Carnival", 402, 110)],
)
def test_games_play_as_in_ales_own_vector_environment(game, limit, steps):
    settings = settings_for(game, "env_args.noop_max=0", f"env_args.max_num_frames_per_episode={limit}")
    single = make_envs(settings, 1)
    fixed = {"num_threads": 1, "stack_num": 1, "reward_clipping": False, "use_fire_reset": False}
    ales = AtariVectorEnv(atari_roms()[game], 1, **fixed, **settings.env_args)
    ales.reset = lambda seed, reset=ales.reset: reset(seed=seed[0])
    vector = EnvBatch(ales, single.spec)
    pairs = [(vector.reset(np.array([5])), single.reset(np.array([5])))]
    for action in np.random.default_rng(0).integers(vector.spec.actions, size=(steps, 1)):
        pairs.append((vector.step(action), single.step(action)))
    for ours, theirs in pairs:
        for field in ("reward", "first", "last", "terminal"):
            assert getattr(ours, field) == getattr(theirs, field)
        difference = np.abs(ours.observation.astype(int) - theirs.observation)
        assert difference.max() <= 1  # a mean that falls on a half may round either way
        assert difference.mean() < 0.005
    ends = [bool(arrival.terminal[0]) for arrival, _ in pairs if arrival.last[0]]
    assert ends
    assert set(ends) == {limit == 108_000}
    assert len(single.envs.envs[0].ale.getRAM()) == 128


def test_sticky_actions_follow_the_seed():
    envs = make_envs(settings_for("Pong", "env_args.noop_max=0", "env_args.repeat_action_probability=0.5"), 3)
    envs.reset(np.array([1, 1, 2]))
    frames = np.stack([envs.step(np.full(3, 2 + step % 2)).observation for step in range(60)], axis=1)
    assert np.array_equal(frames[0], frames[1])
    assert not np.array_equal(frames[0], frames[2])


def test_episodes_open_with_up_to_30_no_op_frames():
    envs = make_envs(settings_for("Pong", "env_args.max_num_frames_per_episode=4"), 1)
    arrivals = [envs.reset(np.array([1]))] + [envs.step(np.array([0])) for _ in range(40)]
    no_ops = {arrival.info(0)["episode_frame_number"] for arrival in arrivals if arrival.first[0]}
    assert len(no_ops) > 8
    assert max(no_ops) <= 30


@pytest.mark.parametrize(
    ("game", "size", "actions"), [("Pong", "small", 6), ("Pong", "paper", 18), ("Skiing", "paper", 9)]
)
def test_action_sets_and_an_action_outside_them(game, size, actions):
    envs = make_envs(settings_for(game, f"size={size}"), 1)
    assert envs.spec.actions == actions
    with pytest.raises(ValueError, match="actions must lie"):
        envs.step(np.array([actions]))
