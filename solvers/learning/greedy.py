"""The policy that a learned table gives."""

import numpy as np

from bellproof.solvers.common.validate import Floats, Ints


def finishing_policy(preferences: Floats, q: Floats, pairs: Ints, after: Ints) -> Ints:
    """The policy that is greedy in `preferences`, but for states from which it would never end the episode.

    At discount 1 a free move that leads nowhere ties with the best one, and noise breaks the tie either way.
    So each state takes the first action of the way out that gives up least. Moves lead from
    `pairs` (s*A + a) to `after` (a state, or S for the end). Waiting for free is preferred to a loss.
    """
    from scipy.sparse import csgraph, csr_array

    S, A = q.shape
    usable = np.flatnonzero(np.isfinite(q) & ~((q < 0) & (q.max(axis=1, keepdims=True) >= 0)))
    gaps = preferences.max(axis=1)[usable // A] - preferences.ravel()[usable]
    tick = 1e-12  # the length of a move that gives up nothing, so that such ways out are short
    lengths = np.concatenate((np.full(len(pairs), tick), tick + gaps / (gaps.max(initial=0) or 1.0)))
    # The nodes are the states, the end and the pairs, and the edges run backward in time.
    ends = np.concatenate((after, S + 1 + usable)), np.concatenate((S + 1 + pairs, usable // A))
    graph = csr_array((lengths, ends), shape=(S + 1 + S * A,) * 2)
    through = csgraph.dijkstra(graph, indices=S, return_predecessors=True)[1][:S]
    return np.where(through >= 0, (through - S - 1) % A, preferences.argmax(axis=1))
