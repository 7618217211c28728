"""The wrappers that pay NGU's bonus to another library's agent."""

import re
import runpy

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from helpers import EXAMPLES
from toys import Spaces

from ngu.api import BadInput, NGUReward, VectorNGUReward

EPISODIC = {"bonus.lifelong": False}
EAGER = {"train_every": 8, "batch_size": 8}


class Still(gymnasium.Env):
    """One view, in an array that it reuses, until an ending shows another. Each step pays 3."""

    observation_space = spaces.Box(0, 1, (2,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, length=4):
        self.length, self.view = length, np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        self.steps, self.view[:] = 0, 0
        return self.view, {}

    def step(self, action):
        self.steps += 1
        over = self.steps == self.length
        self.view[:] = over
        return self.view.copy() if over else self.view, 3, over and self.length % 2 == 0, over, {"steps": self.steps}


class Echo(Spaces):
    """Shows the last action, and ends at every third step."""

    def __init__(self, actions):
        super().__init__(spaces.flatten_space(actions), actions)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.observation_space.low, {}

    def step(self, action):
        self.steps += 1
        return spaces.flatten(self.action_space, action), 0.0, self.steps == 3, False, {}


def expected(length):
    """A view that the memory holds n times pays 1 / (sqrt(n) + c). The ending is new, and pays the cap."""
    return [*(1 / (np.sqrt(np.arange(1, length)) + 0.001)), 5]


def play(env, steps=40):
    env.reset(seed=1)
    env.action_space.seed(1)
    bonuses = []
    for _ in range(steps):
        *_, terminated, truncated, info = env.step(env.action_space.sample())
        bonuses.append(info["intrinsic_reward"])
        if not isinstance(env, VectorNGUReward) and (terminated or truncated):
            env.reset()
    return np.array(bonuses)


def pole(**options):
    return NGUReward(gymnasium.make("CartPole-v1"), **(EAGER | options))


@pytest.mark.parametrize("inner", [Still, lambda: gymnasium.wrappers.Autoreset(Still())])
def test_a_step_pays_both_parts_and_an_episode_starts_afresh(inner):
    env = NGUReward(inner(), 0.5, settings=EPISODIC)
    env.reset()
    for _ in range(2):
        for steps, bonus in enumerate(expected(4), 1):
            _, reward, *_, info = env.step(0)
            assert info == {"steps": steps, "extrinsic_reward": 3, "intrinsic_reward": pytest.approx(bonus)}
            assert reward == pytest.approx(3 + 0.5 * bonus)
        assert env.reset() if inner is Still else env.step(0)[1] == 0


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_pays_each_copy_for_its_own_episodes(mode):
    lengths = 3, 4, 1
    inner = SyncVectorEnv([lambda length=length: Still(length) for length in lengths], copy=False, autoreset_mode=mode)
    SyncVectorEnv([Still])  # in another mode
    envs, paid = VectorNGUReward(inner, 0.5, settings=EPISODIC), []
    envs.reset()
    for _ in range(12):
        _, rewards, terminated, truncated, info = envs.step(np.zeros(3, int))
        np.testing.assert_allclose(rewards, info["extrinsic_reward"] + 0.5 * info["intrinsic_reward"])
        np.testing.assert_array_equal(info["extrinsic_reward"], 3 * (info["intrinsic_reward"] > 0))
        assert info["_intrinsic_reward"].all()
        paid.append(info["intrinsic_reward"])
        if mode == AutoresetMode.DISABLED:
            envs.reset(options={"reset_mask": terminated | truncated})
    for length, bonuses in zip(lengths, np.transpose(paid), strict=True):
        episode = expected(length) + [0] * (mode == AutoresetMode.NEXT_STEP)
        np.testing.assert_allclose(bonuses, np.resize(episode, 12), rtol=1e-3)


@pytest.mark.parametrize(
    ("actions", "mode"),
    [
        (spaces.Discrete(3, start=-1), AutoresetMode.NEXT_STEP),
        (spaces.MultiDiscrete([2, 2], start=[5, -1]), AutoresetMode.SAME_STEP),
        (spaces.MultiBinary(2), AutoresetMode.SAME_STEP),
    ],
)
def test_the_embedding_learns_from_real_transitions_alone(actions, mode):
    """A transition into another episode's opening would hide its action."""
    inner = SyncVectorEnv([lambda: Echo(actions)] * 4, autoreset_mode=mode)
    envs = VectorNGUReward(inner, settings=EPISODIC | {"bonus.learning_rate": 0.01}, train_every=4)
    with torch.inference_mode():
        play(envs, 60)
    assert envs.losses["inverse_accuracy"] == 1


def test_a_seed_repeats_and_no_global_generator_moves():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    same, again, other = (play(pole(seed=seed)) for seed in (1, 1, 2))
    assert same.tolist() == again.tolist() != other.tolist()
    assert before[0].equal(torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()


def test_a_frozen_bonus_stays_as_it_was_saved_and_a_loaded_one_pays_the_same(tmp_path):
    env, files = pole(buffer_size=8, batch_size=1, train_every=1), [tmp_path / "new" / name for name in "abcd"]
    play(env)
    env.save(files[0])
    env.training = False
    frozen = play(env)
    env.save(files[1])
    assert files[0].read_bytes() == files[1].read_bytes()

    loaded = pole(seed=7, training=False)
    assert play(loaded).tolist() != frozen.tolist()
    loaded.load(files[0])
    assert play(loaded).tolist() == frozen.tolist()
    loaded.save(files[2])
    assert files[2].read_bytes() == files[0].read_bytes()

    many = VectorNGUReward(gymnasium.make_vec("CartPole-v1", 2), **EAGER)
    many.load(files[0])
    play(many, 8)
    many.save(files[3])
    assert files[3].read_bytes() != files[0].read_bytes()


def test_a_file_that_does_not_fit_is_refused_and_changes_nothing(tmp_path):
    env = pole(training=False)
    env.save(tmp_path / "before")
    NGUReward(Still()).save(tmp_path / "other")
    (tmp_path / "cut").write_bytes((tmp_path / "before").read_bytes()[:-9])
    for name, cause in (("other", "these spaces"), ("cut", "Cannot read"), ("absent", "Cannot read")):
        with pytest.raises(BadInput, match=cause):
            env.load(tmp_path / name)
    env.save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: NGUReward(gymnasium.make("Pendulum-v1")), "continuous actions"),
        (lambda: NGUReward(SyncVectorEnv([Still])), "Use VectorNGUReward"),
        (lambda: VectorNGUReward(Still()), "Use NGUReward"),
        (lambda: pole(beta=float("nan")), "beta cannot be nan"),
        (lambda: pole(train_every=0), "train_every cannot be 0"),
        (lambda: pole(buffer_size=7), "at least 8"),
        (lambda: pole(settings={"bonus.kind": "icm"}), "Leave bonus.kind out"),
        (lambda: pole(settings={"bonus.neighbors": 3}), "Did you mean bonus.neighbours"),
    ],
)
def test_bad_input_is_named(build, cause):
    with pytest.raises(BadInput, match=cause):
        build()


