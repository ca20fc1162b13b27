"""Pruning: of many alpha vectors, keep those that are the best at some belief.

This is Lark's filter, run on a union of cross sums that is never written out. A candidate is dropped only if
a mixture of kept vectors is seen to lie within the tolerance of it in every state, and the largest such
shortfall is the loss that is reported.
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.shelves import NONE, WIDTH, best_above, places_on, put
from bellproof.solvers.pomdp.simplex import SLACK, Basis, begin, enter_slack, enter_vector, new_basis

RECENT = 32
DROPPED, WITNESS, STUCK = range(3)
Candidate = tuple[int, int, int]


class _Kept(NamedTuple):
    """The survivors so far, and the few that the last programs used, which are tried before the rest."""

    vectors: Floats
    shelves: Floats
    recent: Floats
    recent_ids: Ints  # then the place that is overwritten next


class _Room(NamedTuple):
    mixture: Floats
    belief: Floats
    states: Ints
    mass: Floats
    scores: Floats


def prune(parts: Floats, edges: Ints, tolerance: float, most: int, stop: Ints) -> tuple[Ints, float]:
    """Prune the union over g of the sets {parts[i] + parts[j]}.

    In set g, edges[2g] <= i < edges[2g + 1] <= j < edges[2g + 2].
    Returns the survivors' g, i and j as three rows, and the most by which they fall short at any belief.
    There are no survivors if more than `most` are needed, or once `stop[0]` is set.
    """
    scaled, scale = _normalised(parts, edges, tolerance)
    survivors, loss = _filter(scaled, edges, tolerance / scale, most, stop)
    return survivors.T.copy(), loss * scale


@kernel
def _normalised(parts: Floats, edges: Ints, tolerance: float) -> tuple[Floats, float]:
    """Leave out the states in which all candidates agree, and scale their differences to about 1."""
    varying, n, spread = np.zeros(parts.shape[1], np.int64), 0, 0.0
    for s in range(parts.shape[1]):
        differ = 0.0
        for g in range(0, len(edges) - 1, 2):
            leader = parts[edges[g], s] + parts[edges[g + 1], s]
            differ = max(differ, abs(leader - (parts[0, s] + parts[edges[1], s])))
            for k in range(edges[g], edges[g + 2]):
                differ = max(differ, abs(parts[k, s] - parts[edges[g + (k >= edges[g + 1])], s]))
        if differ > 0:
            varying[n], n, spread = s, n + 1, max(spread, differ)
    spread = max(spread, tolerance)
    scaled = np.empty((len(parts), max(n, 1)))
    for k in range(len(parts)):
        for i in range(max(n, 1)):
            scaled[k, i] = parts[k, varying[i]] / spread
    return scaled, spread


@kernel
def _filter(parts: Floats, edges: Ints, tolerance: float, most: int, stop: Ints) -> tuple[Ints, float]:
    n, candidates = parts.shape[1], 0
    for g in range(0, len(edges) - 1, 2):
        candidates += (edges[g + 1] - edges[g]) * (edges[g + 2] - edges[g + 1])
    most = min(most, 2 * candidates)
    shelved = np.empty((len(parts) // WIDTH + 1, n, WIDTH))
    for k in range(len(parts)):
        put(shelved, k, parts[k])
    vectors, shelves = np.empty((most, n)), np.empty((most // WIDTH + 1, n, WIDTH))
    survivors = np.empty((most, 3), np.int64)
    kept = _Kept(vectors, shelves, np.empty((1, n, WIDTH)), np.zeros(RECENT + 1, np.int64))
    room = _Room(np.empty(n), np.zeros(n), np.empty(n, np.int64), np.empty(n), np.empty(WIDTH))
    basis, w, shortfall = new_basis(n), np.empty(n), np.empty(len(parts))
    count, loss, winner = 0, 0.0, (NONE, NONE, NONE)
    for g in range(len(edges) // 2):
        middle, end = edges[2 * g + 1], edges[2 * g + 2]
        for i in range(edges[2 * g], middle):
            for j in range(middle, end):
                shortfall[j] = np.inf
            for j in range(middle, end):
                while shortfall[j] > tolerance:
                    if stop[0]:
                        return survivors[:0], 0.0
                    for s in range(n):
                        w[s] = parts[i, s] + parts[j, s]
                    verdict, margin = (
                        _judge(w, kept, count, tolerance, basis, room) if count else (WITNESS, 1.0)
                    )
                    if verdict == DROPPED:
                        _compare(room.mixture, parts[i], shelved, j, end, shortfall, room.scores)
                        shortfall[j] = margin
                        break
                    best = winner
                    if verdict == WITNESS:
                        best = _best_candidate(shelved, edges, margin, room, winner)
                    winner = (g, i, j) if best == winner else best  # in any doubt, keep the candidate itself
                    if count >= most:
                        return survivors[:0], 0.0
                    survivors[count, 0], survivors[count, 1], survivors[count, 2] = _, left, right = winner
                    for s in range(n):
                        vectors[count, s] = parts[left, s] + parts[right, s]
                    put(shelves, count, vectors[count])
                    _remember(kept, count)
                    count += 1
                    if left == i and right == j:
                        shortfall[j] = 0.0
                loss = max(loss, shortfall[j])
    return survivors[:count], loss


@inner
def _judge(
    w: Floats, kept: _Kept, count: int, tolerance: float, basis: Basis, room: _Room
) -> tuple[int, float]:
    """DROPPED and w's excess over `room.mixture`; WITNESS and its lead at `room.belief`; or STUCK."""
    n, known = len(w), min(count, RECENT)
    inverse = basis.inverse
    top = begin(basis, kept.vectors, kept.recent_ids[_nearest(w, kept.recent[0], known, room.scores)], w)
    for _ in range(50 + 20 * len(inverse)):
        if inverse[0, top] <= tolerance:
            excess = _mix(basis, kept.vectors, w, room.mixture)
            if excess <= tolerance:
                return DROPPED, excess
        lowest, size, total, height = 1, 0, 0.0, 0.0
        for c in range(1, basis.state_of[0]):
            s, belief = basis.state_of[c], inverse[c, top]
            if belief < inverse[lowest, top]:
                lowest = c
            if belief > 0:
                room.states[size], room.mass[size] = s, belief
                size, total, height = size + 1, total + belief, height + belief * w[s]
        if inverse[lowest, top] < -1e-13:
            moved = enter_slack(basis, top, lowest)
        else:
            states, mass = room.states[:size], room.mass[:size]
            level = height - max(0.9 * tolerance * total, 0.5 * inverse[0, top])
            k, value = best_above(kept.recent, 0, known, states, mass, level, room.scores)
            if k != NONE:
                k = kept.recent_ids[k]
            else:
                k, value = best_above(kept.shelves, 0, count, states, mass, level, room.scores)
                if k == NONE:
                    for s in range(n):
                        room.belief[s] = 0.0
                    for i in range(size):
                        room.belief[states[i]] = mass[i]
                    return WITNESS if total > 0.5 else STUCK, (height - value) / total
                _remember(kept, k)
            moved = enter_vector(basis, top, kept.vectors, k, w)
        if not moved:
            break
    return STUCK, 0.0


