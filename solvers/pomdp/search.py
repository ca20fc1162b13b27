"""Heuristic search value iteration (Smith and Simmons, 2005), on a graph of beliefs.

A trial walks from the start belief towards the largest weighted gap between the bounds, and backs both bounds
up on its way home. Any order of backups keeps them valid; the heuristics decide only how fast they meet.
"""

from typing import NamedTuple

from bellproof.solvers.common.compiled import in_place, inner, kernel
from bellproof.solvers.common.streams import Stream, uniform
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.belief import EVERY, Branches, branch
from bellproof.solvers.pomdp.graph import EDGES, NODES, Graph, add_edge, belief_of, follow
from bellproof.solvers.pomdp.lower_bound import PLANS, Plans, add_plan, raise_lower, shelve
from bellproof.solvers.pomdp.model import Tables
from bellproof.solvers.pomdp.shelves import NONE
from bellproof.solvers.pomdp.upper_bound import LISTED, Points, add_point, corner_bound, dot, lower_upper


class Search(NamedTuple):
    """Everything that a trial reads and writes. Node 0 is the start belief, and edge 0 holds its bounds."""

    tables: Tables
    rewards: Floats  # [a, s]
    graph: Graph
    plans: Plans
    points: Points
    branches: Branches
    branched: Ints  # the node and action that `branches` belongs to
    fresh: Ints  # for each action, whether its upper bound is up to date
    path: Ints
    stream: Stream
    noise: float  # an improvement smaller than this is rounding
    stop: Ints


@in_place
def plant(graph: Graph, plans: Plans, points: Points, states: Ints, mass: Floats) -> None:
    """Shelve the first plans, and make the start belief's node and bounds."""
    for action in range(len(points.corners)):
        shelve(plans, action)
    follow(graph, add_edge(graph, 0, 1.0), states, mass)
    raise_lower(plans, graph.edges[0], states, mass)
    lower_upper(points, graph, graph.edges[0], states, mass)


@in_place
def trials(search: Search, steps: int, aim: float, sampled: bool) -> bool:
    """Run trials for about `steps` steps, or until the gap is `aim`. Returns False if out of room.

    A trial ends where the discounted gap is below `aim`, and visits no node twice.
    A `sampled` one draws its observations.
    """
    graph, path, taken = search.graph, search.path, 0
    while taken < steps and graph.edges[0].upper - graph.edges[0].lower > aim:
        node, depth, enough = 0, 0, aim
        while node != NONE and depth < len(path) and not graph.nodes[node].on_path:
            if search.stop[0] or _is_full(search):
                return not _is_full(search)
            path[depth], depth, graph.nodes[node].on_path = node, depth + 1, 1
            enough /= search.tables.discount
            node = _step(search, node, enough, sampled)
        for back in range(depth - 1, -1, -1):
            if search.stop[0] or _is_full(search):
                return not _is_full(search)
            _back_up(search, path[back])
            graph.nodes[path[back]].on_path = 0
        taken += depth
    return True


@inner
def _is_full(search: Search) -> bool:
    graph, (A, S) = search.graph, search.rewards.shape
    return (
        graph.used[NODES] == len(graph.nodes)
        or graph.used[EDGES] + A * search.tables.n_observations > len(graph.edges)
        or graph.nodes[graph.used[NODES] - 1].end + S > len(graph.mass)
        or search.plans.used[PLANS] == len(search.plans.actions)
        or search.points.used[LISTED] == len(search.points.node)
    )


@kernel(inline="always")
def _step(search: Search, node: int, enough: float, sampled: bool) -> int:
    """The next node of a trial: by the most promising action, then the largest weighted excess of gap."""
    graph = search.graph
    if graph.fan[node, 0] == NONE:
        _expand(search, node)
    action = _most_promising(search, node)
    _action_value(search, node, action, False)
    chosen, largest, total = NONE, 0.0, 0.0
    for e in range(graph.fan[node, action], graph.fan[node, action + 1]):
        edge = graph.edges[e]
        excess = edge.chance * (edge.upper - edge.lower - enough)
        if excess > 0 and (edge.node == NONE or not graph.nodes[edge.node].on_path):
            total += excess
            if uniform(search.stream) * total < excess if sampled else excess > largest:
                chosen, largest = e, excess
    if chosen == NONE:
        return NONE
    if graph.edges[chosen].node != NONE:
        return graph.edges[chosen].node
    states, mass = _successor(search, node, action, chosen)
    return follow(graph, chosen, states, mass)


