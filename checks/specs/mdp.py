"""The Bellman backup and its fixed points."""

import numpy as np
import sympy as sp

from bellproof.checks.formula import Side, each, fixed_point, unknowns
from bellproof.checks.kinds import Array, Between, Case, Distribution, Real
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import (
    BACKWARDS,
    DISCOUNT,
    NO_DISCOUNT,
    PAYOFF_LAYOUT,
    TRANSITION_LAYOUTS,
    axes,
)

BACKUP = Side("mdp", "bellman-backup")
POLICY_BACKUP = Side("mdp", "bellman-q-v")
BEST_BACKUP = {"min": Side("mdp", "bellman-optimality"), "max": Side("mdp", "bellman-optimality-rewards")}

MODEL = {"transitions": Distribution("S", "A", "S"), "payoffs": Real("S", "A")}
SIZES = {"S": (3, 7), "A": (3, 5)}
CONTRACTION = Between(0.5, 0.9, 0.99, 0.8, 0.25, 0.7, 0.95, 0.1)


def _model(c: Case) -> Case:
    return {"S": len(c["payoffs"]), "P": c["transitions"], "c": c["payoffs"], "beta": c["discount"]}


def _backup(c: Case) -> Array:
    return BACKUP(**_model(c), V=c["values"], x=each(c["payoffs"]), u=each(c["payoffs"].T))


def _solution(backup: Side, c: Case, **more: Array) -> Array:
    states, actions = c["payoffs"].shape
    return fixed_point(backup(**_model(c), A=actions, V=unknowns(states), **more, x=each(states)))


PAYOFF_DISCOUNTED = Variant(
    "discounts the immediate payoff too", inputs=lambda c: {"payoffs": c["payoffs"] * c["discount"]}
)

bellman_q = Specification(
    "bellman_q",
    BACKUP.id,
    {**MODEL, "discount": DISCOUNT, "values": Real("S")},
    _backup,
    returns=("q",),
    sizes=SIZES,
    traced_sizes=({"S": 2, "A": 2}, {"S": 3, "A": 2}),
    conventions={
        **TRANSITION_LAYOUTS,
        **PAYOFF_LAYOUT,
        "q_transposed": Variant("q is indexed [a, s]", outputs=lambda q, _: q.T),
    },
    faults=(
        NO_DISCOUNT,
        PAYOFF_DISCOUNTED,
        BACKWARDS,
        Variant(
            "reads the value of the current state, not of the next",
            inputs=lambda c: {
                "transitions": 0 * c["transitions"] + np.eye(len(c["values"]), dtype=int)[:, None]
            },
        ),
    ),
)

policy_evaluation = Specification(
    "policy_evaluation",
    POLICY_BACKUP.id,
    {**MODEL, "discount": CONTRACTION, "policy": Distribution("S", "A")},
    lambda c: _solution(POLICY_BACKUP, c, g=c["policy"]),
    returns=("values",),
    sizes=SIZES,
    iterative=True,
    traced_sizes=({"S": 1, "A": 2},),
    conventions={
        **TRANSITION_LAYOUTS,
        **PAYOFF_LAYOUT,
        "policy_transposed": axes("policy is indexed [a, s]", "policy", 1, 0),
    },
    faults=(
        PAYOFF_DISCOUNTED,
        Variant(
            "follows only the likeliest action of a stochastic policy",
            inputs=lambda c: {
                "policy": np.eye(len(c["policy"].T), dtype=int)[c["policy"].argmax(axis=1)] * sp.S.One
            },
        ),
        Variant(
            "weights the actions equally, whatever the policy",
            inputs=lambda c: {"policy": 0 * c["policy"] + sp.Rational(1, len(c["policy"].T))},
        ),
    ),
)

solve_mdp = Specification(
    "solve_mdp",
    BEST_BACKUP["min"].id,
    {**MODEL, "discount": CONTRACTION},
    lambda c: _solution(BEST_BACKUP[c["sense"]], c),
    returns=("values",),
    sizes=SIZES,
    needs_sense=True,
    iterative=True,
    conventions={**TRANSITION_LAYOUTS, **PAYOFF_LAYOUT},
    faults=(PAYOFF_DISCOUNTED,),
)

ALL = (bellman_q, policy_evaluation, solve_mdp)
