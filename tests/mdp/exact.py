"""Oracles in rational arithmetic, and random models to hold the solvers against them."""

import itertools
from fractions import Fraction

import numpy as np
from scipy import sparse

from bellproof.solvers.mdp.bellman import Problem
from bellproof.solvers.mdp.rows import dense_rows, from_pointers

rational = np.vectorize(lambda x: Fraction(x) if np.isfinite(x) else x, otypes=[object])


def distributions(P):
    """The exact distributions that rows of floats stand for."""
    P = rational(P)
    return P / P.sum(axis=-1, keepdims=True)


def solve_linear(matrix, b):
    table = np.column_stack([matrix, b])
    for i in range(len(b)):
        pivot = next(j for j in range(i, len(b)) if table[j, i] != 0)
        table[[i, pivot]] = table[[pivot, i]]
        table[i] /= Fraction(table[i, i])
        for j in np.flatnonzero(table[:, i] != 0):
            if j != i:
                table[j] -= table[j, i] * table[i]
    return table[:, -1]


def chain_values(P, r, discount):
    return solve_linear(np.eye(len(r), dtype=int) - Fraction(discount) * P, r)


def under(policy, *tables):
    return [table[np.arange(len(policy)), policy] for table in tables]


def optimal_values(P, r, discount):
    """Howard's policy iteration, for rewards."""
    policy = r.argmax(axis=1)
    while True:
        values = chain_values(*under(policy, P, r), discount)
        q = r + Fraction(discount) * (P @ values)
        if not (better := q.max(axis=1) > values).any():
            return values
        policy = np.where(better, q.argmax(axis=1), policy)


def totals(P, r):
    """A chain's undiscounted totals: -inf where it can lose for ever; None if a cycle gains or cancels."""
    n = len(r)
    reach = np.linalg.matrix_power((P > 0) + np.eye(n), n) > 0
    recurrent = (reach <= reach.T).all(axis=1)
    lost = np.zeros(n, bool)
    for s in np.flatnonzero(recurrent & (r != 0)):
        members = np.flatnonzero(reach[s])
        balance = P[np.ix_(members, members)].T - np.eye(len(members), dtype=int)
        balance[0] = 1
        if solve_linear(balance, np.eye(len(members), dtype=int)[0]) @ r[members] >= 0:
            return None
        lost |= reach[:, s]
    values, rest = np.where(lost, -np.inf, 0).astype(object), np.flatnonzero(~lost & ~recurrent)
    values[rest] = chain_values(P[np.ix_(rest, rest)], r[rest], 1)
    return values


def optimal_totals(P, r):
    """The best of every policy's totals, or None if some state has no finite best."""
    policies = itertools.product(*(np.flatnonzero(row > -np.inf) for row in r))
    each = [totals(*under(policy, P, r)) for policy in map(list, policies)]
    if any(values is None for values in each):
        return None
    best = np.max(each, axis=0)
    return None if (best == -np.inf).any() else best


def distance(values, truth):
    return max(abs(Fraction(v) - Fraction(t)) for v, t in zip(values.flat, truth.flat, strict=True))


def rows_of(P, dense=False):
    """The last axis of P as the kernels read it, unchecked and unscaled."""
    P = np.array(P, float)
    matrix = sparse.csr_array(P.reshape(-1, P.shape[-1]))
    return dense_rows(P) if dense else from_pointers(matrix.indptr, matrix.indices, matrix.data)


def coarse_problem(P, r, discount, rounding, dense=False):
    """A problem that claims to round far more than it does, so that a test can commit those errors itself."""
    return Problem(rows_of(P, dense), np.array(r, float), float(discount), rounding)


def random_model(rng, max_states=7, max_actions=3):
    """Transitions and rewards, often with cycles, closed classes, ties, penalties and unavailable actions."""
    n, m = rng.integers(1, max_states + 1), rng.integers(1, max_actions + 1)
    P = rng.random((n, m, n)) ** rng.choice([1, 8]) * (rng.random((n, m, n)) < rng.choice([0, 0.2, 1]))
    for s, a in np.ndindex(n, m):
        P[s, a, rng.integers(n)] += rng.random()
    for s in np.flatnonzero(rng.random(n) < 0.15):
        P[s] = np.eye(n)[s]
    r = [rng.random((n, m)), rng.normal(size=(n, m)), rng.integers(-1, 2, (n, m)) * 1.0][rng.integers(3)]
    r *= 10.0 ** rng.integers(-9, 10, (n, m) if rng.random() < 0.3 else None)
    if m > 1 and rng.random() < 0.3:
        P[:, 1], r[:, 1] = P[:, 0], r[:, 0]
    if m > 1:
        r[rng.random(n) < 0.2, rng.integers(m)] = -np.inf
    return P / P.sum(axis=2, keepdims=True), r