def test_minigrids_dict_is_read_in_a_vector_and_a_wrapped_environment_is_rebuilt_from_its_spec():
    envs = VectorNGUReward(gymnasium.make_vec("minigrid:MiniGrid-Empty-5x5-v0", 2), **EAGER)
    assert play(envs, 8).all()
    assert envs.losses.keys() >= {"inverse_loss", "rnd_loss"}
    env = pole(seed=3)
    assert play(gymnasium.make(env.spec), 10).tolist() == play(env, 10).tolist()


def test_ppo_trains_with_and_without_the_bonus(capsys):
    example = runpy.run_path(str(EXAMPLES / "sb3_ppo.py"))
    example["main"](["--task", "MiniGrid-MultiRoom-N2-S4-v0", "--frames", "1024"])
    runs = re.findall(r"beta ([\d.]+): solved (\d+) of (\d+)", capsys.readouterr().out)
    assert [beta for beta, *_ in runs] == ["0", "0.002"]
    assert runs[0][1:] == runs[1][1:]  # the first rollout is the same play, and the bonus is not in the score
    assert int(runs[0][1]) < 16 <= int(runs[0][2])

    env = pole()
    example["PPO"]("MlpPolicy", env, n_steps=64, n_epochs=1, device="cpu").learn(64)
    assert env.losses
