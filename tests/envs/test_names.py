import csv
from importlib import resources

import pytest

from ngu.envs.baselines import human_normalised
from ngu.envs.names import atari_roms, identify


@pytest.mark.parametrize(
    ("text", "name", "noted"),
    [
        ("MontezumaRevenge", "MontezumaRevenge", False),
        ("montezuma_revenge", "MontezumaRevenge", False),
        ("MontezumaRevengeNoFrameskip-v4", "MontezumaRevenge", False),
        ("ALE/MontezumaRevenge-v5", "MontezumaRevenge", True),
        ("ale_py:ALE/Pong-v5", "Pong", True),
        ("PongDeterministic-v4", "Pong", True),
        ("Q*bert", "Qbert", False),
        ("Blackjack", "Blackjack", False),
        ("Blackjack-v1", "Blackjack-v1", False),
        ("cartpole", "CartPole-v1", False),
        ("MiniGrid-DoorKey-8x8-v0", "MiniGrid-DoorKey-8x8-v0", False),
        ("toys:Recall-v0", "toys:Recall-v0", False),
    ],
)
def test_spellings(text, name, noted):
    found = identify(text)
    assert (found.name, "repeat_action_probability" in found.note) == (name, noted)


def test_every_game_is_known_by_its_rom_and_every_baseline_by_its_game():
    assert len(atari_roms()) > 100
    assert all(identify(rom).name == name for name, rom in atari_roms().items())
    table = list(csv.DictReader(resources.files("ngu.envs").joinpath("atari57.csv").read_text().splitlines()))
    assert [human_normalised(identify(row["game"]).name, float(row["human"])) for row in table] == [1] * 57


def test_human_normalised_scores():
    assert human_normalised("Pong", -20.7) == 0
    assert human_normalised("Pong", 21) == pytest.approx(41.7 / 35.3)
    assert human_normalised("CartPole-v1", 500) is None
