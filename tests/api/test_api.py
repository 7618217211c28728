import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import TINY

from ngu import api
from ngu.config.text import read_pairs
from ngu.envs.seeds import EVAL_SLOT, env_seeds

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = re.findall(r"```python\n(.*?)```", (DOCS / "api.md").read_text(), re.DOTALL)


def run_example(index):
    names = {}
    exec(EXAMPLES[index], names)
    return names


def test_the_docs_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(EXAMPLES) == 5
    acting, noise, bonus, wrapped, stopped = map(run_example, range(5))
    assert api.evaluations(stopped["run"])[-1].frames > 10_000
    assert 6000 < stopped["episodes"][-1].frames < 50_000
    assert acting["scores"].frames >= 6000
    assert acting["total"] >= 8  # no CartPole episode is shorter
    assert not noise["noisy"][0].equal(noise["noisy"][1])
    assert noise["plain"][0].equal(noise["plain"][1])
    assert noise["layer"].weight_sigma.grad.any()
    assert min(bonus["rewards"]) > -1
    assert {"inverse_loss", "rnd_loss"} <= bonus["losses"].keys()
    assert wrapped["env"].losses["inverse_loss"] > 0 < wrapped["info"]["intrinsic_reward"]


@pytest.mark.parametrize(
    ("env", "arguments"),
    [("MiniGrid-Empty-5x5-v0", {}), ("CartPole-v1", {}), ("Pong", {"max_num_frames_per_episode": 400})],
)
def test_a_loaded_agent_plays_the_episode_that_eval_plays(tmp_path, env, arguments):
    settings = read_pairs(TINY, "--set") | {"evaluator.epsilon": 0.3, "actor.envs": 1, "evaluator.episodes": 1}
    run = api.train(env, frames=300, run_dir=tmp_path / "run", settings=settings, env_args=arguments, serial=True)
    scores, agent = api.evaluate(run, 1, seed=3, mixture="explore"), api.load(run, mixture="explore", seed=3)
    game = agent.make_env()
    observation, _ = game.reset(seed=int(env_seeds(3, EVAL_SLOT, 1)[0]))
    rewards, bonuses, over = [0.0], [], False
    while not over:
        observation, reward, terminated, truncated, _ = game.step(agent.act(observation, rewards[-1]))
        rewards.append(reward)
        bonuses.append(agent.intrinsic_reward)
        over = terminated or truncated
    assert (sum(rewards), len(rewards) - 1) == (scores.scores[0], scores.lengths[0])
    assert bonuses[0] == 0 < max(bonuses)


def test_the_bonus_pays_less_for_a_revisit_until_the_next_episode():
    space = gymnasium.spaces.Discrete(20)
    bonus = api.NGUBonus(space, gymnasium.spaces.Discrete(2), settings={"bonus.lifelong": False})
    walk = [bonus.reward([state], state == 0)[0] for state in range(20)]
    again = [bonus.reward([19], False)[0] for _ in range(12)]
    assert walk[0] == 0
    assert again[-1] == pytest.approx(1 / (np.sqrt(10) + 0.001))
    assert min(walk[1:]) > 2 * again[-1]
    bonus.reward([0], True)
    assert bonus.reward([19], False)[0] > 2 * again[-1]


def test_bad_input_is_named(tmp_path):
    with pytest.raises(api.BadInput, match="Did you mean CartPole-v1"):
        api.train("CartPol-v1")
    with pytest.raises(api.BadInput, match="not a run folder"):
        api.load(tmp_path)
    for wrong, cause in (({"env_args": {"x": None}}, "NoneType"), ({"settings": {"seed": 2}}, "seed=")):
        with pytest.raises(api.BadInput, match=cause):
            api.train("CartPole-v1", **wrong)


def test_environment_arguments_in_the_settings_are_kept_and_a_tuple_resumes(tmp_path):
    settings = read_pairs(TINY, "--set") | {"env_args": {"is_slippery": False}}
    for frames in (20, 40):
        given = {"env_args": {"desc": ("SF", "FG")}, "settings": settings, "frames": frames}
        run = api.train("FrozenLake-v1", run_dir=tmp_path / "run", serial=True, **given)
    assert api.load(run).settings.env_args == {"is_slippery": False, "desc": ["SF", "FG"]}
