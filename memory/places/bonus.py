"""NGU's bonus with another episodic term: how seldom the agent has stood here, in this scene, since its last reward."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...config.method import Unread
from ...config.settings import Settings
from ...models.inputs import Inputs
from ...models.picking import rows_with
from ...models.recorded import Recorded
from ...models.rnd import RND
from ...models.scenes import Scenes
from ..bonus import Pause, Scorer, Transitions, Whereabouts, inverse_figures, reads_only
from ..ngu.bonus import ProductBonus, finite
from ..ngu.episodic import Rings
from .attention import AttentiveInverse, PeakInverse
from .control import Control, information
from .counts import Visits
from .pool import Pool
from .scouting import Scouting
from .setbacks import FAR, STIRRING, Setbacks

MIN_PAIRS = 128  # random transitions are saved up until there are enough for a steady step
RARE_PAIRS = 2  # a scene with only this many of them counts half
STEP_QUANTILE = 0.75  # of the distance that a random step covers: the kernel's width
MIN_WIDTH = 0.5  # pixels
CONTROL_QUANTILE = 0.8  # of the information in a random step: what counts as full control
MIN_INFORMATION = 1e-3
SCALE_RATE = 0.02  # at which those two follow the data
SETBACK_REWARD = -1.0
CONTEXT_DISTANCE = 1e4  # pixels between two contexts, which no kernel spans


class Sight(NamedTuple):
    """What is made of n frames."""

    foreground: Tensor  # [n, F], shrunk to `bonus.image_size`
    place: Tensor  # [n, 3]: row, column and scene. An unknown scene is -1 minus the nearest known one


class PlacesBonus(ProductBonus):
    """The attention learns from random actions alone. A policy's own can be guessed without finding the agent."""

    wants_random_actions = True
    width: Tensor
    full_control: Tensor

    def __init__(self, inputs: Inputs, actions: int, settings: Settings) -> None:
        super().__init__(inputs)
        assert inputs.image_shape is not None
        s = self.settings = settings.bonus
        height, width, channels = self._shape = inputs.image_shape
        self._block = -(-height // s.image_size), -(-width // s.image_size)
        shape = height // self._block[0], width // self._block[1], channels
        self.size = shape[:2]  # of the picture that places lie in
        self.inverse = (
            PeakInverse(shape, actions, settings.network.scenes) if s.peaks else AttentiveInverse(shape, actions)
        )
        if not s.learn_embedding:
            self.inverse.requires_grad_(False).guess.requires_grad_(True)
        self.control = Control(shape, actions) if s.has_setbacks else None
        self.rnd = RND(inputs, settings) if s.lifelong and not s.count_places else None
        self.visits = Visits(settings.network.scenes, *self.size) if s.lifelong and s.count_places else None
        self.scouting = Scouting(settings.network.scenes, *self.size) if settings.scouts else None
        self.register_load_state_dict_pre_hook(_fit_scouting)
        self.register_buffer("width", torch.ones(()))
        self.register_buffer("full_control", torch.tensor(MIN_INFORMATION))
        self._pool = Pool(MIN_PAIRS)
        self._figures: dict[str, Tensor] = {}
        self._records = settings.records
        if settings.centres:
            inputs.locate = self.locate

    @property
    def scenes(self) -> Scenes:
        assert self.inputs.scenes is not None
        return self.inputs.scenes

    @classmethod
    def unread(cls, settings: Settings) -> Iterator[Unread]:
        s = settings.bonus
        episodic = "setbacks neighbours memory_size max_episodic" * s.episodic
        lifelong = f"count_places max_multiplier {'width error_horizon' * (not s.count_places)}" * s.lifelong
        yield reads_only(settings, f"episodic lifelong learn_embedding peaks image_size {episodic} {lifelong}")

    def scorer(self, envs: int) -> Scorer:
        return PlacesScorer(self, envs, records=self._records(self.width.device.type))

    def see(self, features: Tensor, *, mark_unknown: bool = True) -> Sight:
        scene = self.scenes.nearest(features)
        foreground = self._shrink(self.scenes.foreground(features, scene))
        place = self.inverse.locate(foreground, scene)
        return Sight(foreground, torch.column_stack([place, self._marked(features, scene) if mark_unknown else scene]))

    def _marked(self, features: Tensor, nearest: Tensor) -> Tensor:
        return nearest.where(self.scenes.fits(features, nearest), -1 - nearest)

    @property
    def _live(self) -> Tensor:
        """[scenes]: a slot's new scene starts from 0."""
        return (self.scenes.frames > 0) & (self.scenes.age > 0)

    @torch.no_grad()
    def pay_scout(self, features: Tensor, setback: Tensor, weight: Tensor) -> Tensor:
        """The scout's rewards [T, B] for the steps between features [T + 1, B, F], each counted by `weight` [T, B].

        Those that were a `setback` [T, B] pay as one.
        """
        assert self.scouting is not None
        pictures, count = features.flatten(0, 1), features.shape[1]
        scene = self._marked(pictures, nearest := self.scenes.nearest(pictures))
        self.scouting.spend(scene[count:], setback.flatten(), weight.flatten(), self._live)
        places = F.pad(scene[:, None].float(), (2, 0))
        if len(rows := rows_with(self.scouting.rarity(scene) > 0)):
            foreground = self._shrink(self.scenes.foreground(pictures[rows], nearest[rows]))
            places[rows, :2] = self.inverse.locate(foreground, nearest[rows])
        reward = self.scouting.pay(places[:-count], places[count:], weight.flatten(), FAR * self.width)
        return reward.view_as(weight).masked_fill(setback, SETBACK_REWARD)

    def hazard(self, features: Tensor) -> Tensor:
        """How rare and dangerous the scenes of features [n, F] are, [n]. It is 1 for a typical one."""
        assert self.scouting is not None
        return self.scouting.hazards(self._marked(features, self.scenes.nearest(features)))

    def locate(self, foreground: Tensor, scene: Tensor | None = None) -> Tensor:
        """The agent's row and column [n, 2] in the network's own foregrounds [n, F] of scenes [n]."""
        place = self.inverse.locate(self._shrink(foreground), scene).unbind(1)
        return torch.stack([(along + 0.5) * block - 0.5 for along, block in zip(place, self._block, strict=True)], 1)

    def _shrink(self, foreground: Tensor) -> Tensor:
        if self._block == (1, 1):
            return foreground
        images = foreground.unflatten(1, self._shape).permute(0, 3, 1, 2)
        return F.avg_pool2d(images, self._block).permute(0, 2, 3, 1).flatten(1)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        live = self._live
        if isinstance(self.inverse, PeakInverse):
            self.inverse.by_scene.data.mul_(live[:, None])
        if self.visits is not None:
            before, after = self.see(torch.cat([transitions.before, transitions.after])).place.chunk(2)
            self.visits.update(before, after, live, transitions.valid)
        return super().loss(transitions)

    def random_loss(self, transitions: Transitions, fresh: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        if (pooled := self._pool.add(transitions, fresh)) is None:
            return super().random_loss(transitions, fresh)[0], self._figures
        (pairs, fresh), due = pooled, self._pool.waiting == 0
        before, after = self.see(pairs.before, mark_unknown=False), self.see(pairs.after, mark_unknown=False)
        steps = (after.place - before.place)[:, :2].norm(dim=1)
        _follow(self.width, steps, pairs.valid & due, STEP_QUANTILE, MIN_WIDTH)
        scene = after.place[:, 2].long()
        guesses = self.inverse(before.foreground, after.foreground, scene)
        figures = inverse_figures(guesses, pairs)
        loss, fresh = figures["inverse_loss"], fresh & pairs.valid
        if self.settings.peaks:
            loss = F.nll_loss(guesses, pairs.action, reduction="none") @ even_shares(scene, pairs.valid)
        if self.control is not None and len(rows := rows_with(fresh)):
            guesses = self.control(before.foreground[rows], after.foreground[rows], before.place[rows, :2])
            shares = pairs._replace(valid=fresh[rows]).shares
            loss = loss + F.nll_loss(guesses, pairs.action[rows], reduction="none") @ shares
            told = information(guesses.detach())
            _follow(self.full_control, told, fresh[rows] & due, CONTROL_QUANTILE, MIN_INFORMATION)
        figures |= {"kernel_width": self.width, "scenes": self.scenes.frames.count_nonzero().float()}
        for name, value in figures.items():  # those of the last step that counted, in place so that a graph keeps them
            last = self._figures.setdefault(name, value.detach().clone())
            last.copy_(value.detach().where(due, last))
        return loss * due, self._figures

    def pause(self) -> Pause | None:
        networks = filter(None, (self.inverse, self.control))
        weights = [weight for network in networks for weight in network.parameters() if weight.requires_grad]
        return None if self.width.is_cpu else Pause(weights, self._pool.waiting)


def _fit_scouting(bonus: PlacesBonus, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A run may take scouts on or give them up, so weights may lack their counts, or have counts to spare."""
    prefix += "scouting."
    saved = {key: state.pop(key) for key in list(state) if key.startswith(prefix)}
    if bonus.scouting is not None:
        state |= bonus.scouting.state_dict(prefix=prefix) | saved


def even_shares(scene: Tensor, valid: Tensor) -> Tensor:
    """Weights [n] that sum to 1 over the `valid` [n], under which a rare scene counts almost as much as a common."""
    weights = valid / (((scene[:, None] == scene) & valid).sum(1) + RARE_PAIRS)
    return weights / weights.sum().clamp(min=1e-6)


def _follow(scale: Tensor, values: Tensor, counted: Tensor, quantile: float, floor: float) -> None:
    """Move `scale` [] a little towards a quantile of those values [n] that are `counted` [n], if any are."""
    target = values.where(counted, torch.nan).nanquantile(quantile).clamp(min=floor)
    scale.lerp_(target.where(counted.any(), scale), SCALE_RATE)


class PlacesScorer(Scorer):
    """Positions are in the screen's own coordinates, so they compare well whichever weights found them."""

    def __init__(self, bonus: PlacesBonus, envs: int, *, records: bool = False) -> None:
        self._bonus = bonus
        self._look = Recorded(partial(_look, bonus), "The bonus") if records else partial(_look, bonus)
        self._rings = Rings(envs, 4, bonus.settings.memory_size, bonus.settings.neighbours)
        self._rewards = np.zeros(envs, np.float32)  # how many this episode has had
        self._setbacks = Setbacks(envs, short=bonus.scouting is not None)
        self._last: Sight | None = None

    def rewarded(self, reward: np.ndarray) -> None:
        self._rewards += reward > 0

    def score(self, features: Tensor, first: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        bonus, width = self._bonus, float(self._bonus.width)
        last = self._last or bonus.see(features)
        before = last.place.cpu().numpy()  # a graph is about to overwrite it
        self._last, control, rarity = self._look(features, *last)
        self._rewards[first] = 0
        keys = np.column_stack([place := finite(self._last.place), self._rewards])
        keys[:, 2:] *= CONTEXT_DISTANCE
        setback, noted = np.zeros_like(first), {}
        if control is not None:
            control = control.cpu().numpy()
            setback = self._setbacks.step(before, place, control, width) & ~first
            noted = {"control": control, "setback": setback}
        if bonus.scouting is not None:
            noted["scene_rarity"] = bonus.scouting.rarity(self._last.place[:, 2].long()).cpu().numpy()
            near = np.linalg.norm((place - before)[:, :2], axis=1) < FAR * width
            steered = near if control is None else near & (control > STIRRING)
            self.whereabouts = Whereabouts(place.copy(), steered, setback, noted["scene_rarity"])
        episodic = novelty(*self._rings.add(keys, first | setback), width) if bonus.settings.episodic else None
        reward, parts = bonus.pay(episodic, features, first, rarity)
        reward[setback] = SETBACK_REWARD
        return reward, parts | noted


def _look(bonus: PlacesBonus, features: Tensor, *last: Tensor) -> tuple[Sight, Tensor | None, Tensor | None]:
    """At features [N, F], a step after the `Sight` `last`: the sight, the agent's control [N] and the rarity [N]."""
    (foreground, place), now, control = last, bonus.see(features), None
    if bonus.control is not None:
        told = information(bonus.control(foreground, now.foreground, place[:, :2]))
        control = (told / bonus.full_control).clamp(0, 1)
    return now, control, bonus.surprise(features) if bonus.visits is None else bonus.visits(now.place)


def novelty(distances: np.ndarray, found: np.ndarray, width: float) -> np.ndarray:
    """From 1 down to about 1 / k^2, [N], for squared distances [N, k] of which those `found` count."""
    visits = (np.exp(-distances / width**2) * found).sum(1)
    return np.minimum(1 / (visits + 0.5), 1) ** 2
