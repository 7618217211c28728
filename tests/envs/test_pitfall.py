from ngu.config.settings import AtariProtocol
from ngu.envs import pitfall
from ngu.envs.atari import SingleAtari

NOOP, RIGHT, LEFT = 0, 3, 4


def test_a_room_counts_once_in_an_episode():
    """The hero starts a few steps from the left edge."""
    game = SingleAtari(pitfall.ROM, AtariProtocol(noop_max=0))
    game.reset(seed=0)
    moves = [(NOOP, 5), (LEFT, 8), (RIGHT, 8), (LEFT, 8)]
    assert [[game.step(action) for _ in range(steps)][-1][4]["rooms"] for action, steps in moves] == [1, 2, 2, 2]
    game.reset()
    assert game.step(NOOP)[4]["rooms"] == 1
