from helpers import TINY

from ngu import api
from ngu.config.text import read_pairs
from ngu.envs.atari import SingleAtari
from ngu.experiments.evaluation import scoring


def test_atari_episodes_side_by_side_each_have_a_seed_and_a_game_of_their_own(tmp_path, monkeypatch):
    settings = read_pairs(TINY, "--set") | {"actor.envs": 1}
    run = api.train("Pong", agent="dqn", frames=40, run_dir=tmp_path / "run", settings=settings, serial=True)
    steps = {}

    def advance(game, action):
        """The games last 2, 5 and 8 steps, and a step pays 1."""
        seed = game.np_random_seed
        steps[seed] = steps.get(seed, 0) + 1
        return 1.0, steps[seed] == 2 + 3 * list(steps).index(seed), False

    monkeypatch.setattr(SingleAtari, "advance", advance)
    monkeypatch.setattr(scoring, "MAX_GAMES", 2)
    scores = api.evaluate(run, 3)
    assert scores.scores == scores.lengths == list(steps.values()) == [2, 5, 8]