@inner
def _mix(basis: Basis, vectors: Floats, w: Floats, mixture: Floats) -> float:
    """Write the basis's mixture of vectors, and return the most by which w exceeds it."""
    n, total, excess = len(w), 0.0, -np.inf
    for s in range(n):
        mixture[s] = 0.0
    for r in range(n + 1):
        k, weight = basis.holds[r], basis.inverse[0, r]
        if k != SLACK and weight > 0:
            total += weight
            for s in range(n):
                mixture[s] += weight * vectors[k, s]
    if not 0.5 < total < 2:
        return np.inf
    for s in range(n):
        mixture[s] /= total
        excess = max(excess, w[s] - mixture[s])
    return excess


@inner
def _nearest(w: Floats, shelf: Floats, count: int, excess: Floats) -> int:
    """The vector on a shelf that w exceeds by least."""
    for k in range(count):
        excess[k] = -np.inf
    for s in range(len(w)):
        entry, row = w[s], shelf[s]
        for k in range(count):
            excess[k] = entry - row[k] if entry - row[k] > excess[k] else excess[k]
    nearest, least = 0, np.inf
    for k in range(count):
        if excess[k] < least:
            nearest, least = k, excess[k]
    return nearest


@inner
def _compare(
    mixture: Floats, left: Floats, shelved: Floats, first: int, last: int, shortfall: Floats, excess: Floats
) -> None:
    """Lower `shortfall[j]` to the most by which left + vector j exceeds a mixture: one proof drops many."""
    for shelf in range(first // WIDTH, (last - 1) // WIDTH + 1):
        places, offset = places_on(shelf, first, last), np.uint64(shelf * WIDTH)
        for k in range(*places):
            excess[k] = -np.inf
        for s in range(len(left)):
            rest = left[s] - mixture[s]
            for k in range(*places):
                excess[k] = (
                    rest + shelved[shelf, s, k] if rest + shelved[shelf, s, k] > excess[k] else excess[k]
                )
        for k in range(*places):
            shortfall[offset + k] = excess[k] if excess[k] < shortfall[offset + k] else shortfall[offset + k]


@inner
def _best_candidate(shelved: Floats, edges: Ints, lead: float, room: _Room, winner: Candidate) -> Candidate:
    """The best candidate at the witness, which is first moved a little off the edges, where ties lie.

    If the witness is not a number, it is still `winner`.
    """
    for s in range(len(room.belief)):
        room.states[s] = s
        room.mass[s] = room.belief[s] + lead * (1 + s * 0.618034 % 1) / (32 * len(room.belief))
    highest = -np.inf
    for g in range(len(edges) // 2):
        first, middle, last = edges[2 * g], edges[2 * g + 1], edges[2 * g + 2]
        i, left = best_above(shelved, first, middle, room.states, room.mass, -np.inf, room.scores)
        j, right = best_above(shelved, middle, last, room.states, room.mass, -np.inf, room.scores)
        if left + right > highest:
            winner, highest = (g, i, j), left + right
    return winner


@inner
def _remember(kept: _Kept, k: int) -> None:
    place = kept.recent_ids[RECENT]
    put(kept.recent, place, kept.vectors[k])
    kept.recent_ids[place], kept.recent_ids[RECENT] = k, (place + 1) % RECENT
