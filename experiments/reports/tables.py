"""A report's numbers, as tables that become both HTML and CSV."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ...envs.baselines import human_normalised
from ...envs.names import is_atari
from .ranking import Aggregate
from .records import Collection, Group, differing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]

    def as_csv(self) -> str:
        """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
        text = io.StringIO()
        csv.writer(text).writerows(
            [
                f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
                for cell in row
            ]
            for row in [self.columns, *self.rows]
        )
        return text.getvalue()


def scores(collection: Collection) -> Table:
    rows = []
    for group in collection.groups:
        found = group.scores
        mean = fmean(found) if found else None
        normalised = None if mean is None else human_normalised(group.env, mean)
        frames = min(run.frames for run in group.runs)
        spread = min(found, default=None), max(found, default=None)
        rows.append([group.env, group.label, len(found), frames, mean, *spread, normalised, group.runs[0].basis])
    return Table(
        ["environment", "agent", "seeds", "frames", "mean", "lowest", "highest", "human_normalised", "basis"], rows
    )


def runs(collection: Collection) -> Table:
    rows = []
    for group in collection.groups:
        for run in group.runs:
            value = run.score
            normalised = None if value is None else human_normalised(group.env, value)
            facts = run.settings.seed, run.state, run.frames, run.seconds / 60
            rows.append([group.env, group.label, *facts, value, normalised, run.path.name])
    return Table(
        ["environment", "agent", "seed", "state", "frames", "minutes", "score", "human_normalised", "folder"], rows
    )


def intervals(found: list[Aggregate]) -> Table:
    rows = [[a.name, label, e.seeds, e.iqm, e.low, e.high] for a in found for label, e in a.estimates.items()]
    return Table(["scores", "agent", "seeds", "interquartile_mean", "low", "high"], rows)


def protocols(collection: Collection) -> Table:
    """One row for each protocol, with the environments that ran under it."""
    envs = defaultdict(dict)
    for run in collection.runs:
        words = ", ".join(f"{key} = {value}" for key, value in run.protocol.items())
        envs[words or "the environment's own defaults"][run.settings.env] = None
    return Table(["environments", "protocol"], [[", ".join(names), words] for words, names in envs.items()])


def settings(collection: Collection) -> Table:
    """The settings that differ between the agents on an environment. Atari games that agree share their rows."""
    labels = list(dict.fromkeys(group.label for group in collection.groups))
    envs = defaultdict(list)
    for env, groups in collection.by_env().items():
        own = {group.label: _settings_of(group) for group in groups}
        for key in differing(list(own.values())):
            values = tuple(own[label].get(key, "unset") if label in own else "" for label in labels)
            envs[is_atari(env) or env, key, values].append(env)
    rows = [[", ".join(names), key, *values] for (_, key, values), names in envs.items() if key != "agent"]
    return Table(["environments", "setting", *labels], rows)


def _settings_of(group: Group) -> dict[str, str]:
    """Its runs may differ in what a resume may change."""
    return {
        key: " or ".join(dict.fromkeys(str(run.unseeded[key]) for run in group.runs)) for key in group.runs[0].unseeded
    }
