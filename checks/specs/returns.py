"""Returns and advantages along a recorded trajectory."""

import functools

import numpy as np
import sympy as sp

from bellproof.checks.formula import Side, evaluate_at
from bellproof.checks.kinds import Array, Between, Case, Flag, Real
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import DISCOUNT, NO_DISCOUNT, THROUGH_TERMINAL, fixing, swapping

LAMBDA = Between(0.5, 1, 0.95, 0.8, 0, 0.3, 0.7)
STEPS = {"T": (6, 150)}
FEW_STEPS = ({"T": 1}, {"T": 2})
SYMBOLS = {"rewards": "r", "values": "V", "next_values": "W", "terminated": "d", "truncated": "b"}
SYMBOLS |= {"discount": "beta", "lam": "lambda"}
LATER = sp.Dummy("later", real=True)


@functools.cache
def _recursion(id: str) -> tuple[Side, sp.Basic]:
    """A claim says that a sum from step t is a function of the same sum from t + 1. Both of these."""
    total, step = Side("returns", id, "lhs"), Side("returns", id)
    t = total.symbols["t"]
    return total, step.expression.xreplace({total.expression.xreplace({t: t + 1}): LATER})


def _backwards(id: str, c: Case) -> Array:
    """The last step from the claim's left side, and each earlier one from its right side."""
    total, step = _recursion(id)
    t, steps = total.symbols["t"], len(c["rewards"])
    values = {total.symbols[SYMBOLS[name]]: value for name, value in c.items()} | {total.symbols["T"]: steps}
    results = [evaluate_at(total.expression, values | {t: steps})]
    for time in range(steps - 1, 0, -1):
        results.append(evaluate_at(step, values | {t: time, LATER: results[-1]}))
    return np.array(results[::-1])


def _trajectory(c: Case) -> Case:
    """Inside an episode, the state that one step reaches is the one that the next step leaves."""
    ended = c["terminated"].astype(bool) | c["truncated"].astype(bool)
    ended[-1] = True
    return c | {"next_values": np.where(ended, c["next_values"], np.roll(c["values"], -1))}


def _last_zeroed(c: Case) -> Case:
    return {"next_values": np.append(c["next_values"][:-1], sp.S.Zero)}


def _either(c: Case) -> Array:
    return np.maximum(c["terminated"], c["truncated"])


ENDINGS = {"terminated": Flag("T"), "truncated": Flag("T"), "discount": DISCOUNT, "lam": LAMBDA}
MASKED = {
    "caller_masks": Variant(
        "the caller sets next_values to 0 where the episode terminated",
        layout=lambda c: {
            "next_values": np.where(c["terminated"].astype(bool), 0 * abs(c["next_values"]), c["next_values"])
        },
    )
}
FLAG_LATE = Variant(
    "reads `terminated` one step late",
    inputs=lambda c: {"terminated": np.append(c["terminated"][1:], sp.S.Zero)},
)
FAULTS = (
    Variant(
        "treats a time limit as termination, and doesn't bootstrap there",
        inputs=lambda c: {"terminated": _either(c)},
    ),
    fixing("lets the trace run across a truncation", truncated=0),
    Variant(
        "bootstraps through a terminal state",
        inputs=lambda c: {"terminated": 0 * _either(c), "truncated": _either(c)},
    ),
    Variant(
        "lets the trace run across the end of an episode",
        inputs=lambda c: {
            "next_values": c["next_values"] * (1 - c["terminated"]),
            "terminated": 0 * c["terminated"],
            "truncated": 0 * c["terminated"],
        },
    ),
    Variant(
        "lets the trace run across a termination",
        inputs=lambda c: {
            "next_values": c["next_values"] * (1 - c["terminated"]),
            "terminated": 0 * c["terminated"],
        },
    ),
    THROUGH_TERMINAL,
    swapping("swaps `terminated` and `truncated`", "terminated", "truncated"),
    swapping("swaps the discount and lambda", "discount", "lam"),
    Variant("doesn't bootstrap after the last step", inputs=_last_zeroed),
    Variant("weights by 1 - lambda where lambda belongs", inputs=lambda c: {"lam": 1 - c["lam"]}),
    fixing("leaves lambda out", lam=1),
    NO_DISCOUNT,
    FLAG_LATE,
)

discounted_returns = Specification(
    "discounted_returns",
    "discounted-returns",
    {"rewards": Real("T"), "terminated": Flag("T"), "discount": DISCOUNT},
    functools.partial(_backwards, "discounted-returns"),
    returns=("returns",),
    sizes=STEPS,
    traced_sizes=(*FEW_STEPS, {"T": 3}),
    faults=(
        fixing("adds rewards from the next episode: it ignores `terminated`", terminated=0),
        NO_DISCOUNT,
        FLAG_LATE,
        Variant("discounts the first reward too", outputs=lambda returns, c: returns * c["discount"]),
        Variant("returns the steps in reverse order", outputs=lambda returns, _: returns[::-1]),
        Variant(
            "drops the reward of a terminal step",
            inputs=lambda c: {"rewards": c["rewards"] * (1 - c["terminated"])},
        ),
    ),
)

lambda_returns = Specification(
    "lambda_returns",
    "lambda-returns",
    {"rewards": Real("T"), "next_values": Real("T"), **ENDINGS},
    functools.partial(_backwards, "lambda-returns"),
    returns=("targets",),
    sizes=STEPS,
    traced_sizes=FEW_STEPS,
    conventions=MASKED,
    faults=FAULTS,
)

gae = Specification(
    "gae",
    "gae",
    {"rewards": Real("T"), "values": Real("T"), "next_values": Real("T"), **ENDINGS},
    functools.partial(_backwards, "gae"),
    returns=("advantages",),
    sizes=STEPS,
    consistent=_trajectory,
    traced_sizes=FEW_STEPS,
    conventions={
        **MASKED,
        "returns": Variant(
            "it returns advantages + values, the targets", outputs=lambda a, c: a + c["values"]
        ),
    },
    faults=(
        *FAULTS,
        Variant(
            "bootstraps the last step from `values`, not `next_values`",
            inputs=lambda c: {"next_values": np.append(c["next_values"][:-1], c["values"][-1])},
        ),
        Variant(
            "bootstraps a truncated step from the next episode's first state",
            inputs=lambda c: {"next_values": np.append(c["values"][1:], c["next_values"][-1])},
        ),
    ),
)

ALL = (discounted_returns, lambda_returns, gae)
