"""Gauss-Seidel sweeps, which update values in place, and the orders of states that make them count.

Value flows backwards along transitions, so one sweep carries it far if successors come before the states
that lead to them. The orders come from the model's graph, never from how its states happen to be numbered.
"""

import numpy as np

from bellproof.solvers.common.compiled import in_place, inlined, inner, kernel
from bellproof.solvers.common.processor import prefetch
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.mdp.bellman import higher
from bellproof.solvers.mdp.rows import AHEAD, Index, Rows, fetch, sparse_block, unsigned


@kernel
def outward_order(rows: Rows, values: Floats) -> Index:
    """States by the fewest steps in which they can reach one of the best."""
    starts, ends, states, _ = rows
    n = values.size
    n_actions = starts.size // n
    pointers, seen = np.zeros(n + 2, np.uint32), np.zeros(n, np.uint32)
    sources, order = np.empty(states.size, np.uint32), np.empty(n, np.uint32)
    for filling in range(2):  # count each state's predecessors, then list them
        for s in range(n):
            mark = np.uint32(filling * n + s + 1)
            for k in range(unsigned(starts[s * n_actions]), unsigned(ends[(s + 1) * n_actions - 1])):
                after = states[k]
                if seen[after] != mark:
                    seen[after] = mark
                    if filling:
                        sources[pointers[after + 1]] = s
                    pointers[after + 2 - filling] += 1
        if not filling:
            for s in range(n):
                pointers[s + 2] += pointers[s + 1]
    best, count, spare = -np.inf, 0, 0
    for s in range(n):
        best = max(best, values[s])
    for s in range(n):
        seen[s] = values[s] >= best - 1e-9 * abs(best)
        if seen[s]:
            order[count] = s
            count += 1
    for head in range(n):
        if head == count:
            while seen[spare]:
                spare += 1
            seen[spare], order[count] = 1, spare
            count += 1
        for k in range(unsigned(pointers[order[head]]), unsigned(pointers[order[head] + 1])):
            if not seen[sources[k]]:
                seen[sources[k]], order[count] = 1, sources[k]
                count += 1
    return order


def renumbered(rows: Rows, rewards: Floats, order: Index, rank: Index) -> tuple[Rows, Floats]:
    """The same model with state order[i] as state i, so that sweeps read memory in sequence."""
    entries = rows[3].size if rewards.shape[1] > 1 else int(np.sum(rows[1] - rows[0]))
    pointers = np.zeros(rewards.size + 1, np.uint32)
    copy = pointers[:-1], pointers[1:], np.empty(entries, np.uint32), np.empty(entries)
    rank[order] = np.arange(order.size, dtype=np.uint32)
    _copy_in_order(rows, order, rank, copy)
    return copy, rewards.take(order, axis=0)


