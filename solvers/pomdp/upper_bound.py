"""The upper bound: sawtooth interpolation of action values.

Q*(., a) is convex, and it scales with its argument. So if c p <= b in every state,

    Q*(b, a) <= c Q*(p, a) + sum_s (b - c p)[s] Q*(s, a) <= corners[a] . b - c (corners[a] . p - q[p, a]).

The last bracket is point p's gain for action a. The best c is min_s b[s] / p[s].
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import in_place, inner
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.graph import Graph, Record, belief_of, first_from
from bellproof.solvers.pomdp.shelves import NONE

LISTED, EVER = range(2)


class Points(NamedTuple):
    """The nodes that serve as points, in the order in which they were last improved."""

    corners: Floats  # [a, s], at least Q*(s, a)
    node: Ints
    serial: Ints
    peak: Ints  # the likeliest state, which gives a quick upper limit on c
    gain: Floats  # [point, a]
    reach: Floats  # [a, point], the gain over the mass of the peak; zero once the point is withdrawn
    belief: Floats  # room for a dense belief, zero between uses
    heights: Floats  # room for corners[a] . b
    used: Ints  # how many points are LISTED, and how many there have EVER been

    @classmethod
    def of_corners(cls, corners: Floats, size: int) -> "Points":
        """No points yet, and about `size` bytes of room."""
        A, S = corners.shape
        most = size // (16 * A + 24) + 2
        node, serial, peak = np.empty((3, most), np.int64)
        gain, reach = np.empty((most, A)), np.empty((A, most))
        return cls(corners, node, serial, peak, gain, reach, np.zeros(S), np.empty(A), np.zeros(2, np.int64))


@inner(fastmath={"reassoc", "contract"})
def dot(vector: Floats, states: Ints, mass: Floats) -> float:
    """A vector's value at a sparse belief."""
    total = 0.0
    for i in range(len(states)):
        total += mass[i] * vector[states[i]]
    return total


@inner
def corner_bound(points: Points, states: Ints, mass: Floats) -> int:
    """Fill `heights`, and return the action of the highest."""
    heights, lead = points.heights, 0
    for a in range(len(heights)):
        heights[a] = dot(points.corners[a], states, mass)
        if heights[a] > heights[lead]:
            lead = a
    return lead


@inner
def lower_upper(points: Points, graph: Graph, edge: Record, states: Ints, mass: Floats) -> None:
    """Bring an edge's upper bound up to date."""
    if edge.points_seen == points.used[EVER] and edge.upper < np.inf:
        return
    belief, heights, peak, count = points.belief, points.heights, points.peak, points.used[LISTED]
    lead = corner_bound(points, states, mass)
    upper, reach = min(edge.upper, heights[lead]), points.reach[lead]
    needed = heights[lead] - upper
    for i in range(len(states)):
        belief[states[i]] = mass[i]
    for k in range(count - 1, first_from(points.serial, count, edge.points_seen) - 1, -1):
        if belief[np.uint64(peak[np.uint64(k)])] * reach[np.uint64(k)] <= needed:
            continue
        node, c, least = graph.nodes[points.node[k]], 1.0, needed / points.gain[k, lead]
        for i in range(np.uint64(node.begin), np.uint64(node.end)):
            if belief[np.uint64(graph.states[i])] < c * graph.mass[i]:
                c = belief[np.uint64(graph.states[i])] / graph.mass[i]
                if c <= least:
                    break
        if c > least:
            value = -np.inf
            for a in range(len(heights)):
                value = max(value, heights[a] - c * points.gain[k, a])
            if value < upper:
                upper, needed = value, heights[lead] - value
    for i in range(len(states)):
        belief[states[i]] = 0.0
    edge.upper, edge.points_seen = upper, points.used[EVER]


@inner
def add_point(points: Points, graph: Graph, node: int) -> None:
    """List a node with its present action values, in place of its earlier ones."""
    withdraw(points, graph, node)
    k = points.used[LISTED]
    points.serial[k] = points.used[EVER]
    _describe(points, graph, node, k)
    points.used[LISTED] += 1
    points.used[EVER] += 1


@inner
def withdraw(points: Points, graph: Graph, node: int) -> None:
    """Stop using a node as a point."""
    if graph.nodes[node].point != NONE:
        for a in range(len(points.heights)):
            points.reach[a, graph.nodes[node].point] = 0.0
        graph.nodes[node].point = NONE


@inner
def _describe(points: Points, graph: Graph, node: int, k: int) -> None:
    states, mass = belief_of(graph, node)
    top = 0
    for i in range(len(mass)):
        if mass[i] > mass[top]:
            top = i
    graph.nodes[node].point, points.node[k], points.peak[k] = k, node, states[top]
    for a in range(len(points.heights)):
        points.gain[k, a] = max(dot(points.corners[a], states, mass) - graph.q[node, a], 0.0)
        points.reach[a, k] = points.gain[k, a] / mass[top]


@in_place
def tidy_points(points: Points, graph: Graph, stop: Ints) -> None:
    """Drop the points that others have overtaken, and move certain beliefs' bounds to the corners."""
    for k in range(points.used[LISTED]):
        node = points.node[k]
        if graph.nodes[node].point == k and not stop[0]:
            states, mass = belief_of(graph, node)
            edge, own = graph.edges[graph.nodes[node].edge], -np.inf
            lower_upper(points, graph, edge, states, mass)
            for a in range(len(points.heights)):
                own = max(own, graph.q[node, a])
            if edge.upper < own - 1e-12 * abs(own):
                withdraw(points, graph, node)
    for k in range(points.used[LISTED]):
        states, _ = belief_of(graph, points.node[k])
        if len(states) == 1:
            for a in range(len(points.heights)):
                points.corners[a, states[0]] = min(points.corners[a, states[0]], graph.q[points.node[k], a])
    count = 0
    for k in range(points.used[LISTED]):
        if graph.nodes[points.node[k]].point == k:
            points.serial[count] = points.serial[k]
            _describe(points, graph, points.node[k], count)
            count += 1
    points.used[LISTED] = count
