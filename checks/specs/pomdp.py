"""Beliefs and alpha vectors."""

import numpy as np

from bellproof.checks.formula import Side, each
from bellproof.checks.kinds import Array, Case, Distribution, Index, Real
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import (
    BACKWARDS,
    DISCOUNT,
    NO_DISCOUNT,
    PAYOFF_LAYOUT,
    TRANSITION_LAYOUTS,
    axes,
)

BELIEF = Side("pomdp", "belief-update")
ALPHA = Side("pomdp", "alpha-backup")

MODEL = {"transitions": Distribution("S", "A", "S"), "emissions": Distribution("A", "S", "Z")}
SIZES = {"S": (3, 6), "A": (3, 4), "Z": (3, 5)}
SMALL = ({"S": 2, "A": 2, "Z": 2},)
LAYOUTS = {
    **TRANSITION_LAYOUTS,
    "emissions_state_first": axes("emissions is indexed [s', a, z]", "emissions", 1, 0, 2),
    "emissions_state_last": axes("emissions is indexed [a, z, s']", "emissions", 0, 2, 1),
}


def _model(c: Case) -> Case:
    return {"S": len(c["transitions"]), "u": c["action"] + 1, "P": c["transitions"], "q": c["emissions"]}


def _belief(c: Case) -> Array:
    return BELIEF(**_model(c), b=c["belief"], z=c["observation"] + 1, y=each(c["belief"]))


def _can_be_observed(c: Case) -> bool:
    return bool(
        c["belief"] @ c["transitions"][:, c["action"]] @ c["emissions"][c["action"], :, c["observation"]] > 0
    )


def _staying(c: Case) -> Case:
    return {"transitions": 0 * c["transitions"] + np.eye(len(c["transitions"]), dtype=int)[:, None]}


def _alpha(c: Case) -> Array:
    vectors = c["next_vectors"]
    return ALPHA(
        **_model(c), Z=len(vectors), alpha=vectors, c=c["payoffs"], beta=c["discount"], x=each(vectors.T)
    )


belief_update = Specification(
    "belief_update",
    BELIEF.id,
    {"belief": Distribution("S"), "action": Index("A"), "observation": Index("Z"), **MODEL},
    _belief,
    returns=("belief",),
    sizes=SIZES,
    admits=_can_be_observed,
    traced_sizes=SMALL,
    conventions=LAYOUTS,
    faults=(
        BACKWARDS,
        Variant("leaves out the transition", inputs=_staying),
        Variant("leaves out the observation", inputs=lambda c: {"emissions": 0 * c["emissions"] + 1}),
        Variant(
            "weights by the observation before the transition, not after",
            inputs=lambda c: {"belief": _belief(c | _staying(c)), "emissions": 0 * c["emissions"] + 1},
        ),
        Variant(
            "doesn't divide by the observation's probability",
            outputs=lambda b, c: (
                b
                * (
                    c["belief"]
                    @ c["transitions"][:, c["action"]]
                    @ c["emissions"][c["action"], :, c["observation"]]
                )
            ),
        ),
    ),
)

alpha_backup = Specification(
    "alpha_backup",
    ALPHA.id,
    {
        "action": Index("A"),
        "next_vectors": Real("Z", "S"),
        **MODEL,
        "payoffs": Real("S", "A"),
        "discount": DISCOUNT,
    },
    _alpha,
    returns=("alpha",),
    sizes=SIZES,
    traced_sizes=SMALL,
    conventions={**LAYOUTS, **PAYOFF_LAYOUT},
    faults=(
        NO_DISCOUNT,
        BACKWARDS,
        Variant("reads the successor vectors and the emissions at s, not s'", inputs=_staying),
        Variant(
            "reads the successor vectors at s, not s'",
            inputs=lambda c: (
                _staying(c)
                | {"emissions": np.array([c["transitions"][:, a] @ q for a, q in enumerate(c["emissions"])])}
            ),
        ),
        Variant(
            "adds the payoff once for each observation",
            inputs=lambda c: {"payoffs": c["payoffs"] * len(c["next_vectors"])},
        ),
    ),
)

ALL = (belief_update, alpha_backup)
