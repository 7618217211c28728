import numpy as np
import pytest
from helpers import settings_for

from ngu.envs.make import make_envs


@pytest.mark.parametrize(("game", "limit", "steps"), [("Breakout", 108_000, 420), ("MontezumaRevenge", 402, 210)])
def test_the_evaluators_environment_matches_the_actors(game, limit, steps):
    settings = settings_for(game, "env_args.noop_max=0", f"env_args.max_num_frames_per_episode={limit}")
    vector, single = make_envs(settings, 1), make_envs(settings, 1, single=True)
    assert vector.spec == single.spec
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


@pytest.mark.parametrize("single", [False, True])
def test_episodes_open_with_up_to_30_no_op_frames(single):
    envs = make_envs(settings_for("Pong", "env_args.max_num_frames_per_episode=4"), 1, single=single)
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
