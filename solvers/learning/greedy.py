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
    policy, distances = preferences.argmax(axis=1), np.full(len(q) + 1, np.inf)
    _shortest_ways_out(lengths, pairs, after, policy, distances, np.full(len(distances), -1), pairs.copy())
    return policy


@kernel
def _shortest_ways_out(
    lengths: Floats, pairs: Ints, after: Ints, policy: Ints, distances: Floats, first: Ints, following: Ints
) -> None:
    """Dijkstra's method, backward from the end. `first` and `following` chain the moves into each state."""
    S, A = lengths.shape
    for move in range(len(pairs) - 1, -1, -1):
        following[move], first[after[move]] = first[after[move]], move
    distances[S] = 0.0
    heap = [(distances[S], S)]
    while heap:
        distance, state = heapq.heappop(heap)
        move = int(first[state])
        while move >= 0 and distance == distances[state]:  # or else a shorter way has been found since
            s, a = divmod(pairs[move], A)
            if distance + lengths[s, a] < distances[s]:
                distances[s], policy[s] = distance + lengths[s, a], a
                heapq.heappush(heap, (distances[s], s))
            move = int(following[move])
