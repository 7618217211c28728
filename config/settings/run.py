"""All the settings of a run."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..legacy.attributes import OldSettings
from ..method import Method, own_sections
from ..parts import ALGORITHMS, BONUSES, ENCODERS
from ..protocols import ATARI_100K_FRAMES, family, name_of
from ..spaces import Attached, Spaces
from ..wrappers import spell_wrapper
from .exploration import BanditSettings, BonusSettings, ImitationSettings, MixtureSettings, NoiseSettings
from .learning import LearnerSettings, ReplaySettings
from .network import NetworkSettings
from .roles import ActorSettings, EvaluatorSettings, TrackingSettings
from .types import ONE_OR_MORE, Count, Positive, Section

MAX_ACTORS = 4096
Reading = Annotated[
    Literal["image", "channels-first", "channels-last", "ids", "category", "vector", "text", "left-out"],
    BeforeValidator(lambda x: re.sub("[ _]", "-", str(x).lower()).removeprefix("grid-of-")),
]


class Settings(Section, OldSettings):
    """Beside these fields it holds each algorithm's own section, under that section's name."""

    model_config = ConfigDict(extra="allow")

    env: str
    """The environment. It is the command's first argument."""
    agent: str = "ngu"
    """The preset that chooses the algorithm and its parts, or module:Class for an algorithm of your own."""
    size: str = "paper"
    """The preset for the hardware: small learns on two cores, large is for a GPU, and paper is as published."""
    seed: Annotated[Count, Field(ge=0, lt=2**63)] = 0
    """Seeds the first weights, the environments and all sampling."""
    frames: Annotated[Positive, Field(lt=2**63)] = 35_000_000_000
    """The run's total. A step is 4 frames on Atari, and 1 elsewhere."""
    actors: Annotated[Count, Field(ge=0, le=MAX_ACTORS)] = 0
    """Actor processes. 0 chooses by the number of cores."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the learner computes. auto takes a GPU if there is one."""
    env_args: dict[str, Any] = {}
    """Keywords for the environment, as --env-arg gives them."""
    wrappers: Annotated[list[Annotated[str, AfterValidator(spell_wrapper)]], ONE_OR_MORE] = []
    """Put round the environment, innermost first: module:Name or module:Name(key=value). Gymnasium's need no module."""
    readings: dict[str, Reading] = {}
    """How to read a part: image, channels-first, channels-last, ids, category, vector, text or left-out."""
    protocol: Annotated[str, Field(validate_default=True)] = ""
    """On Atari: ngu, sticky or atari100k. It presets env_args, and its name then says how they depart from it."""
    network: NetworkSettings = NetworkSettings()
    noise: NoiseSettings = NoiseSettings()
    mixtures: MixtureSettings = MixtureSettings()
    bandit: BanditSettings = BanditSettings()
    bonus: BonusSettings = BonusSettings()
    imitation: ImitationSettings = ImitationSettings()
    replay: ReplaySettings = ReplaySettings()
    learner: LearnerSettings = LearnerSettings()
    actor: ActorSettings = ActorSettings()
    evaluator: EvaluatorSettings = EvaluatorSettings()
    tracking: TrackingSettings = TrackingSettings()
    _attached: Attached = Attached()

    @field_validator("protocol")
    @classmethod
    def _name_follows_the_arguments(cls, asked: str, info: ValidationInfo) -> str:
        return name_of(info.data.get("env_args", {}), asked)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        self._check_own_sections()
        if fault := next((message for message, found in self._misfits() if found), None):
            raise ValueError(fault)
        return self

    def _check_own_sections(self) -> None:
        given, sections = self.model_extra, own_sections(self.learner.method)
        assert given is not None
        if unknown := [name for name in given if name not in sections]:
            raise ValueError(f"There is no setting {unknown[0]}")
        for name, section in sections.items():
            try:
                given[name] = section.model_validate(given.pop(name, {}))
            except ValidationError as error:
                faults: Any = [fault | {"loc": (name, *fault["loc"])} for fault in error.errors()]
                raise ValidationError.from_exception_data(error.title, faults) from None

    def _misfits(self) -> Iterator[tuple[str, object]]:
        network = self.network
        yield from {
            "network.stack is for networks without an LSTM. Leave it out, or set network.recurrent=false": (
                network.recurrent and network.stack > 1
            ),
            f"A stack of {network.stack} frames needs a replay.burn_in of {network.stack - 1} or more. Raise that": (
                self.replay.burn_in < network.stack - 1
            ),
            "The places bonus and network.foreground need scenes. Set network.scenes=64": (
                not network.scenes and (network.foreground or self.bonus.kind == "places")
            ),
            f"The protocol atari100k ends at {ATARI_100K_FRAMES:,} frames. Lower frames, or use the protocol ngu": (
                family(self.protocol) == "atari100k" and self.frames > ATARI_100K_FRAMES
            ),
            f"The method {self.learner.method} acts in a way of its own, which central inference cannot serve. "
            "Set actor.inference=local": self.actor.inference == "central" and not self.algorithm.servable,
        }.items()
        yield from self.algorithm.misfits().items()

    @property
    def spaces(self) -> Spaces | None:
        """Those of the run that these settings belong to. They are no setting, but every worker needs them."""
        return self._attached.spaces

    def with_spaces(self, spaces: Spaces | None) -> Self:
        copy = self.model_copy()
        copy._attached = Attached(spaces)
        return copy

    @property
    def algorithm(self) -> Method:
        """What the algorithm answers without torch. `agents.algorithm.algorithm_of` gives the same object, whole."""
        return ALGORITHMS.load(self.learner.method)(self)

    @property
    def own_parts(self) -> list[str]:
        """The algorithm, bonus and encoder that come from the user's own modules, as `module:name`."""
        chosen = (ALGORITHMS, self.learner.method), (BONUSES, self.bonus.kind), (ENCODERS, self.network.encoder)
        return [name for parts, name in chosen if name not in parts.names]

    @property
    def has_replay(self) -> bool:
        """Without one, actors send the learner gradients."""
        return self.algorithm.has_replay

    def records(self, device: str) -> bool:
        """Whether acting on that type of device is replayed as a CUDA graph. A user's part might not allow it."""
        return device != "cpu" and self.network.shortcuts and not self.own_parts

    def acts_centrally(self, *, gpu: bool, serial: bool = False) -> bool:
        """Whether the actors' network runs on the learner's device. In one process, a `gpu` is always used."""
        inference = self.actor.inference
        return inference == "central" or (gpu and (serial or inference == "auto") and self.algorithm.servable)

    @property
    def replay_ratio(self) -> float:
        return self.replay.ratio if self.has_replay else 0.0

    @property
    def value_shape(self) -> tuple[int, int]:
        """The values that the network gives for an action: how many mixtures', and in how many parts."""
        s = self.mixtures
        return s.count if s.train_all else 1, 2 if s.split_values and self.bonus.enabled else 1

    @property
    def centres(self) -> bool:
        """Whether the network reads a second picture, with the agent in its middle."""
        s = self.network
        return s.centred and s.foreground and s.recurrent and self.bonus.enabled and self.bonus.kind == "places"

    @property
    def imitated_sequences(self) -> int:
        """The most sequences of a batch that come from routes. 0 if the agent does not imitate."""
        places = self.bonus.enabled and self.bonus.kind == "places"
        able = places and self.learner.method == "q-learning" and self.mixtures.train_all and self.mixtures.count > 1
        return int(self.imitation.share * self.learner.batch_size) * able

    @property
    def scouts(self) -> bool:
        """Whether mixture 0's intrinsic value, which that mixture ignores, is a scout's."""
        able = self.bonus.kind == "places" and self.learner.method == "q-learning" and min(self.value_shape) > 1
        return able and self.noise.scouts > 0

    @property
    def emphasises(self) -> bool:
        return self.scouts and self.replay.emphasis > 1

    @property
    def random_updates(self) -> float:
        """How many updates the steps of `noise.random_steps` earn."""
        earning = max(self.noise.random_steps - self.replay.warmup, bool(self.noise.random_steps))
        return earning * self.replay.ratio / self.batch_steps

    @property
    def batch_steps(self) -> int:
        """Steps trained by one update."""
        return self.learner.batch_size * self.replay.length
