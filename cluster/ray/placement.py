"""How many actors each node of a cluster gets."""

import heapq
from collections import Counter
from collections.abc import Mapping


def spread(actors: int, cpus: Mapping[str, float], running: Mapping[str, int]) -> Counter[str]:
    """Share out `actors` in proportion to the nodes' `cpus`. Ties go to where actors are `running` already."""

    def offer(node: str, held: int) -> tuple[float, bool, str]:
        return (held + 0.5) / cpus[node], held >= running.get(node, 0), node

    shares: Counter[str] = Counter()
    offers = sorted(offer(node, 0) for node in cpus if cpus[node] > 0)
    for _ in range(actors if offers else 0):
        node = offers[0][-1]
        shares[node] += 1
        heapq.heapreplace(offers, offer(node, shares[node]))
    return shares
