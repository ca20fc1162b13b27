"""The search's plans as a small, closed policy graph."""

import numpy as np

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.pomdp.backup import NOTHING, possible_observations
from bellproof.solvers.pomdp.lower_bound import PLANS, SHELVED, Plans
from bellproof.solvers.pomdp.model import POMDP
from bellproof.solvers.pomdp.vectors import AlphaVectors

MOST_COMPARED = 2000


def controller(model: POMDP, plans: Plans) -> AlphaVectors:
    """The shelved plans and all that they continue with, each replaced by its last heir."""
    count, possible = plans.used[PLANS], possible_observations(model)
    heir, roots = plans.heir[:count], plans.shelved[: plans.used[SHELVED]]
    kept = _closure(plans, possible, roots)
    if len(kept) <= MOST_COMPARED:
        _find_heirs(plans.vectors, kept, heir)
        kept = _closure(plans, possible, roots)
    number = np.full(count, NOTHING)
    number[kept] = np.arange(len(kept))
    actions = plans.actions[kept]
    successors = np.where(possible[actions], number[heir[plans.successors[kept]]], NOTHING)
    vectors = plans.vectors[kept]
    vectors *= model.sign
    return AlphaVectors(model, vectors, actions, successors, closed=True)


def _closure(plans: Plans, possible: Bools, roots: Ints) -> Ints:
    heir = plans.heir[: plans.used[PLANS]]
    while (heir != heir[heir]).any():
        heir[:] = heir[heir]
    reached, new = np.zeros(len(heir), bool), np.unique(heir[roots])
    while len(new):
        reached[new] = True
        following = heir[plans.successors[new][possible[plans.actions[new]]]]
        new = np.unique(following[~reached[following]])
    return np.flatnonzero(reached)


@in_place
def _find_heirs(vectors: Floats, kept: Ints, heir: Ints) -> None:
    """Give each kept plan the newest other one that is at least as good in every state, if there is one."""
    for old in kept:
        for new in kept[::-1]:
            s = 0
            while s < vectors.shape[1] and vectors[new, s] >= vectors[old, s]:
                s += 1
            if s == vectors.shape[1] and new != old and heir[new] == new:
                heir[old] = new
                break
