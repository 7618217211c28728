import numpy as np
import pytest
from gymnasium import spaces
from helpers import Rig, tiny

from ngu.config.errors import BadInput
from ngu.envs.gym import make_gym
from ngu.envs.seeds import EVAL_SLOT, env_seeds


def box(*shape, dtype=np.uint8):
    return spaces.Box(0, 255, shape, dtype)


def with_spaces(**given):
    return make_gym("toys:Spaces-v0", given, 1)


@pytest.mark.parametrize(
    ("space", "image", "vector"),
    [
        (box(3, dtype=np.float64), None, 3),
        (box(dtype=np.float32), None, 1),
        (box(4, 3), None, 12),
        (box(9, 12), (9, 12, 1), 0),
        (box(210, 160, 3), (210, 160, 3), 0),
        (box(3, 64, 48), (64, 48, 3), 0),
        (box(10, 10, 16), (10, 10, 16), 0),
        (box(12, 8, 8), (8, 8, 12), 0),
        (spaces.Discrete(5, start=-2), None, 5),
        (spaces.MultiDiscrete([2, 3]), None, 5),
        (spaces.Tuple([spaces.MultiBinary(3), spaces.Discrete(2)]), None, 5),
        (spaces.Dict(a=box(2, dtype=np.float32), b=box(100, 100, 3), c=spaces.Text(4)), (100, 100, 3), 2 + 4 * 3),
    ],
    ids=str,
)
def test_the_encoder_follows_from_the_observation_space(space, image, vector):
    rig = Rig(tiny(env="toys:Spaces-v0").model_copy(update={"env_args": {"observation_space": space}}))
    assert (rig.probe.spec.image_shape, rig.probe.spec.vector_size) == (image, vector)
    assert (rig.learner.update(rig.batch()) > 0).all()


def test_a_flat_observation_holds_the_image_channels_last_and_then_the_rest():
    envs = with_spaces(observation_space=spaces.Dict(a=spaces.Discrete(3), b=box(2, 6, 7)))
    [flat] = envs.reset(np.array([0])).observation
    shown = envs.envs.envs[0].unwrapped.shown
    assert flat.tolist() == [*shown["b"].transpose(1, 2, 0).ravel(), *np.eye(3)[shown["a"]]]


def test_minigrids_cells_are_an_image_unless_ids_are_asked_for():
    spec = make_gym("MiniGrid-DoorKey-5x5-v0", {}, 1).spec
    assert (spec.image_shape, [block.kind for block in spec.blocks]) == ((7, 7, 3), ["text"])
    asked = make_gym("MiniGrid-DoorKey-5x5-v0", {}, 1, readings={"image": "ids"}).spec
    assert (asked.image_shape, [block.kind for block in asked.blocks]) == (None, ["grid", "text"])


def test_babyai_gives_its_cells_mission_and_direction():
    spec = make_gym("BabyAI-GoToLocal-v0", {}, 1).spec
    assert [(block.kind, block.shape) for block in spec.blocks] == [("grid", (7, 7, 3)), ("text", (128,))]
    assert (spec.parts[-1], spec.dtype, spec.actions) == (("direction", 4), "uint8", 7)


def test_an_observation_without_a_fixed_size_is_refused():
    with pytest.raises(BadInput, match="no fixed size"):
        with_spaces(observation_space=spaces.Sequence(box(2)))


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Discrete(3, start=-1), [-1, 0, 1]),
        (spaces.MultiDiscrete([2, 2], start=[0, 5]), [[0, 5], [0, 6], [1, 5], [1, 6]]),
        (spaces.MultiBinary(1), [[0], [1]]),
    ],
)
def test_every_discrete_action_can_be_taken(space, expected):
    envs = with_spaces(action_space=space)
    envs.reset(np.array([0]))
    for action in range(envs.spec.actions):
        envs.step(np.array([action]))
    assert np.array(envs.envs.envs[0].unwrapped.taken).tolist() == expected


def test_an_endless_environment_is_cut_off():
    assert with_spaces().envs.envs[0].spec.max_episode_steps == 27_000
    envs = with_spaces(max_episode_steps=1)
    envs.reset(np.array([0]))
    end = envs.step(np.array([0]))
    assert (end.last[0], end.terminal[0]) == (True, False)


def test_neighbouring_runs_share_no_seed():
    seeds = np.concatenate([env_seeds(run, EVAL_SLOT, 20_000) for run in [*range(100), 2**62 + 500]])
    assert len(np.unique(seeds)) == len(seeds)
    assert seeds.min() >= 0
    assert seeds.max() < 2**31
    assert np.diff(np.sort([env_seeds(run, 0, 1)[0] for run in range(100)])).min() > 10_000_000


def test_infos_of_mixed_types_keep_their_numbers():
    envs = make_gym("toys:Spaces-v0", {"max_episode_steps": 1}, 3)
    infos = [{"x": 0, "y": 1}, {"x": 0.7, "y": None}, {"x": np.nan, "y": np.True_}]
    for env, info in zip(envs.envs.envs, infos, strict=True):
        env.unwrapped.step = lambda _action, info=info: (0, 0.0, False, False, info)
    envs.reset(np.arange(3))
    end = envs.step(np.zeros(3, int))
    assert [end.info(env) for env in range(3)] == [{"x": 0, "y": 1}, {"x": 0.7}, {"y": 1}]
