"""The algorithms, bonuses and encoders that settings can name. A new one is one line here.

They are named as text and imported on demand, so that the driver and replay need not load torch.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from pydantic import AfterValidator, GetCoreSchemaHandler

from .errors import BadInput, suggest
from .imports import import_named


@dataclass(frozen=True, eq=False)
class Parts:
    """One kind of part. In a field's `Annotated`, it admits the `names`, and `module:name` for a user's own."""

    kind: str
    base: str | None  # the class that each descends from; None where they are functions
    names: dict[str, str]

    def __str__(self) -> str:
        return f"{', '.join(self.names)}, or module:{'Class' if self.base else 'function'} for one of your own"

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return AfterValidator(self.spell).__get_pydantic_core_schema__(source, handler)

    def spell(self, name: str) -> str:
        if name.lower() in self.names:
            return name.lower()
        if not re.fullmatch(r"[\w.]+:\w+", name):
            raise ValueError(f"it should be {self}")
        return name

    def load(self, name: str) -> Any:
        if name in self.names:
            return resolve_name(self.names[name])
        module, _, wanted = name.rpartition(":")
        base = self.base and resolve_name(self.base)
        fits: Callable[[Any], bool] = (lambda x: inspect.isclass(x) and issubclass(x, base)) if base else callable
        found = dict(inspect.getmembers(import_named(module), fits))
        if wanted not in found:
            form = f"a subclass of {self.base.replace(':', '.')}" if self.base else "a function or a class"
            raise BadInput(
                f"The module {module} has no {self.kind} {wanted}.{suggest(wanted, found)} It must be {form}."
            )
        return found[wanted]


ALGORITHMS = Parts(
    "algorithm",
    "ngu.agents.algorithm:Algorithm",
    {
        "q-learning": "ngu.agents.q_learning.algorithm:QLearning",
        "actor-critic": "ngu.agents.actor_critic.algorithm:ActorCritic",
        "episodic-control": "ngu.agents.episodic_control.algorithm:EpisodicControl",
    },
)
BONUSES = Parts(
    "bonus",
    "ngu.memory.bonus:Bonus",
    {
        "ngu": "ngu.memory.ngu.bonus:NGUBonus",
        "places": "ngu.memory.places.bonus:PlacesBonus",
        "rnd": "ngu.memory.rnd:RNDBonus",
        "icm": "ngu.memory.icm:ICMBonus",
    },
)
ENCODERS = Parts(
    "encoder",
    None,
    {
        "convolutions": "ngu.models.encoder:Encoder",
        "mlp": "ngu.models.encoders.mlp:MLP",
        "impala": "ngu.models.encoders.impala:Impala",
    },
)
