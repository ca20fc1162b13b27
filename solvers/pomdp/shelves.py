"""Many alpha vectors, laid out so that one belief is compared with all of them quickly.

Vector k is `shelves[k // WIDTH, :, k % WIDTH]`: each state's entries lie side by side in memory.
"""

import numpy as np

from bellproof.solvers.common.compiled import inner
from bellproof.solvers.common.validate import Floats, Ints

WIDTH = 128
NONE = -1


@inner
def put(shelves: Floats, k: int, vector: Floats) -> None:
    """Store vector k."""
    for s in range(len(vector)):
        shelves[k // WIDTH, s, k % WIDTH] = vector[s]


@inner(forceinline=True)
def places_on(shelf: int, first: int, last: int) -> tuple[np.uint64, np.uint64]:
    """A shelf's places for vectors `first <= k < last`. Unsigned indices let loops be vectorised."""
    return np.uint64(max(first - shelf * WIDTH, 0)), np.uint64(min(last - shelf * WIDTH, WIDTH))


@inner(fastmath={"contract"})
def best_above(
    shelves: Floats, first: int, last: int, states: Ints, mass: Floats, value: float, scores: Floats
) -> tuple[int, float]:
    """The best vector `first <= k < last` at a sparse belief, and its value; NONE unless above `value`."""
    best, odd = NONE, len(states) % 4
    for shelf in range(first // WIDTH, (last - 1) // WIDTH + 1):
        places = places_on(shelf, first, last)
        for k in range(*places):
            scores[k] = 0.0
        for i in range(odd):
            p, s = mass[i], states[i]
            for k in range(*places):
                scores[k] += p * shelves[shelf, s, k]
        for i in range(odd, len(states), 4):  # four states a pass, to load and store the scores less often
            p, q, r, t = mass[i], mass[i + 1], mass[i + 2], mass[i + 3]
            u, v, w, x = states[i], states[i + 1], states[i + 2], states[i + 3]
            for k in range(*places):
                total = scores[k] + p * shelves[shelf, u, k] + q * shelves[shelf, v, k]
                scores[k] = total + r * shelves[shelf, w, k] + t * shelves[shelf, x, k]
        better = False
        for k in range(*places):
            better |= scores[k] > value
        if better:
            for k in range(*places):
                if scores[k] > value:
                    best, value = shelf * WIDTH + int(np.int64(k)), scores[k]
    return best, value
