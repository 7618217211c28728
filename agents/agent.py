"""An agent's networks, put together from settings."""

from collections import defaultdict

import safetensors.torch
import torch
from torch import nn

from ..config.settings import Settings
from ..config.spec import EnvSpec
from ..memory.kinds import BONUSES, make_bonus
from ..models.encoder import Encoder, set_precision
from ..models.feedforward import FeedForward
from ..models.inputs import Inputs
from ..models.qnetwork import QNetwork
from .episodic_control.dictionary import Dictionaries
from .q_learning.twin import TwinNetwork
from .td import TemporalDifference

__all__ = ["BONUSES", "CPU", "Agent", "Network", "dump_tensors", "load_parts"]

CPU = torch.device("cpu")
Network = QNetwork | TwinNetwork | FeedForward


class Agent(nn.Module):
    """Everything that the learner trains and the actors copy."""

    def __init__(self, settings: Settings, spec: EnvSpec, device: torch.device = CPU) -> None:
        super().__init__()
        self.settings, self.spec = settings, spec
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.inputs = Inputs(spec, settings.network)
            recurrent = TwinNetwork if settings.network.trunks > 1 else QNetwork
            network = recurrent if settings.network.recurrent else FeedForward
            self.q: Network = network(self.inputs, spec.actions, settings)
            self.bonus = make_bonus(self.inputs, spec.actions, settings)
        self.td = TemporalDifference(settings)
        self.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        set_precision(self, settings.network.precision, device)
        self.dictionaries = Dictionaries(spec.actions, settings.dictionary) if settings.has_dictionaries else None

    def follow(self) -> None:
        """Prepare to play: from now on the weights change only by `load_weights`."""
        for module in self.modules():
            if isinstance(module, Encoder):
                module.follow()
        for weight in (*self.q.parameters(), *self.bonus.parameters()):
            if weight.ndim == 2:  # stored column by column, a matrix meets a few rows up to three times as fast
                weight.data = weight.data.t().contiguous().t()

    def dump_weights(self) -> bytes:
        return dump_tensors(self.state_dict())

    def load_weights(self, blob: bytes) -> None:
        self.load_state_dict(safetensors.torch.load(blob))


def dump_tensors(tensors: dict[str, torch.Tensor]) -> bytes:
    """Each is copied, since safetensors refuses two names for one tensor, and a user's bonus may have them."""
    whole = torch.contiguous_format
    return safetensors.torch.save({name: tensor.clone(memory_format=whole) for name, tensor in tensors.items()})


def load_parts(blob: bytes) -> dict[str, dict[str, torch.Tensor]]:
    """Tensors that were dumped under keys of the form `part:name`. A missing part reads as empty."""
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in safetensors.torch.load(blob).items():
        part, _, name = key.partition(":")
        parts[part][name] = value
    return parts
