"""One-step updates of a table."""

import sympy as sp

from bellproof.checks.formula import Side, each
from bellproof.checks.kinds import Array, Case, Flag, Index, Real, Table
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import DISCOUNT, NO_DISCOUNT, STEP, THROUGH_TERMINAL, fixing, swapping

TD = Side("learning", "td-update")
SARSA = Side("learning", "sarsa-update")
Q_LEARNING = {
    "min": Side("learning", "q-learning-update"),
    "max": Side("learning", "q-learning-update-rewards"),
}

PAIR = {"q": Table("S", "A"), "state": Index("S"), "action": Index("A")}
OUTCOME = {"payoff": Real(), "next_state": Index("S")}
RATES = {"terminated": Flag(), "step": STEP, "discount": DISCOUNT}
SIZES = {"S": (3, 6), "A": (3, 6)}
SMALL = ({"S": 2, "A": 2},)
FAULTS = (
    THROUGH_TERMINAL,
    NO_DISCOUNT,
    fixing("ignores the step size for a fixed 0.1", step=sp.Rational(1, 10)),
    fixing("overwrites the entry with the target, ignoring the step size", step=1),
    swapping("swaps the step size and the discount", "step", "discount"),
    Variant("reads `terminated` the wrong way round", inputs=lambda c: {"terminated": 1 - c["terminated"]}),
    Variant("has the TD error's sign reversed", inputs=lambda c: {"step": -c["step"]}),
    Variant("bootstraps from the current state, not the next", inputs=lambda c: {"next_state": c["state"]}),
    Variant(
        "drops the payoff of a terminal step",
        inputs=lambda c: {"payoff": c["payoff"] * (1 - c["terminated"])},
    ),
    Variant(
        "makes no update on a terminal step", inputs=lambda c: {"step": c["step"] * (1 - c["terminated"])}
    ),
)
TRANSPOSED = {
    "q_transposed": Variant("q is indexed [a, s]", layout=lambda c: {"q": c["q"].T}, outputs=lambda q, _: q.T)
}


def _step(c: Case) -> Case:
    states = {"x": c["state"] + 1, "y": c["next_state"] + 1}
    return {**states, "c": c["payoff"], "d": c["terminated"], "alpha": c["step"], "beta": c["discount"]}


def _pair_step(side: Side, c: Case, **more: int) -> Array:
    return side(Q=c["q"], u=c["action"] + 1, **_step(c), **more, s=each(c["q"]), a=each(c["q"].T))


def _q_learning(c: Case) -> Array:
    return _pair_step(Q_LEARNING[c["sense"]], c, A=len(c["q"].T))


td_update = Specification(
    "td_update",
    TD.id,
    {"values": Table("S"), "state": Index("S"), **OUTCOME, **RATES},
    lambda c: TD(V=c["values"], **_step(c), s=each(c["values"])),
    returns=("values",),
    traced_sizes=({"S": 2}, {"S": 3}),
    faults=FAULTS,
)

sarsa_update = Specification(
    "sarsa_update",
    SARSA.id,
    {**PAIR, **OUTCOME, "next_action": Index("A"), **RATES},
    lambda c: _pair_step(SARSA, c, v=c["next_action"] + 1),
    returns=("q",),
    sizes=SIZES,
    traced_sizes=SMALL,
    conventions=TRANSPOSED,
    faults=(
        *FAULTS,
        Variant(
            "bootstraps from the action just taken, not the next",
            inputs=lambda c: {"next_action": c["action"]},
        ),
        Variant(
            "bootstraps from the best next action, which is Q-learning",
            inputs=lambda c: {"next_action": c["q"][c["next_state"]].argmax()},
        ),
    ),
)

q_learning_update = Specification(
    "q_learning_update",
    Q_LEARNING["min"].id,
    {**PAIR, **OUTCOME, **RATES},
    _q_learning,
    returns=("q",),
    sizes=SIZES,
    needs_sense=True,
    traced_sizes=SMALL,
    conventions=TRANSPOSED,
    faults=(
        *FAULTS,
        Variant(
            "bootstraps from the action just taken, not the best",
            changes={"formula": lambda c: _pair_step(SARSA, c, v=c["action"] + 1)},
        ),
    ),
)

ALL = (td_update, sarsa_update, q_learning_update)
