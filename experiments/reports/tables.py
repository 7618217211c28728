"""A report's numbers, as tables."""

from collections import defaultdict
from statistics import fmean

from ...envs.baselines import human_normalised
from ...envs.names import is_atari
from .formats import FORMULA_STARTS, Table  # noqa: F401
from .ranking import Aggregate
from .records import Collection, Group, Record, differing


def scores(collection: Collection) -> Table:
    rows = []
    for group in collection.groups:
        found = group.scores
        mean = fmean(found) if found else None
        normalised = None if mean is None else human_normalised(group.env, mean)
        frames = min(run.frames for run in group.runs)
        spread = min(found, default=None), max(found, default=None)
        notes = group.runs[0].basis, group.protocol, _cut(group.runs)
        rows.append([group.env, group.label, len(found), frames, mean, *spread, normalised, *notes])
    columns = ["environment", "agent", "seeds", "frames", "mean", "lowest", "highest", "human_normalised", "basis"]
    return Table([*columns, "protocol", "episodes_cut"], rows)


def runs(collection: Collection) -> Table:
    rows = []
    for group in collection.groups:
        for run in group.runs:
            value = run.score
            normalised = None if value is None else human_normalised(group.env, value)
            facts = run.settings.seed, run.state, run.frames, run.seconds / 60
            rows.append([group.env, group.label, *facts, value, normalised, run.path.name, group.protocol, _cut([run])])
    columns = ["environment", "agent", "seed", "state", "frames", "minutes", "score", "human_normalised", "folder"]
    return Table([*columns, "protocol", "episodes_cut"], rows)


def intervals(found: list[Aggregate]) -> Table:
    rows = [
        [a.name, label, e.seeds, e.iqm, e.low, e.high, a.protocol] for a in found for label, e in a.estimates.items()
    ]
    return Table(["scores", "agent", "seeds", "interquartile_mean", "low", "high", "protocol"], rows)


def protocols(collection: Collection) -> Table:
    """One row for each protocol, with the environments that ran under it."""
    envs = defaultdict(dict)
    for run in collection.runs:
        words = ", ".join(
            f"{key} = {value}" for key, value in run.protocol.items() if (key, value) != ("name", run.protocol_name)
        )
        envs[words or "the environment's own defaults", run.protocol_name][run.settings.env] = None
    return Table(["environments", "protocol", "name"], [[", ".join(names), *words] for words, names in envs.items()])


def settings(collection: Collection) -> Table:
    """The settings that differ between the agents on an environment. Atari games that agree share their rows."""
    labels = list(dict.fromkeys(group.label for group in collection.groups))
    envs = defaultdict(list)
    for task, groups in collection.by_task().items():
        own = {group.label: _settings_of(group) for group in groups}
        for key in differing(list(own.values())):
            values = tuple(own[label].get(key, "unset") if label in own else "" for label in labels)
            envs[is_atari(groups[0].env) or task, key, values].append(task)
    rows = [[", ".join(names), key, *values] for (_, key, values), names in envs.items() if key != "agent"]
    return Table(["environments", "setting", *labels], rows)


def _cut(runs: list[Record]) -> str:
    """How many of the episodes behind their scores a limit ended. Empty if none is known to have."""
    cut = sum(run.cut for run in runs)
    return f"{cut} of {sum(run.episodes for run in runs)}" if cut else ""


def _settings_of(group: Group) -> dict[str, str]:
    """Its runs may differ in what a resume may change."""
    return {
        key: " or ".join(dict.fromkeys(str(run.unseeded[key]) for run in group.runs)) for key in group.runs[0].unseeded
    }
