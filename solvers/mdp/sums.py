"""Sums that stay accurate however much their terms cancel."""

import numpy as np

from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.processor import fused_multiply_add
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.rows import Rows


@inner
def two_sum(x: float, y: float) -> tuple[float, float]:
    """The rounded sum, and exactly what rounding lost (Knuth)."""
    total = x + y
    part = total - x
    return total, (x - (total - part)) + (y - part)


@inner
def _accurate_sum(terms: Floats, n: int) -> float:
    """The sum of terms[:n], with hardly more error than one rounding. It overwrites them.

    Each pass keeps the exact sum, and gathers more of it in the last term.
    """
    while True:
        rest = spread = 0.0
        for k in range(n - 1):
            terms[k + 1], terms[k] = two_sum(terms[k + 1], terms[k])
            rest += terms[k]
            spread += abs(terms[k])
        if not 16 * n * spread > abs(terms[n - 1]):
            return terms[n - 1] + rest


@kernel
def weighted_means(pointers: Ints, weights: Floats, payoffs: Floats) -> Floats:
    """Each row's sum(w x) / sum(w), to within three roundings.

    A payoff with no weight doesn't count. An infinite one makes the mean infinite; an empty row gives 0.
    """
    means, longest = np.empty(pointers.size - 1, np.float64), 0
    for row in range(means.size):
        longest = max(longest, pointers[row + 1] - pointers[row])
    products, masses = np.empty(2 * longest, np.float64), np.empty(longest, np.float64)
    for row in range(means.size):
        means[row], n = 0.0, 0
        for k in range(pointers[row], pointers[row + 1]):
            if weights[k] > 0:
                product = weights[k] * payoffs[k]
                products[2 * n], masses[n] = product, weights[k]
                products[2 * n + 1] = fused_multiply_add(weights[k], payoffs[k], -product)
                means[row] += product
                n += 1
        if n and abs(means[row]) < np.inf:
            means[row] = _accurate_sum(products, 2 * n) / _accurate_sum(masses, n)
    return means


@kernel
def excesses(rows: Rows, longest: int) -> Floats:
    """Each row's sum, less 1."""
    starts, ends, _, chances = rows
    found, terms = np.empty(starts.size, np.float64), np.empty(longest + 1, np.float64)
    for row in range(starts.size):
        start, length = np.int64(starts[row]), np.int64(ends[row] - starts[row])
        for k in range(length):
            terms[k] = chances[start + k]
        terms[length] = -1.0
        found[row] = _accurate_sum(terms, length + 1)
    return found
