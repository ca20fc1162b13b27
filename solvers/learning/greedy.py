"""The policy that a learned table gives."""

import heapq

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints


def finishing_policy(preferences: Floats, q: Floats, pairs: Ints, after: Ints) -> Ints:
    """The policy that is greedy in `preferences`, but for states from which it would never end the episode.

    At discount 1 a free move that leads nowhere ties with the best one, and noise breaks the tie either way.
    So each state takes the first action of the way out that gives up least. Moves lead from
    `pairs` (s*A + a) to `after` (a state, or S for the end). Waiting for free is preferred to a loss.
    """
    best = preferences.max(axis=1, keepdims=True)
    usable = np.isfinite(q) & ((q >= 0) | (q.max(axis=1, keepdims=True) < 0))
    gaps = np.where(usable, best - preferences, 0.0)
    tick = 1e-12  # the length of a move that gives up nothing, so that such ways out are short
    lengths = np.where(usable, tick + gaps / (gaps.max() or 1.0), np.inf)
    policy, links = preferences.argmax(axis=1), np.full(len(q) + 1 + len(pairs), -1)
    _shortest_ways_out(lengths, pairs, after, policy, np.full(len(q), np.inf), links)
    return policy


@kernel
def _shortest_ways_out(
    lengths: Floats, pairs: Ints, after: Ints, policy: Ints, distances: Floats, links: Ints
) -> None:
    """Dijkstra's method, backward from the end. `links` chains together the moves that enter each state."""
    S, A = lengths.shape
    first, following = links[: S + 1], links[S + 1 :]
    for move in range(len(pairs)):
        following[move], first[after[move]] = first[after[move]], move
    heap = [(0.0, S)]
    while heap:
        distance, state = heapq.heappop(heap)
        move = first[state]
        first[state] = -1
        while move >= 0:
            s, a = divmod(pairs[move], A)
            if distance + lengths[s, a] < distances[s]:
                distances[s], policy[s] = distance + lengths[s, a], a
                heapq.heappush(heap, (distances[s], s))
            move = following[move]
