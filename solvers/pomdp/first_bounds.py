"""The bounds that the point-based search starts from (Hauskrecht, 2000)."""

import time

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.model import Tables

BLIND, INFORMED, SEEN = range(3)
MOST_TERMS = 2**28
"""A sweep of the informed bound that would add up more terms can't be stopped on time."""


def first_bound(tables: Tables, blind: bool, accuracy: float, seconds: float, stop: Ints) -> Floats:
    """Vectors [a, s]: below the value of repeating a for ever if `blind`, and otherwise above Q*(s, a).

    Either is the fixed point of a monotone operator H with H(q + c) = Hq + discount c. So for any q, it lies
    between Hq + discount / (1 - discount) times the least and the greatest of Hq - q.
    Stopping early is therefore safe. Neither is above the largest reward for ever, which limits the rounding.
    """
    deadline, ahead = time.monotonic() + seconds, tables.discount / (1 - tables.discount)
    kind, terms = BLIND if blind else SEEN, len(tables.moves.value)
    informed = terms * np.diff(tables.signals.first).max() * tables.rewards.shape[1]
    if not blind and informed <= MOST_TERMS:
        kind, terms = INFORMED, informed
    q, previous, sweeps = np.zeros_like(tables.rewards), np.zeros_like(tables.rewards), 1
    while True:
        _sweep(tables, kind, sweeps, q, previous)
        change, axis = q - previous, 0 if blind else None
        least, greatest = change.min(axis=axis), change.max(axis=axis)
        if ahead * np.max(greatest - least) <= accuracy or time.monotonic() >= deadline or stop[0]:
            ceiling = tables.rewards.max() / (1 - tables.discount)
            return np.minimum(q + ahead * (least if blind else greatest), ceiling).T.copy()
        if sweeps * terms < 2**18:
            sweeps *= 2


@kernel
def _sweep(tables: Tables, kind: int, sweeps: int, q: Floats, previous: Floats) -> None:
    """q[s, a] = r + discount future, where the future is, by `kind`:

    BLIND      sum_s' T q[s', a]
    INFORMED   sum_z max_a' sum_s' T O q[s', a'], the fast informed bound
    SEEN       sum_s' T max_a' q[s', a'], as if the state were seen
    """
    moves, signals = tables.moves, tables.signals
    S, A = q.shape
    totals, seen = np.zeros((tables.n_observations, A)), np.empty(tables.n_observations, np.int64)
    marked, highest = np.zeros(tables.n_observations, np.int64), np.empty(S)
    for _ in range(sweeps):
        for s in range(S):
            highest[s] = -np.inf
            for a in range(A):
                previous[s, a], highest[s] = q[s, a], max(highest[s], q[s, a])
        for s in range(S):
            for a in range(A):
                future, count = 0.0, 0
                for k in range(moves.first[s * A + a], moves.first[s * A + a + 1]):
                    arrival = moves.column[k]
                    if kind != INFORMED:
                        then_worth = previous[arrival, a] if kind == BLIND else highest[arrival]
                        future += moves.value[k] * then_worth
                        continue
                    for m in range(signals.first[a * S + arrival], signals.first[a * S + arrival + 1]):
                        z, chance = signals.column[m], moves.value[k] * signals.value[m]
                        if not marked[z]:
                            marked[z], seen[count], count = 1, z, count + 1
                        for then in range(A):
                            totals[z, then] += chance * previous[arrival, then]
                for z in seen[:count]:
                    best, marked[z] = -np.inf, 0
                    for then in range(A):
                        best, totals[z, then] = max(best, totals[z, then]), 0.0
                    future += best
                q[s, a] = tables.rewards[s, a] + tables.discount * future
