"""Neural Episodic Control's targets and loss (Pritzel et al., arXiv 1703.01988)."""

import hashlib

import numpy as np
import torch
from torch import Tensor

from ...config.settings import Settings
from ...models.feedforward import stack_frames
from .. import returns
from ..batch import Batch, Rows
from ..loss import STATISTICS_STRIDE, Loss, Outcome
from .algorithm import DictionarySettings
from .dictionary import Dictionaries
from .optimiser import SparseDescent


def targets(q: Tensor, rows: Rows, settings: Settings) -> Tensor:
    """The paper's N-step estimate, sum of gamma^j r_{t+j} over j < N, plus gamma^N max Q(x_{t+N}): [T, B].

    Args:
        q: [T + 1, B, A], the looked-up values that the actor saw.
        rows: [T + 1, B].
        settings: give N and gamma.
    """
    reached = rows.during(slice(1, None))
    discount = settings.mixtures.gamma_exploit * ~reached.terminal
    return returns.n_step(q[1:].amax(-1), reached.reward, discount, ~reached.last, settings.learner.n_step)


class DictionaryLoss(Loss):
    """Writes the new sequences into the dictionaries. The error of their answers then trains the network and them."""

    def __call__(self, batch: Batch) -> Outcome:
        agent, dictionaries = self._agent, Dictionaries.of(self._agent)
        with torch.no_grad():
            for fresh in batch.fresh:
                dictionaries.write(self._states(fresh), *self._entries(fresh, None))
        keys, action, target = self._entries(batch, self._noise)
        leaves_out = DictionarySettings.of(agent.settings).leave_out
        q = dictionaries.read(keys, action, self._states(batch) if leaves_out else None)
        rows = batch.rows.during(slice(self._burn_in, None))
        errors = q.new_zeros(rows.last[:-1].shape).masked_scatter(~rows.last[:-1], target - q)
        loss = (agent.td.loss(errors) * batch.weights).sum()
        agent.inputs.update(agent.inputs(batch.observation[self._burn_in :: STATISTICS_STRIDE]).flatten(0, 1))
        logged = {"q_loss": loss / errors.numel(), "q_mean": q.sum() / max(len(q), 1)}
        logged["dictionary_entries"] = q.new_tensor(dictionaries.entries)
        return Outcome(loss, agent.td.priorities(errors, rows), logged)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [SparseDescent(Dictionaries.of(self._agent), DictionarySettings.of(self._agent.settings))]

    def _entries(self, batch: Batch, noise: torch.Generator | None) -> tuple[Tensor, Tensor, Tensor]:
        """The keys [n, D], actions [n] and targets [n] of a batch's transitions."""
        agent, rows = self._agent, batch.rows.during(slice(self._burn_in, None))
        assert batch.targets is not None
        keys = agent.q.head(self.unroll(agent.q, agent.inputs.scale(agent.inputs(batch.observation)), batch), noise)
        real = ~rows.last[:-1]
        return keys[:-1][real], rows.action[1:][real], batch.targets[real]

    def _states(self, batch: Batch) -> Tensor:
        """A hash [n] of the stack of frames that each transition starts from."""
        frames, first = batch.observation.cpu().numpy(), batch.rows.first.cpu()
        hashes = torch.from_numpy(_hashes(frames))[..., None]
        stacks, _ = stack_frames(hashes, first, torch.empty(0), self._agent.settings.network.stack)
        states = torch.from_numpy(_hashes(stacks.flatten(2).numpy())).to(batch.rows.last.device)
        return states[self._burn_in : -1][~batch.rows.last[self._burn_in : -1]]


def _hashes(values: np.ndarray) -> np.ndarray:
    """[T, B, F] to int64 [T, B]."""
    digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for step in values for row in step)
    return np.frombuffer(bytearray(digests), np.int64).reshape(values.shape[:2])
