"""Acting on looked-up values."""

from torch import Tensor

from ..policy import GreedyPolicy
from .dictionary import Dictionaries


class DictionaryPolicy(GreedyPolicy):
    def _judge(self, hidden: Tensor, mixture: Tensor) -> tuple[Tensor, Tensor]:
        q = Dictionaries.of(self._agent)(self._agent.q.head(hidden, self._noise))
        return q, q
