"""NGU's episodic novelty (Badia et al., arXiv 2002.06038, algorithm 1), for a batch of environments."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

CLUSTER_DISTANCE = 0.008  # xi
PSEUDO_COUNT = 0.001  # c
MAX_SIMILARITY = 8.0
DISTANCE_HORIZON = 500_000

# A query [1, D], entries [n, D] and k <= n give the k smallest squared distances.
Search = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def faiss_search() -> Search:
    import faiss  # imported late: on macOS its OpenMP runtime clashes with torch's

    return lambda query, entries, k: faiss.knn(query, entries, k)[0][0]


def torch_search() -> Search:
    def search(query: np.ndarray, entries: np.ndarray, k: int) -> np.ndarray:
        distances = (torch.from_numpy(entries) - torch.from_numpy(query)).square_().sum(1)
        return distances.topk(k, largest=False).values.numpy()

    return search


@dataclass
class MeanDistance:
    """A plain mean of the first `DISTANCE_HORIZON` distances, and then a moving average."""

    mean: float = 0.0
    count: float = 0.0

    def update(self, distances: np.ndarray) -> None:
        if len(distances):
            self.count += len(distances)
            share = min(1.0, len(distances) / min(self.count, DISTANCE_HORIZON))
            self.mean += share * (float(distances.mean()) - self.mean)


class Rings:
    """One ring of this episode's embeddings for each environment."""

    def __init__(self, envs: int, size: int, capacity: int, neighbours: int, search: Search | None = None) -> None:
        self._rings = np.empty((envs, capacity, size), np.float32)
        self._added = np.zeros(envs, np.int64)
        self._neighbours = neighbours
        self._search = search or (faiss_search() if sys.platform == "linux" else torch_search())

    def add(self, embeddings: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Store embeddings [N, size], where `first` [N] is set in an emptied ring.

        Returns the squared distances [N, k] to the nearest earlier ones, and which of those exist.
        """
        envs, capacity, _ = self._rings.shape
        self._added[first] = 0
        distances = np.zeros((envs, self._neighbours))
        for env, held in enumerate(np.minimum(self._added, capacity).tolist()):
            if k := min(held, self._neighbours):
                distances[env, :k] = self._search(embeddings[env : env + 1], self._rings[env, :held], k)
        found = np.arange(self._neighbours) < np.minimum(self._added, capacity)[:, None]
        self._rings[np.arange(envs), self._added % capacity] = embeddings
        self._added += 1
        return distances, found

    def restart(self, envs: np.ndarray, embeddings: np.ndarray) -> None:
        """Leave nothing but embeddings [n, size] in the rings that `envs` [N] marks. The others take no step."""
        self._rings[envs, 0], self._added[envs] = embeddings, 1


class EpisodicMemory(Rings):
    """NGU's kernel, with one mean distance for all the environments."""

    def __init__(
        self, envs: int, size: int, capacity: int, neighbours: int, kernel_epsilon: float, search: Search | None = None
    ) -> None:
        """Each of `envs` memories holds `capacity` embeddings of `size`. `neighbours` is k."""
        super().__init__(envs, size, capacity, neighbours, search)
        self.distance, self._epsilon = MeanDistance(), kernel_epsilon

    def visit(self, embeddings: np.ndarray, first: np.ndarray) -> np.ndarray:
        """The episodic rewards [N] (the paper's equations 2 and 3), over the k nearest squared distances d.

            r = 1 / (sqrt(sum K) + c)        K = epsilon / (max(d / mean d - xi, 0) + epsilon)

        Args:
            embeddings: [N, size], which are stored afterwards.
            first: [N], empties a memory beforehand. An empty memory pays 0.
        """
        distances, found = self.add(embeddings, first)
        self.distance.update(distances[found])
        relative = distances / self.distance.mean if self.distance.mean > 0 else np.zeros_like(distances)
        kernel = self._epsilon / (np.maximum(relative - CLUSTER_DISTANCE, 0) + self._epsilon)
        similarity = np.sqrt((kernel * found).sum(1)) + PSEUDO_COUNT
        return np.where(found[:, 0] & (similarity <= MAX_SIMILARITY), 1 / similarity, 0.0)
