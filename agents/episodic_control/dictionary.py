"""The differentiable dictionaries of Neural Episodic Control (Pritzel et al., arXiv 1703.01988).

They stay on the CPU, where faiss searches them.
"""

import sys
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .algorithm import DictionarySettings

LEFT_OUT = 1e-9  # of its weight is left to an entry that is left out, as it may be the only one


def nearest(queries: Tensor, entries: Tensor, k: int) -> Tensor:
    """The rows [n, k] of entries [m >= k, D] that lie nearest to each of queries [n, D], the nearest first."""
    if torch.jit.is_tracing():  # pyright: ignore[reportPrivateImportUsage]  # an export cannot follow faiss
        return (queries[:, None] - entries).square().sum(-1).topk(k, largest=False).indices
    if sys.platform != "linux":  # faiss's OpenMP runtime clashes with torch's
        return torch.cdist(queries, entries).topk(k, largest=False).indices
    import faiss

    # By default faiss leaves matrix products to far larger batches, though they are faster from a few queries on.
    usual, faiss.cvar.distance_compute_blas_threshold = faiss.cvar.distance_compute_blas_threshold, 4 * entries.shape[1]
    rows = faiss.knn(queries.numpy(), entries.numpy(), k)[1]
    faiss.cvar.distance_compute_blas_threshold = usual
    return torch.from_numpy(rows).clamp_(min=0)  # a NaN finds -1, and is reported further on


class Dictionary(nn.Module):
    """One action's keys and values. Only the first `size` rows are in use, and only they are saved."""

    states: Tensor
    used: Tensor

    def __init__(self, settings: DictionarySettings) -> None:
        super().__init__()
        self._settings, self.size = settings, 0
        self.keys = nn.Parameter(torch.empty(settings.capacity, settings.key_size))
        self.values = nn.Parameter(torch.empty(settings.capacity, 1))
        self.register_buffer("states", torch.zeros(settings.capacity, dtype=torch.int64))
        self.register_buffer("used", torch.zeros(settings.capacity, dtype=torch.int64))  # when; larger is later

    def forward(self, queries: Tensor, without: Tensor | None = None, *, note_use: bool = False) -> Tensor:
        """The value [n] of queries [n, D], or 0 while there is none. Keys and values get sparse gradients.

        `without` [n] names for each query a state whose entry is left out.
        """
        if not self.size or not len(queries):
            return queries.sum(-1) * 0
        rows = nearest(queries.detach(), self.keys.detach()[: self.size], min(self._settings.neighbours, self.size))
        if note_use:
            self._note_use(rows)
        distances = (F.embedding(rows, self.keys, sparse=True) - queries[:, None]).square().sum(-1)
        kernel = (distances + self._settings.kernel_delta).reciprocal()
        if without is not None:
            kernel = kernel.where(self.states[rows] != without[:, None], kernel * LEFT_OUT)
        return (kernel * F.embedding(rows, self.values, sparse=True)[..., 0]).sum(-1) / kernel.sum(-1)

    @torch.no_grad()
    def write(self, states: Tensor, keys: Tensor, targets: Tensor) -> None:
        """Move the value of each known state towards its target, in order, and add the others.

        `states` [n] are numbers that tell states apart. Their keys [n, D] cannot, since they drift as the network
        learns; an entry takes its state's newest key.
        """
        rows = torch.isin(self.states[: self.size], states).nonzero()[:, 0]
        values = dict(zip(self.states[rows].tolist(), self.values[rows, 0].tolist(), strict=True))
        known, newest = len(values), {}
        for index, (state, target) in enumerate(zip(states.tolist(), targets.tolist(), strict=True)):
            value, newest[state] = values.get(state, target), index
            values[state] = value + self._settings.write_rate * (target - value)
        if not values:
            return
        if known:
            self._note_use(rows)
        names = list(values)
        del names[known : known + max(len(names) - len(self.used), 0)]  # more than fit
        rows = torch.cat([rows, self._make_room(len(names) - known)])
        self.states[rows], self.keys[rows] = torch.tensor(names), keys[[newest[state] for state in names]]
        self.values[rows, 0] = torch.tensor([values[state] for state in names])
        self._note_use(rows)

    def _note_use(self, rows: Tensor) -> None:
        self.used[rows] = self.used[: self.size].max() + 1

    def _make_room(self, count: int) -> Tensor:
        """Free rows while there are any, and then those that have gone unused for longest."""
        held, self.size = self.size, min(self.size + count, len(self.used))
        evicted = self.used[:held].topk(count - (self.size - held), largest=False).indices
        return torch.cat([torch.arange(held, self.size), evicted])

    def _stores(self) -> dict[str, Tensor]:
        return {"keys": self.keys.detach(), "values": self.values.detach(), "states": self.states, "used": self.used}

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: store[: self.size] for name, store in self._stores().items()})

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *_: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        if f"{prefix}used" in state_dict:
            self.size = len(state_dict[f"{prefix}used"])
            for name, store in self._stores().items():
                store[: self.size] = state_dict[prefix + name]


class Dictionaries(nn.ModuleList):
    """One for each action. Tensors may come from any device, and results go back to it."""

    def __init__(self, actions: int, settings: DictionarySettings) -> None:
        self._all = [Dictionary(settings) for _ in range(actions)]
        super().__init__(self._all)

    @staticmethod
    def of(agent: nn.Module) -> "Dictionaries":
        return cast(Dictionaries, agent.get_submodule("dictionaries"))

    def forward(self, keys: Tensor) -> Tensor:
        """Q-values [n, A] for keys [n, D]."""
        return torch.stack([dictionary(keys.cpu()) for dictionary in self._all], dim=-1).to(keys.device)

    def read(self, keys: Tensor, action: Tensor, without: Tensor | None = None) -> Tensor:
        """The Q-values [n] of one action [n] for each of keys [n, D]. This counts as a use of their neighbours."""
        q = keys.new_zeros(len(keys))
        for index, dictionary in enumerate(self._all):
            taken = action == index
            states = None if without is None else without[taken].cpu()
            q[taken] = dictionary(keys[taken].cpu(), states, note_use=True).to(keys.device)
        return q

    def write(self, states: Tensor, keys: Tensor, action: Tensor, targets: Tensor) -> None:
        """Each of n entries into the dictionary of its action [n]."""
        for index, dictionary in enumerate(self._all):
            dictionary.write(*(column[action == index].cpu() for column in (states, keys, targets)))

    @property
    def entries(self) -> int:
        return sum(dictionary.size for dictionary in self._all)
