"""An agent's networks, put together from settings."""

from collections import defaultdict

import safetensors.torch
import torch
from torch import nn

from ..config.errors import BadInput
from ..config.legacy.attributes import OldAgent
from ..config.settings import Settings
from ..config.spaces import UNRECORDED
from ..config.spec import EnvSpec
from ..memory.kinds import make_bonus
from ..models.encoder import Encoder, set_precision
from ..models.heads import PlainHead
from ..models.inputs import Inputs
from ..models.products import is_rounded, round_matrices
from ..models.recurrent import ResettingLSTM
from .algorithm import algorithm_of

CPU = torch.device("cpu")


class Agent(nn.Module, OldAgent):
    """Everything that the learner trains and the actors copy."""

    def __init__(self, settings: Settings, spec: EnvSpec, device: torch.device = CPU) -> None:
        super().__init__()
        self.settings, self.spec, self.algorithm = settings, spec, algorithm_of(settings)
        self.device = device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.inputs = Inputs(spec, settings.network)
            self.q = self.algorithm.network(self.inputs, spec.actions)
            self.bonus = make_bonus(self.inputs, spec.actions, settings)
            stores = self.algorithm.stores(spec)
        self.td = self.algorithm.values()
        self.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self._mixed_precision = set_precision(self, settings.network.precision, device)
        for name, store in stores.items():
            setattr(self, name, store)

    def follow(self) -> None:
        """Prepare to play: from now on the weights change only by `load_weights`."""
        rounds = self._mixed_precision and self.settings.has_replay  # without one, the player computes gradients
        for module in self.modules():
            if isinstance(module, Encoder):
                module.follow()
            elif rounds and isinstance(module, ResettingLSTM | PlainHead):
                round_matrices(module["hidden"] if isinstance(module, PlainHead) else module)
        for weight in (*self.q.parameters(), *self.bonus.parameters()):
            if weight.ndim == 2 and not is_rounded(weight):  # by columns, it meets a few rows up to thrice as fast
                weight.data = weight.data.t().contiguous().t()

    def describe_size(self) -> str:
        own, bonus = (sum(w.numel() for w in part.parameters() if w.requires_grad) for part in (self.q, self.bonus))
        return f"Trained parameters: {own + bonus:,}" + f", of which {bonus:,} are the bonus's" * bool(bonus)

    def dump_weights(self) -> bytes:
        return dump_tensors(self.state_dict())

    def load_weights(self, blob: bytes) -> None:
        try:
            self.load_state_dict(safetensors.torch.load(blob))
        except RuntimeError as error:
            if self.settings.spaces != UNRECORDED:
                raise
            raise BadInput(
                f"The run's weights do not fit the environment, whose spaces have probably changed. It is now read as "
                f"{self.spec}.\n{str(error).splitlines()[-1].strip()}\nUse it as it was, or train a new run."
            ) from error


def dump_tensors(tensors: dict[str, torch.Tensor]) -> bytes:
    """Each is copied, since safetensors refuses two names for one tensor, and a user's bonus may have them."""
    whole = torch.contiguous_format
    copies = {name: tensor.to(CPU, memory_format=whole, copy=True) for name, tensor in tensors.items()}
    return safetensors.torch.save(copies)


def load_parts(blob: bytes) -> dict[str, dict[str, torch.Tensor]]:
    """Tensors that were dumped under keys of the form `part:name`. A missing part reads as empty."""
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in safetensors.torch.load(blob).items():
        part, _, name = key.partition(":")
        parts[part][name] = value
    return parts
