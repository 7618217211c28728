"""What each swept setting did to the score."""

from collections import defaultdict
from statistics import fmean
from typing import Any, NamedTuple

from .formats import Table
from .records import Collection, Group


class Effect(NamedTuple):
    """One value of one setting, for one agent on one environment."""

    agent: str
    setting: str
    value: str
    groups: list[Group]  # one for each combination of the other swept settings

    @property
    def scores(self) -> list[float]:
        return [score for group in self.groups for score in group.scores]

    @property
    def mean(self) -> float:
        """Each combination weighs the same, however many of its seeds have run."""
        return fmean(fmean(group.scores) for group in self.groups)


def effects(groups: list[Group]) -> list[Effect]:
    """Of the groups on one environment, with each setting's values in order."""
    found: dict[tuple[str, str], dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
    values: dict[str, Any] = {}
    for group in groups:
        for key, value in group.runs[0].swept.items() if group.scores else ():
            found[key, group.unswept][str(value)].append(group)
            values[str(value)] = (0, value) if isinstance(value, int | float) else (1, str(value))
    return [
        Effect(agent, key, text, own[text])
        for (key, agent), own in sorted(found.items())
        for text in sorted(own, key=values.__getitem__)
    ]


def as_table(collection: Collection) -> Table:
    rows = []
    for groups in collection.by_task().values():
        for each in effects(groups):
            spread = len(each.scores), each.mean, min(each.scores), max(each.scores)
            rows.append([groups[0].env, each.agent, each.setting, each.value, *spread, groups[0].protocol])
    return Table(["environment", "agent", "setting", "value", "runs", "mean", "lowest", "highest", "protocol"], rows)
