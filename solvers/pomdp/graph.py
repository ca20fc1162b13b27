"""The beliefs that the point-based search has reached, and the bounds last computed at their successors.

Compiled code never allocates here: when the room is used up, the search moves to a larger graph.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.shelves import NONE

Records = NDArray[Any]
Record = Any

_EDGE_FIELDS = [
    ("lower", "f8"),
    ("upper", "f8"),
    ("chance", "f8"),
    ("observation", "i4"),
    ("node", "i4"),  # where it leads, or NONE if it has never been followed
    ("plan", "i4"),  # the plan that is worth `lower`
    ("plans_seen", "i4"),  # only later plans and points can improve these bounds
    ("points_seen", "i8"),
]
EDGE = np.dtype((np.record, _EDGE_FIELDS))
"""The belief after an action and an observation. The belief itself is recomputed, and not stored."""

NODE = np.dtype(
    (np.record, [(field, "i8") for field in ("edge", "begin", "end", "key", "next", "point", "on_path")])
)
"""A stored belief, with entries from `begin` to `end`. Its bounds are in the edge that first led to it."""

SLOTS = 2**16
NODES, EDGES = range(2)


class Graph(NamedTuple):
    """Node n's edges for action a run from `fan[n, a]` to `fan[n, a + 1]`, and Q*(n, a) <= `q[n, a]`."""

    nodes: Records
    edges: Records
    fan: Ints
    q: Floats
    states: Ints
    mass: Floats
    table: Ints  # a hash table of nodes, each of which names the `next` in its slot
    used: Ints  # how many NODES and EDGES there are

    @classmethod
    def empty(cls, shape: tuple[int, int, int], size: int) -> "Graph":
        """A graph of about `size` bytes."""
        S, A, Z = shape
        nodes, entries = size // (16 * A + 64) // 16 + 2, size // 64 + 2 * S
        return cls(
            np.empty(nodes, NODE),
            np.empty(size * 5 // 8 // EDGE.itemsize + 2 * (A * Z + 1), EDGE),
            np.empty((nodes, A + 1), np.int64),
            np.empty((nodes, A)),
            np.empty(entries, np.int64),
            np.empty(entries),
            np.full(SLOTS, NONE),
            np.zeros(2, np.int64),
        )


@kernel(inline="always")
def belief_of(graph: Graph, node: int) -> tuple[Ints, Floats]:
    """A node's states and their masses."""
    begin, end = graph.nodes[node].begin, graph.nodes[node].end
    return graph.states[begin:end], graph.mass[begin:end]


@inner
def add_edge(graph: Graph, observation: int, chance: float) -> int:
    """A new edge, with no bounds yet."""
    number = graph.used[EDGES]
    edge = graph.edges[number]
    edge.lower, edge.upper, edge.chance, edge.observation = -np.inf, np.inf, chance, observation
    edge.node, edge.plan, edge.plans_seen, edge.points_seen = NONE, 0, 0, 0
    graph.used[EDGES] += 1
    return number


@inner
def follow(graph: Graph, edge: int, states: Ints, mass: Floats) -> int:
    """The node of an edge's belief, new or not.

    Beliefs that agree to about eleven digits share a node. That only steers the search: no bound is ever
    copied from one belief to another.
    """
    mixed = np.uint64(0)
    for i in range(len(states)):
        rounded = np.uint64(np.int64(math.log(mass[i]) * 2.0**36))
        mixed = (mixed ^ rounded) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(states[i])
        mixed ^= mixed >> np.uint64(29)
    key = np.int64(mixed)
    number = graph.table[key % SLOTS]
    while number != NONE and graph.nodes[number].key != key:
        number = graph.nodes[number].next
    if number == NONE:
        number = graph.used[NODES]
        node = graph.nodes[number]
        node.begin = graph.nodes[number - 1].end if number else 0
        node.edge, node.end, node.point, node.on_path = edge, node.begin + len(states), NONE, 0
        for i in range(len(states)):
            graph.states[node.begin + i], graph.mass[node.begin + i] = states[i], mass[i]
        node.key, node.next = key, graph.table[key % SLOTS]
        graph.fan[number, 0], graph.table[key % SLOTS], graph.used[NODES] = NONE, number, number + 1
    graph.edges[edge].node = number
    return number


@inner
def first_from(ascending: Ints, count: int, least: int) -> int:
    """The first of `count` places that holds `least` or more."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < least else (low, middle)
    return low
