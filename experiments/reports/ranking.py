"""Which agents a report compares on which environments, and whether it may rank them."""

from collections import defaultdict
from dataclasses import dataclass

from ...envs.baselines import human_normalised
from .records import Collection, Group
from .statistics import Estimate, estimate, verdict

BUDGET_TOLERANCE = 1.1  # runs count as equally long within this factor


@dataclass(frozen=True)
class Aggregate:
    """One comparison: on a lone environment's raw scores, or over the Atari games' human-normalised ones."""

    name: str
    estimates: dict[str, Estimate]
    verdict: str
    protocol: str = ""

    @property
    def title(self) -> str:
        return self.name + f", protocol {self.protocol}" * bool(self.protocol)


def aggregates(collection: Collection) -> list[Aggregate]:
    """Each protocol has its own."""
    protocols: dict[str, dict[str, list[Group]]] = defaultdict(dict)
    for groups in collection.by_task().values():
        protocols[groups[0].protocol][groups[0].env] = groups
    return [each for name, own in protocols.items() for each in _under(name, own, not collection.not_started)]


def _under(protocol: str, every: dict[str, list[Group]], all_started: bool) -> list[Aggregate]:
    """Only the games that every Atari agent has a score on are pooled."""
    scored = {env: [group for group in groups if group.scores] for env, groups in every.items()}
    games = {env: groups for env, groups in scored.items() if groups and human_normalised(env, 0) is not None}
    labels = {group.label for groups in games.values() for group in groups}
    pooled = [env for env, groups in games.items() if {group.label for group in groups} == labels]
    name = f"{pooled[0] if len(pooled) == 1 else f'{len(pooled)} Atari games'}, human-normalised"
    parts = [(name, pooled, True)] if pooled else []
    parts += [(f"{env}, raw", [env], False) for env, groups in scored.items() if groups and env not in pooled]
    results = []
    for name, envs, normalise in parts:
        by_label, groups = defaultdict(list), [group for env in envs for group in scored[env]]
        for group in groups:
            found = [human_normalised(group.env, score) for score in group.scores] if normalise else group.scores
            by_label[group.label].append(found)
        estimates = {label: estimate(own) for label, own in by_label.items()}
        said = verdict(estimates, fair=all_started and all(_comparable(every[env]) for env in envs))
        if any(group.runs[0].basis.startswith("training") for group in groups):
            said += " This goes by training episodes, which count an agent's exploration against it."
        if any(run.cut for group in groups for run in group.runs):
            said += " These scores include episodes that were cut short."
        results.append(Aggregate(name, estimates, said, protocol))
    return results


def _comparable(groups: list[Group]) -> bool:
    """Whether all the runs are finished and scored, and equally long in frames or in time."""
    runs = [run for group in groups for run in group.runs]
    lengths = [run.frames for run in runs], [run.seconds for run in runs]
    whole = all(run.state == "finished" and run.score is not None for run in runs)
    return whole and any(max(each) <= BUDGET_TOLERANCE * min(each) for each in lengths)