@in_place
def _copy_in_order(rows: Rows, order: Index, rank: Index, copy: Rows) -> None:
    starts, ends, states, chances = rows
    n_actions, place, row = unsigned(starts.size // order.size), unsigned(0), unsigned(0)
    for i in range(order.size):
        _fetch_ahead(rows, order, i, n_actions)
        for source in range(order[i] * n_actions, (order[i] + unsigned(1)) * n_actions):
            k = unsigned(starts[source])
            while k < ends[source]:
                copy[2][place], copy[3][place] = rank[states[k]], chances[k]
                place, k = place + unsigned(1), k + unsigned(1)
            copy[1][row] = place
            row += unsigned(1)


@inlined
def _fetch_ahead(rows: Rows, order: Index, i: int, n_actions: int) -> None:
    """Start loading the rows of a state that comes soon after order[i], unless they lie next in memory."""
    if i + 2 * AHEAD < order.size and abs(np.int64(order[i + AHEAD]) - np.int64(order[i])) != AHEAD:
        later, soon = order[i + 2 * AHEAD] * n_actions, order[i + AHEAD] * n_actions
        prefetch(rows[0], later)
        prefetch(rows[1], later + n_actions)
        fetch(rows, soon, soon + n_actions - unsigned(1))


@kernel
def flow_order(chain: Rows) -> Index:
    """States by how many steps their likeliest path takes to come back on itself."""
    starts, ends, states, chances = chain
    n = starts.size
    likeliest, order = np.empty(n, np.uint32), np.empty(n, np.uint32)
    level, counts = np.zeros(n, np.uint32), np.zeros(n + 3, np.uint32)
    for s in range(n):
        best, choice = 0.0, np.uint32(s)
        for k in range(unsigned(starts[s]), unsigned(ends[s])):
            chance = chances[k] if states[k] != s else 0.0
            choice = states[k] if chance > best else choice
            best = higher(best, chance)
        likeliest[s] = choice
    for first in range(n):
        here, length = unsigned(first), 0
        while level[here] == 0:
            level[here], order[length] = 1, here
            here, length = unsigned(likeliest[here]), length + 1
        step = np.int64(level[here])
        for i in range(length):
            step += 1
            level[order[length - 1 - i]] = step
            counts[step + 1] += 1
    for i in range(n + 2):
        counts[i + 1] += counts[i]
    for s in range(n):
        order[counts[level[s]]] = s
        counts[level[s]] += 1
    return order


@in_place
def improve_in_place(rows: Rows, rewards: Floats, discount: float, values: Floats, order: Index) -> None:
    """One sweep of v(s) <- max_a q(s, a), solved for v(s) where an action may stay in s."""
    starts, ends, states, chances = rows
    n_actions = unsigned(rewards.shape[1])
    for i in range(order.size):
        _fetch_ahead(rows, order, i, n_actions)
        prefetch(rewards, order[min(i + AHEAD, order.size - 1)] * n_actions)
        s = order[i]
        best, values[s] = -np.inf, 0.0
        for a in range(n_actions):
            total = stay = 0.0
            for k in range(unsigned(starts[s * n_actions + a]), unsigned(ends[s * n_actions + a])):
                total += chances[k] * values[states[k]]
                stay += chances[k] if states[k] == s else 0.0
            q = rewards[s, a] + discount * total
            best = higher(best, q / (1 - discount * stay) if stay else q)
        values[s] = best


@in_place
def as_system(chain: Rows, discount: float, order: Index, rank: Index, system: Rows, scales: Floats) -> None:
    """Write x = b + discount P x as x[i] = scales[i] b[i] + system[i] x, in order and without self-loops."""
    starts, ends, states, chances = chain
    for i in range(order.size):
        rank[order[i]] = i
    place = unsigned(0)
    for i in range(order.size):
        _fetch_ahead(chain, order, i, unsigned(1))
        s, first, stay = order[i], place, 0.0
        for k in range(unsigned(starts[s]), unsigned(ends[s])):
            stay += chances[k] if states[k] == s else 0.0
            system[2][place], system[3][place] = rank[states[k]], discount * chances[k]
            place += unsigned(states[k] != s)
        system[0][i], system[1][i], scales[i] = first, place, 1.0
        if stay:
            scales[i] = 1 / (1 - discount * stay)
            for k in range(first, place):
                system[3][k] *= scales[i]


@inner
def sweep(system: Rows, b: Floats, x: Floats) -> float:
    """One sweep of x[i] <- b[i] + system[i] x. Returns the largest change."""
    starts, ends, states, weights = system
    change = 0.0
    for i in range(x.size):
        new = b[i] + sparse_block(states, weights, starts[i], ends[i], x)
        change, x[i] = higher(change, abs(new - x[i])), new
    return change


@inner
def apply(system: Rows, x: Floats, out: Floats) -> None:
    """out = (I - G) x, where G x is what a sweep with b = 0 makes of x."""
    starts, ends, states, weights = system
    for i in range(x.size):
        out[i] = x[i]
    for i in range(x.size):
        out[i] = sparse_block(states, weights, starts[i], ends[i], out)
    for i in range(x.size):
        out[i] = x[i] - out[i]
