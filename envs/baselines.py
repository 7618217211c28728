"""Random and human Atari-57 scores, from the Agent57 paper (Badia et al., arXiv 2003.13350)."""

import csv
from importlib import resources

from .names import atari_roms


def human_normalised(env: str, score: float) -> float | None:
    """0 at the random score and 1 at the human one; None outside Atari-57."""
    table = resources.files(__package__ or "").joinpath("atari57.csv").read_text("utf-8")
    for row in csv.DictReader(table.splitlines()):
        if row["game"] == atari_roms().get(env):
            return (score - float(row["random"])) / (float(row["human"]) - float(row["random"]))
    return None
