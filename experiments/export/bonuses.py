"""Each bonus's scorer again, as a function of tensors alone, since a recurrent network reads the intrinsic reward.

A scorer keeps its episode in NumPy arrays. Here all of that is state, which goes in, comes out and starts as zeros.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...memory import icm, rnd
from ...memory.bonus import Bonus
from ...memory.ngu import episodic
from ...memory.ngu.bonus import NGUBonus, ProductBonus, lifelong_multiplier
from ...memory.places import bonus as places
from ...memory.places import setbacks
from ...memory.places.control import information
from ...memory.rescoring import relative

State = dict[str, Tensor]
GROWING = "memory"  # the one state whose first dimension changes
ABSENT = 1e30  # the distance to an empty row


class Step(NamedTuple):
    features: Tensor  # [1, F]
    first: Tensor  # []
    action: Tensor  # [], that led here
    reward: Tensor  # []
    statistics: dict[str, float]  # that the checkpoint holds


class Carried:
    """The state before a step, and in `after` the state that follows. Reading a name for the first time declares it."""

    def __init__(self, before: State) -> None:
        self.before, self.after = dict(before), {}

    def read(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        if name not in self.before:
            self.before[name] = torch.zeros(shape, dtype=dtype)
        return self.before[name]

    def swap(self, name: str, value: Tensor, first: Tensor) -> Tensor:
        """Carry `value` on, and return that of the step before, or `value` itself if there is none."""
        self.after[name] = value
        return torch.where(first, value, self.read(name, *value.shape, dtype=value.dtype))


def no_bonus(bonus: Bonus, step: Step, state: Carried) -> Tensor:
    return torch.zeros(())


def ngu_bonus(bonus: NGUBonus, step: Step, state: Carried) -> Tensor:
    if bonus.inverse is None:
        return _pay(bonus, None, step)
    distances, found = _remember(bonus, bonus.inverse.embed(bonus.inputs.scale(step.features))[0], step.first, state)
    mean, count = _running(state, step, "distance_mean", "distance_count")
    added = found.double().sum(0, keepdim=True)
    count = count + added
    share = added / count.clamp(1, episodic.DISTANCE_HORIZON)
    mean = mean + share * (distances.sum(0, keepdim=True) / added.clamp(min=1) - mean)
    state.after |= {"distance_mean": mean, "distance_count": count}
    relative, epsilon = _ratio(distances, mean), bonus.settings.kernel_epsilon
    kernel = epsilon / ((relative - episodic.CLUSTER_DISTANCE).clamp(min=0) + epsilon)
    similarity = (kernel * found).sum().sqrt() + episodic.PSEUDO_COUNT
    return _pay(bonus, (found[0] & (similarity <= episodic.MAX_SIMILARITY)) / similarity, step)


def places_bonus(bonus: places.PlacesBonus, step: Step, state: Carried) -> Tensor:
    now, setback = bonus.see(step.features), torch.tensor(False)
    rewards = state.after["rewards"] = state.read("rewards") + ((step.reward > 0) & ~step.first)
    if bonus.control is not None:
        foreground, place = (state.swap(name, value, step.first) for name, value in now._asdict().items())
        control = information(bonus.control(foreground, now.foreground, place[:, :2]))[0] / bonus.full_control
        moved, stayed = (now.place - place)[0, :2].square().sum().sqrt() / bonus.width, now.place[0, 2] == place[0, 2]
        helpless, frozen = state.read("helpless"), None if bonus.scouting is None else state.read("frozen")
        setback, helpless, frozen = setbacks.judge(moved, stayed, control, helpless, frozen)
        state.after |= ({} if frozen is None else {"frozen": frozen}) | {"helpless": helpless}
    novelty = None
    if bonus.settings.episodic:
        context = torch.stack([now.place[0, 2], rewards]) * places.CONTEXT_DISTANCE
        distances, found = _remember(bonus, torch.cat([now.place[0, :2], context]), step.first | setback, state)
        visits = ((-distances.float() / bonus.width**2).exp() * found).sum()
        novelty = (1 / (visits + 0.5)).clamp(max=1) ** 2
    reward = _pay(bonus, novelty, step, None if bonus.visits is None else bonus.visits(now.place)[0])
    return torch.where(setback, places.SETBACK_REWARD, reward)


def rnd_bonus(bonus: rnd.RNDBonus, step: Step, state: Carried) -> Tensor:
    error = bonus.error(step.features).double()
    if bonus.rescores:
        return relative(error, bonus.rnd.errors)[0]
    count, mean, variance = _running(state, step, "return_count", "return_mean", "return_variance")
    total = bonus.gamma * torch.where(step.first, mean, state.read("return", 1, dtype=torch.float64)) + error
    share, shift = 1 / (count + 1).clamp(max=rnd.RETURN_HORIZON), total - mean
    variance = (1 - share) * (variance + share * shift * shift)
    state.after |= {"return": total, "return_count": count + 1, "return_mean": mean + share * shift}
    state.after["return_variance"] = variance
    return _ratio(error, variance.sqrt()).float()[0]


def icm_bonus(bonus: icm.ICMBonus, step: Step, state: Carried) -> Tensor:
    now = bonus.embed(step.features)
    return bonus.pay(bonus.surprise(state.swap("embedding", now, step.first), step.action[None], now))[0]


# Each gives the intrinsic reward [], which the network ignores on an episode's first step.
SCORERS: dict[type[Bonus], Callable[[Any, Step, Carried], Tensor]] = {
    Bonus: no_bonus,
    NGUBonus: ngu_bonus,
    places.PlacesBonus: places_bonus,
    rnd.RNDBonus: rnd_bonus,
    icm.ICMBonus: icm_bonus,
}


def _remember(bonus: ProductBonus, key: Tensor, forget: Tensor, state: Carried) -> tuple[Tensor, Tensor]:
    """Store a key [D], and give the squared distances [k] to its nearest earlier ones, and which of those exist.

    The memory is [n, D + 1]: in each row a key, and then 1 if that counts.
    """
    capacity = bonus.settings.memory_size
    k = min(bonus.settings.neighbours, capacity)
    memory = state.read(GROWING, k, len(key) + 1)
    keys, counts = memory[:, :-1], memory[:, -1:] * ~forget
    rows = [torch.cat([keys, counts], dim=1), torch.cat([key, torch.ones(1)])[None]]
    state.after[GROWING] = torch.cat(rows)[-capacity:]
    nearest = torch.where(counts[:, 0] > 0, (keys - key).square().sum(1), ABSENT).topk(k, largest=False).values
    found = nearest < ABSENT
    return (nearest * found).double(), found


def _running(state: Carried, step: Step, *names: str) -> list[Tensor]:
    """Statistics that each episode takes from the checkpoint. They are [1], as a trace rounds scalars to float32."""
    saved = {name: torch.tensor([step.statistics.get(name, 0)], dtype=torch.float64) for name in names}
    return [torch.where(step.first, saved[name], state.read(name, 1, dtype=torch.float64)) for name in names]


def _ratio(value: Tensor, scale: Tensor) -> Tensor:
    """0 while there is no scale."""
    return value * (scale > 0) / (scale + (scale <= 0))


def _pay(bonus: ProductBonus, novelty: Tensor | None, step: Step, rarity: Tensor | None = None) -> Tensor:
    multiplier, limit = torch.ones(()), bonus.settings.max_multiplier
    if bonus.rnd is not None:
        multiplier = lifelong_multiplier(bonus.rnd.standardise(bonus.rnd(bonus.inputs.whiten(step.features))), limit)[0]
    elif rarity is not None:
        multiplier = rarity.clamp(1, limit)
    return multiplier - 1 if novelty is None else novelty.float().clamp(max=bonus.settings.max_episodic) * multiplier
