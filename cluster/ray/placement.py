"""How many actors each node of a cluster gets."""

import heapq
from collections import Counter
from collections.abc import Mapping

# A study names in this variable how many actors its other runs have placed before those of this one.
ACTORS_BEFORE = "NGU_ACTORS_BEFORE"


def spread(
    actors: int,
    cpus: Mapping[str, float],
    running: Mapping[str, int],
    most: Mapping[str, int] | None = None,
    before: int = 0,
) -> Counter[str]:
    """Share out `actors` in proportion to the nodes' `cpus`. Ties go to where actors are `running` already.

    No node gets more than its `most`, so some may be left over. The places of `before` other actors count as taken.
    """
    taken = spread(before, cpus, {}) if before else Counter()

    def offer(node: str, held: int) -> tuple[float, bool, str]:
        return (taken[node] + held + 0.5) / cpus[node], held >= running.get(node, 0), node

    shares: Counter[str] = Counter()
    offers = sorted(offer(node, 0) for node in cpus if cpus[node] > 0)
    while offers and actors > 0:
        node = heapq.heappop(offers)[-1]
        if most is None or shares[node] < most[node]:
            shares[node], actors = shares[node] + 1, actors - 1
            heapq.heappush(offers, offer(node, shares[node]))
    return shares
