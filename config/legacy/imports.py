"""The import paths of earlier releases. An old path loads nothing until it is used."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# For each released module that is gone or has lost names: the modules that hold them now.
MOVED = {
    "actors.actor": ["config.legacy.tables"],
    "actors.follower": ["actors.follower"],
    "actors.player": ["agents.window"],
    "actors.rollouts": ["agents.actor_critic.adder"],
    "actors.sequences": ["agents.adder", "agents.q_learning.adder", "agents.episodic_control.adder"],
    "actors.window": ["agents.window"],
    "agents.actor_critic": ["agents.actor_critic.loss"],
    "agents.agent": ["config.legacy.tables", "models.network"],
    "agents.episodic_control": ["agents.episodic_control.loss"],
    "agents.loss": ["agents.q_learning.loss"],
    "agents.mixtures": ["agents.exploration.mixtures"],
    "agents.policy": ["agents.policy", "config.legacy.tables"],
    "agents.td": ["agents.q_learning.td"],
    "agents.wander": ["agents.exploration.random_actions"],
    "cli.main": [
        "cli.app",
        "cli.commands.train",
        "cli.commands.config",
        "cli.commands.evaluate",
        "cli.commands.study",
        "cli.commands.machine",
        "cli.commands.nodes",
    ],
    "cluster.address": ["cluster.ray.address"],
    "cluster.child": ["cluster.supervision.child"],
    "cluster.interruption": ["cluster.supervision.interruption"],
    "cluster.local_ray": ["cluster.ray.local"],
    "cluster.machine": ["cluster.machine"],
    "cluster.membership": ["cluster.ray.membership"],
    "cluster.nodes": ["cluster.ray.nodes"],
    "cluster.placement": ["cluster.ray.placement"],
    "cluster.ray_environment": ["cluster.ray.environment"],
    "cluster.ray_hosted": ["cluster.ray.hosted"],
    "cluster.ray_metrics": ["cluster.ray.metrics"],
    "cluster.ray_players": ["cluster.ray.players"],
    "cluster.ray_roles": ["cluster.ray.roles"],
    "cluster.ray_workers": [
        "cluster.ray.workers.base",
        "cluster.ray.workers.replay",
        "cluster.ray.workers.learner",
        "cluster.ray.workers.players",
        "cluster.ray.weights",
    ],
    "cluster.reaper": ["cluster.ray.reaper"],
    "cluster.redis_weights": ["cluster.weights.redis"],
    "cluster.remote_ray": ["cluster.ray.remote"],
    "cluster.restarts": ["cluster.supervision.restarts"],
    "cluster.user_code": ["cluster.ray.user_code"],
    "cluster.weights": ["cluster.weights.channel"],
    "config.bandit": ["agents.exploration.bandit"],
    "config.messages": ["agents.messages"],
    "config.resolve": ["config.layers", "config.legacy.settings"],
    "config.settings": [
        "config.settings.types",
        "agents.actor_critic.algorithm",
        "agents.episodic_control.algorithm",
        "config.legacy.tables",
    ],
    "envs.batch": ["envs.batch"],
    "experiments.curves": ["experiments.reports.curves"],
    "experiments.figures": ["experiments.reports.figures"],
    "experiments.film": ["experiments.evaluation.film"],
    "experiments.paths": ["experiments.evaluation.paths"],
    "experiments.pictures": ["experiments.evaluation.pictures"],
    "experiments.plan": ["experiments.studies.plan"],
    "experiments.ranking": ["experiments.reports.ranking"],
    "experiments.records": ["experiments.reports.records"],
    "experiments.report": ["experiments.reports.page"],
    "experiments.room": ["experiments.studies.schedule"],
    "experiments.scoring": ["experiments.evaluation.scoring"],
    "experiments.statistics": ["experiments.reports.statistics"],
    "experiments.study": ["experiments.studies.run"],
    "experiments.tables": ["experiments.reports.tables"],
    "experiments.visits": ["experiments.evaluation.visits"],
    "learner.learner": ["config.legacy.tables"],
    "learner.sparse": ["agents.episodic_control.optimiser"],
    "memory.dictionary": ["agents.episodic_control.dictionary"],
    "memory.episodic": ["memory.ngu.episodic"],
    "memory.kinds": ["config.legacy.tables"],
    "memory.ngu": ["memory.ngu.bonus"],
    "memory.places": ["memory.places.bonus"],
    "memory.setbacks": ["memory.places.setbacks"],
    "models.attention": ["memory.places.attention"],
    "models.control": ["memory.places.control"],
    "models.twin": ["agents.q_learning.twin"],
    "models.visits": ["memory.places.counts"],
}

# Released names that are spelt otherwise now.
RENAMED = {
    "Arrival": "TimeStep",
    "DICTIONARY_COPIES": "WEIGHT_COPIES",
    "Follower": "WeightClient",
    "GradientBuilder": "GradientAdder",
    "Moment": "ActorOutput",
    "RecurrentPolicy": "GreedyPolicy",
    "ReturnBuilder": "ReturnAdder",
    "SequenceBuilder": "TDAdder",
    "Wandering": "EzGreedy",
    "check_dictionaries": "check_weights",
}


def _look_up(module: ModuleType, name: str) -> Any:
    """The `__getattr__` of a module in `MOVED`."""
    if not name.startswith("_"):
        for path in MOVED[module.__name__.removeprefix("ngu.")]:
            names = vars(import_module(f"ngu.{path}"))
            for spelling in (name, RENAMED.get(name)):
                if spelling in names:
                    return names[spelling]
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


class _Thinned(SourceFileLoader):
    """Loads a module that still exists, and has lost names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_look_up, module)


class _Gone(Loader):
    """Loads a module that does not. One that moved whole is the same object under both paths."""

    def exec_module(self, module: ModuleType) -> None:
        first, *others = MOVED[module.__name__.removeprefix("ngu.")]
        vars(module)["__getattr__"] = partial(_look_up, module)
        if not others:
            sys.modules[module.__name__] = moved = import_module(f"ngu.{first}")
            vars(moved).setdefault("__getattr__", module.__getattr__)  # for the names that were changed


class _Finder(MetaPathFinder):
    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not fullname.startswith("ngu.") or fullname.removeprefix("ngu.") not in MOVED:
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(fullname, _Gone())
        spec.loader = _Thinned(fullname, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
