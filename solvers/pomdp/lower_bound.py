"""The lower bound: plans, each with an alpha vector that following it is sure to earn."""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.backup import backup
from bellproof.solvers.pomdp.graph import NODES, Graph, Record, belief_of, first_from
from bellproof.solvers.pomdp.model import Tables
from bellproof.solvers.pomdp.shelves import NONE, WIDTH, best_above, put

PLANS, SHELVED = range(2)


class Plans(NamedTuple):
    """Every plan made so far, since later ones continue with earlier ones. Only the useful ones are shelved.

    Each vector is at most the backup of its successors' vectors. That stays true when a successor is replaced
    by its `heir`, which is at least as good in every state.
    """

    vectors: Floats
    actions: Ints
    successors: Ints
    heir: Ints
    shelves: Floats
    shelved: Ints  # the numbers of the plans on the shelves, ascending
    scores: Floats
    used: Ints  # how many PLANS there are, and how many are SHELVED

    @classmethod
    def blind(cls, vectors: Floats, Z: int, size: int) -> "Plans":
        """About `size` bytes of room, with the plans that repeat one action written but not yet shelved."""
        A, S = vectors.shape
        most = size // (8 * (2 * S + Z + 3)) + A + 1
        actions, heir, shelved = np.empty((3, most), np.int64)
        successors, shelves = np.empty((most, Z), np.int64), np.empty((most // WIDTH + 1, S, WIDTH))
        used = np.zeros(2, np.int64)
        plans = cls(np.empty((most, S)), actions, successors, heir, shelves, shelved, np.empty(WIDTH), used)
        for a in range(A):
            plans.vectors[a], successors[a] = vectors[a], a
        return plans


@inner
def raise_lower(plans: Plans, edge: Record, states: Ints, mass: Floats) -> None:
    """Bring an edge's lower bound up to date: max_k vectors[k] . belief."""
    count = plans.used[SHELVED]
    first = first_from(plans.shelved, count, np.int64(edge.plans_seen))
    k, value = best_above(plans.shelves, first, count, states, mass, edge.lower, plans.scores)
    if k != NONE:
        edge.plan, edge.lower = plans.shelved[k], value
    edge.plans_seen = plans.used[PLANS]


@inner
def add_plan(tables: Tables, plans: Plans, graph: Graph, node: int, action: int, room: Floats) -> None:
    """Add the plan that takes `action` at a node, and goes on with the best plan of each edge."""
    new, old = plans.used[PLANS], graph.edges[graph.nodes[node].edge].plan
    for z in range(tables.n_observations):
        plans.successors[new, z] = old
    for e in range(graph.fan[node, action], graph.fan[node, action + 1]):
        plans.successors[new, graph.edges[e].observation] = graph.edges[e].plan
    backup(tables, action, plans.vectors, plans.successors[new], True, room, plans.vectors[new])
    shelve(plans, action)
    for s in range(len(room)):
        if plans.vectors[new, s] < plans.vectors[old, s]:
            return
    plans.heir[old] = new


@inner
def shelve(plans: Plans, action: int) -> None:
    """Count the next plan, whose vector and successors have been written, and put it on the shelves."""
    new, place = plans.used[PLANS], plans.used[SHELVED]
    plans.actions[new], plans.heir[new], plans.shelved[place] = action, new, new
    put(plans.shelves, place, plans.vectors[new])
    plans.used[PLANS], plans.used[SHELVED] = new + 1, place + 1


@kernel
def tidy_plans(plans: Plans, graph: Graph, stop: Ints) -> None:
    """Leave on the shelves only the plans that are the best at some node."""
    useful = np.zeros(plans.used[PLANS], np.int64)
    for node in range(graph.used[NODES]):
        edge = graph.edges[graph.nodes[node].edge]
        if not stop[0]:
            states, mass = belief_of(graph, node)
            raise_lower(plans, edge, states, mass)
        useful[edge.plan] = 1
    count = 0
    for place in range(plans.used[SHELVED]):
        plan = plans.shelved[place]
        if useful[plan]:
            if count < place:
                plans.shelved[count] = plan
                put(plans.shelves, count, plans.vectors[plan])
            count += 1
    plans.used[SHELVED] = count
