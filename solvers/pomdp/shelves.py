"""Many alpha vectors, laid out so that one belief is compared with all of them quickly.

Vector k is `shelves[k // WIDTH, :, k % WIDTH]`: each state's entries lie side by side in memory.
"""

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints

WIDTH = 128
NONE = -1


@kernel(_nrt=False)
def put(shelves: Floats, k: int, vector: Floats) -> None:
    """Store vector k."""
    for s in range(len(vector)):
        shelves[k // WIDTH, s, k % WIDTH] = vector[s]


@kernel(_nrt=False, fastmath={"contract"})
def best_above(
    shelves: Floats, first: int, last: int, states: Ints, mass: Floats, value: float, scores: Floats
) -> tuple[int, float]:
    """The best of the vectors `first <= k < last` at a sparse belief, and its value; NONE unless above `value`."""
    best, odd = NONE, len(states) % 4
    while first < last:
        shelf, begin = shelves[first // WIDTH], first % WIDTH
        count = min(WIDTH - begin, last - first)
        for k in range(count):
            scores[k] = 0.0
        for i in range(odd):
            p, u = mass[i], shelf[states[i], begin:]
            for k in range(count):
                scores[k] += p * u[k]
        for i in range(odd, len(states), 4):  # four states a pass, to load and store the scores less often
            p, q, r, t = mass[i], mass[i + 1], mass[i + 2], mass[i + 3]
            u, v = shelf[states[i], begin:], shelf[states[i + 1], begin:]
            w, x = shelf[states[i + 2], begin:], shelf[states[i + 3], begin:]
            for k in range(count):
                scores[k] += p * u[k] + q * v[k] + r * w[k] + t * x[k]
        better = 0
        for k in range(count):
            better += scores[k] > value
        if better:
            for k in range(count):
                if scores[k] > value:
                    best, value = first + k, scores[k]
        first += count
    return best, value