@kernel(inline="always")
def _back_up(search: Search, node: int) -> None:
    """Apply the Bellman operator to both bounds at a node."""
    graph, plans = search.graph, search.plans
    own = graph.edges[graph.nodes[node].edge]
    states, mass = belief_of(graph, node)
    upper = graph.q[node, _most_promising(search, node)]
    if upper < own.upper - search.noise:
        own.upper = upper
        add_point(search.points, graph, node)
    raise_lower(plans, own, states, mass)
    best, lower = NONE, own.lower + search.noise
    for action in range(len(search.rewards)):
        if graph.q[node, action] > lower:
            value = _action_value(search, node, action, False)
            if value > lower:
                best, lower = action, value
    if best != NONE:
        add_plan(search.tables, plans, graph, node, best, search.branches.predicted)
        raise_lower(plans, own, states, mass)


@kernel(inline="always")
def _expand(search: Search, node: int) -> None:
    """Give a node its edges, and its actions the bounds that the corners give."""
    graph, points, branches = search.graph, search.points, search.branches
    states, mass = belief_of(graph, node)
    for action in range(len(search.rewards)):
        graph.fan[node, action], future = graph.used[EDGES], 0.0
        _branch(search, node, action)
        for z in range(len(branches.chance)):
            if branches.chance[z] > 0:
                after, mass_after = _successor(search, node, action, add_edge(graph, z, branches.chance[z]))
                future += branches.chance[z] * points.heights[corner_bound(points, after, mass_after)]
        graph.q[node, action] = dot(search.rewards[action], states, mass) + search.tables.discount * future
    graph.fan[node, len(search.rewards)] = graph.used[EDGES]


@inner
def _most_promising(search: Search, node: int) -> int:
    """The action of the highest upper bound. An old bound is still a bound, so only leaders are refreshed."""
    q, fresh = search.graph.q[node], search.fresh
    for action in range(len(q)):
        fresh[action] = 0
    while True:
        leader = 0
        for action in range(len(q)):
            if q[action] > q[leader]:
                leader = action
        if fresh[leader]:
            return leader
        q[leader], fresh[leader] = min(q[leader], _action_value(search, node, leader, True)), 1


@inner
def _action_value(search: Search, node: int, action: int, above: bool) -> float:
    """r(b, a) + discount sum_z P(z | b, a) V(b'), where V is the upper bound if `above`, else the lower."""
    graph, future = search.graph, 0.0
    for e in range(graph.fan[node, action], graph.fan[node, action + 1]):
        edge = graph.edges[e]
        states, mass = _successor(search, node, action, e)
        if above:
            lower_upper(search.points, graph, edge, states, mass)
        else:
            raise_lower(search.plans, edge, states, mass)
        future += edge.chance * (edge.upper if above else edge.lower)
    states, mass = belief_of(graph, node)
    return dot(search.rewards[action], states, mass) + search.tables.discount * future


@inner
def _branch(search: Search, node: int, action: int) -> None:
    if search.branched[0] != node or search.branched[1] != action:
        states, mass = belief_of(search.graph, node)
        branch(search.tables, states, mass, action, EVERY, search.branches)
        search.branched[0], search.branched[1] = node, action


@kernel(inline="always")
def _successor(search: Search, node: int, action: int, edge: int) -> tuple[Ints, Floats]:
    _branch(search, node, action)
    branches, z = search.branches, search.graph.edges[edge].observation
    return branches.states[z, : branches.size[z]], branches.mass[z, : branches.size[z]]
