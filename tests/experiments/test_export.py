import json
import re
import zlib
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import unruly
from helpers import SUPPORT, TINY, sets

from ngu import api
from ngu.actors.player import Player
from ngu.config import extras
from ngu.config.text import read_pairs
from ngu.envs.batch import EnvBatch
from ngu.envs.make import make_plain
from ngu.tracking.folder import RunFolder

SHORT_GAME = ["env_args.max_num_frames_per_episode=800", "evaluator.epsilon=0", "noise.random_steps=0"]
SHORT_GAME += ["actor.envs=2", "evaluator.share=0"]


def trained(folder, env, agent, *pairs):
    settings = read_pairs([*TINY, "evaluator.share=0", *pairs], "--set")
    frames = settings.pop("frames", 300)
    return api.train(env, agent=agent, frames=frames, run_dir=folder, settings=settings, serial=True)


def tokens(text, form):
    pattern = re.search(r"regular expression (.*) \. ", form["tokens"])[1]
    ids = [1 + zlib.crc32(word.encode()) % 1048575 for word in re.findall(pattern, text)]
    return ids + [0] * (form["shape"][0] - len(ids))


def play(file, env, seed, episodes):
    """Knowing only what the metadata says. Gives each step's action and values."""
    session = onnxruntime.InferenceSession(file)
    about = {key: json.loads(session.get_modelmeta().custom_metadata_map[key]) for key in ("state", "observation")}
    steps = []
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else seed)
        state = {name: np.zeros(**form) for name, form in about["state"].items()}
        action, reward, over = np.array(0), 0.0, False
        while not over:
            inputs = {"reward": np.array(reward, np.float32), "previous_action": action}
            for name, form in about["observation"].items():
                value = observation[form["path"][0]] if form["path"] else observation
                inputs[name] = np.asarray(tokens(value, form) if "tokens" in form else value, form["dtype"])
            action, q, *after = session.run(["action", "q_values", *(f"next_{name}" for name in state)], inputs | state)
            state = dict(zip(state, after, strict=True))
            steps.append((int(action), q))
            observation, reward, terminated, truncated, _ = env.step(int(action))
            over = terminated or truncated
    return steps


@pytest.mark.parametrize(
    ("env", "agent", "pairs"),
    [
        ("CartPole-v1", "ngu", ["bonus.memory_size=12"]),
        ("BabyAI-GoToLocal-v0", "ngu", []),
        ("Breakout", "ngu", ["frames=1600", *SHORT_GAME]),
        ("Breakout", "agent57", ["frames=1600", *SHORT_GAME]),
        ("CartPole-v1", "rnd", ["learner.reward_factor=3", "learner.reward_size=0"]),
        ("CartPole-v1", "rnd", ["bonus.rescore=false"]),
        ("CartPole-v1", "icm", ["network.trunks=2"]),
        ("CartPole-v1", "noisy-dueling", []),
        ("CartPole-v1", "a3c", []),
        ("CartPole-v1", "nec", []),
    ],
)
def test_whole_episodes_under_onnxruntime_are_those_of_ngu_eval(ngu, monkeypatch, env, agent, pairs):
    run, episodes = trained("run", env, agent, *pairs), 2 if env == "CartPole-v1" else 1
    assert ngu("export", run, "out/policy.onnx").status == 0
    seeds, seen, reset, decide = [], [], EnvBatch.reset, Player.decide

    def watched(player):
        moment = decide(player)
        seen.extend([] if moment.rows["last"][0] else [(int(player.action[0]), moment.q[0])])
        return moment

    monkeypatch.setattr(EnvBatch, "reset", lambda self, given: seeds.extend(given) or reset(self, given))
    monkeypatch.setattr(Player, "decide", watched)
    lengths = json.loads(ngu("eval", run, "--episodes", episodes, "--json").out)["lengths"]
    with closing(make_plain(RunFolder(run).settings())) as plain:
        steps = play("out/policy.onnx", plain, int(seeds[0]), episodes)
    assert len(steps) == sum(lengths)
    assert [action for action, _ in steps] == [action for action, _ in seen]
    atol = 1e-4 if (env, agent) == ("Breakout", "agent57") else 2e-5
    np.testing.assert_allclose([q for _, q in steps], [q for _, q in seen], atol=atol, rtol=1e-4)


def test_the_manuals_loop_plays_the_file_and_bad_requests_are_refused(ngu, monkeypatch):
    run = trained("run", "CartPole-v1", "ngu")
    about = api.export(run, "policy.onnx", mixture="explore")
    assert (about["mixture"], about["actions"], about["state"]["state"]["shape"]) == (3, [0, 1], [2, 16])
    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (SUPPORT.parents[1] / "docs/keep-and-carry-on.md").read_text(), re.S)[1],
        names,
    )
    agent, env = api.load(run, mixture="explore"), gymnasium.make("CartPole-v1")
    observation, reward, length, over = env.reset(seed=0)[0], 0.0, 0, False
    while not over:
        observation, reward, over, *_ = env.step(agent.act(observation, reward))
        length += 1
    assert names["total"] == length

    refused = ngu("export", run, "policy.pt")
    assert (refused.status, ".onnx" in refused.err) == (2, True)
    monkeypatch.setitem(extras.EXTRAS, "onnx", ("not_installed_onnx",))
    refused = ngu("export", run, "other.onnx")
    assert (refused.status, "pip install" in refused.err, "[onnx]" in refused.err) == (2, True, True)
    assert not Path("other.onnx").exists()


def test_the_trial_bears_with_an_environment_as_training_does(ngu, monkeypatch):
    monkeypatch.setattr(unruly, "HOOKS", {"pay": lambda *_: np.ones(1)})
    run = trained("run", "unruly:Stumbling-v0", "r2d2", "frames=8", "env_args.step=0.05", "env_args.reset=0.1")
    result = ngu("export", run, "policy.onnx")
    assert (result.status, Path("policy.onnx").exists()) == (0, True), result.err


def test_a_users_bonus_is_refused_only_where_the_network_reads_it(ngu):
    Path("own_export_bonus.py").write_text("from ngu.memory.bonus import Bonus\n\nclass Mine(Bonus):\n    pass\n")
    own = "bonus.kind=own_export_bonus:Mine"
    for folder, more in ("lstm", []), ("plain", ["network.recurrent=false"]):
        assert not ngu(
            "train", "CartPole-v1", "--serial", "--frames", 60, "--run-dir", folder, *sets(*TINY, own, *more)
        ).status
    refused = ngu("export", "lstm", "policy.onnx")
    assert (refused.status, "own_export_bonus:Mine" in refused.err, Path("policy.onnx").exists()) == (2, True, False)
    assert ngu("export", "plain", "policy.onnx").status == 0
