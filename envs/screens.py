"""What an environment looks like, for people."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

from ..config.errors import BadInput
from ..config.settings import Settings
from .atari import REPEAT, AtariGames
from .batch import EnvBatch
from .generators import globals_kept
from .guard import START_FACTOR, guarded, time_limit
from .gym import constructor_defaults, registration
from .make import make_envs
from .names import is_atari
from .pixels import Developer, frame_of
from .seeds import PROBE_SLOT, env_seeds

ATARI_RATE = 60  # frames a second
DEFAULT_RATE = 15
USUAL_MODE = "rgb_array"


def with_rendering(settings: Settings) -> Settings:
    """Settings under which the environment renders, if it can."""
    return find_rendering(settings, lambda _: None) or settings


def find_rendering(settings: Settings, tell: Callable[[str], None]) -> Settings | None:
    """Settings under which the environment renders, found by trying it. If it offers no picture, `tell` hears."""
    if is_atari(settings.env):
        return settings
    with guarded(settings.actor.timeout_seconds * START_FACTOR), closing(make_envs(settings, 1)) as envs:
        modes, image = _declared_modes(_first(envs)), envs.spec.image_shape
    image = image or any(block.kind == "grid" for block in envs.spec.blocks)
    promised, faults = _picture_modes(modes), []
    for arguments in _ways(promised, constructor_defaults(registration(settings.env))) if promised or not modes else []:
        candidate = settings.model_copy(update={"env_args": settings.env_args | arguments})
        try:
            with time_limit(settings.actor.timeout_seconds * START_FACTOR):
                _try_rendering(candidate)
            return candidate
        except Exception as error:  # a user's own code
            faults.append(f"{type(error).__name__}: {error}")
    if promised:
        raise BadInput(
            f"There is nothing to film: {settings.env} lists the render mode {promised[0]}, but cannot render a "
            f"picture. {' Then: '.join(dict.fromkeys(faults))}. Mend its render(), or leave --video out."
        )
    shown = "the image in its observation" if image else "only its observation's numbers, as shades of grey"
    tell(
        f"{settings.env} renders no picture, so there is nothing to film but {shown}. "
        f"For more, give it the render mode {USUAL_MODE}."
    )
    return None


def steps_per_second(envs: EnvBatch) -> float:
    if isinstance(envs.envs, AtariGames):
        return ATARI_RATE / REPEAT
    rate: Any = envs.envs.metadata.get("render_fps") or envs.envs.metadata.get("video.frames_per_second")
    return float(rate) if isinstance(rate, Real) and 0 < float(rate) < math.inf else DEFAULT_RATE


class Camera:
    """Follows the first of `envs`. Where that does not render, its observation is shown."""

    def __init__(self, envs: EnvBatch, *, renders: bool = True) -> None:
        self._envs, self._renders, self._develop = envs, renders, Developer()
        self._latest: np.ndarray | None = None

    def __call__(self, observation: np.ndarray) -> np.ndarray | None:
        """uint8 [H, W, 3], given the observation [spec.size]. If nothing is rendered: the last picture, if any."""
        envs = self._envs
        if isinstance(envs.envs, AtariGames):
            return envs.envs.envs[0].ale.getScreenRGB().repeat(2, axis=1)  # its pixels are twice as wide as high
        try:
            if self._renders and (frame := _render(_first(envs))) is not None:
                self._latest = self._develop(frame)
        except Exception as error:  # a user's own code
            raise BadInput(f"The environment cannot render a picture: {type(error).__name__}: {error}") from None
        return self._latest if self._renders else _observed(envs, observation)


def screen(envs: EnvBatch, observation: np.ndarray) -> np.ndarray:
    """One picture from a `Camera`."""
    picture = Camera(envs, renders=bool(_picture_modes([envs.envs.render_mode or ""])))(observation)
    return _observed(envs, observation) if picture is None else picture


def _observed(envs: EnvBatch, observation: np.ndarray) -> np.ndarray:
    shape, start = envs.spec.image_shape, 0
    for block in envs.spec.blocks:
        if not shape and block.kind == "grid":
            shape = (*block.shape[:2], block.shape[2] * block.digits)
        start += 0 if shape else block.size
    shape, start = (shape, start) if shape else ((1, envs.spec.size, 1), 0)
    values = observation[start : start + np.prod(shape)].reshape(shape).astype(float)
    shades = 255 * (values - values.min()) / (np.ptp(values) or 1)
    return shades[..., np.arange(3) % shape[2]].astype(np.uint8)


def _first(envs: EnvBatch) -> gymnasium.Env:
    assert isinstance(envs.envs, SyncVectorEnv)
    return envs.envs.envs[0]


def _declared_modes(env: gymnasium.Env) -> list[str]:
    """Under Gymnasium's key or old Gym's, and the one that it is in."""
    listed = env.metadata.get("render_modes") or env.metadata.get("render.modes") or []
    return [mode for mode in ([listed] if isinstance(listed, str) else [*listed, env.render_mode]) if mode]


def _picture_modes(modes: list[str]) -> list[str]:
    found = [mode for mode in dict.fromkeys(modes) if any(word in mode for word in ("rgb", "array", "gray", "grey"))]
    return sorted(found, key=lambda mode: (mode != USUAL_MODE, "rgb" not in mode))


def _ways(promised: list[str], defaults: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Arguments that may make an environment render: Gymnasium's own, then none, then any that is named like it."""
    for mode in promised or [USUAL_MODE] * ("render_mode" in defaults):
        yield {"render_mode": mode}
    yield {}
    for name, default in defaults.items() if promised else ():
        if name != "render_mode" and ("render" in name or name == "mode") and default in (None, "human", False):
            yield {name: True if default is False else promised[0]}


def _render(env: gymnasium.Env) -> np.ndarray | None:
    """One whose constructor took no mode gets it as an attribute, or as old Gym's argument of `render`."""
    inner: Any = env.unwrapped
    mode = next(iter(_picture_modes(_declared_modes(env))), USUAL_MODE)
    if getattr(inner, "render_mode", None) in (None, "human"):
        with suppress(AttributeError):  # a property
            inner.render_mode = mode
    with globals_kept():  # so that filming changes no score
        return frame_of(
            inner.render(mode=mode) if "mode" in inspect.signature(inner.render).parameters else env.render()
        )


def _try_rendering(settings: Settings) -> None:
    with closing(make_envs(settings, 1)) as envs:
        envs.reset(env_seeds(settings.seed, PROBE_SLOT, 1))
        if _render(_first(envs)) is None:  # some have no picture before their first step
            envs.step(np.zeros(1, int) if envs.allowed is None else envs.allowed.argmax(1))
            if _render(_first(envs)) is None:
                raise ValueError("render() returned nothing")
