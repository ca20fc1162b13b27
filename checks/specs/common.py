"""Parameters, conventions and faults that several topics share."""

from typing import Any

import numpy as np

from bellproof.checks.kinds import Between
from bellproof.checks.specification import Variant

STEP = Between(0.5, 1, 0.1, 0.25, 0.3, 0.7, 0.01, 0.9, 0.05, 0.6, 0)
DISCOUNT = Between(0.5, 0.9, 1, 0.99, 0.8, 0.25, 0.7, 0.95, 0.6, 0)


def fixing(description: str, **values: Any) -> Variant:
    """The fault of ignoring arguments, as if they always had these values."""
    return Variant(description, inputs=lambda c: {name: 0 * c[name] + x for name, x in values.items()})


def swapping(description: str, first: str, second: str) -> Variant:
    """The fault of taking two arguments for each other."""
    return Variant(description, inputs=lambda c: {first: c[second], second: c[first]})


def transposing(description: str, name: str) -> Variant:
    """The fault of reading a square matrix, or each of a stack, the wrong way round."""

    def inputs(case: dict[str, Any]) -> dict[str, Any]:
        if case[name].shape[-1] != case[name].shape[-2]:
            raise ValueError(f"{name} is not square")
        return {name: np.swapaxes(case[name], -1, -2)}

    return Variant(description, inputs=inputs)


def axes(description: str, name: str, *order: int) -> Variant:
    """The convention of taking an array with its axes in another order."""
    return Variant(description, layout=lambda c: {name: c[name].transpose(order)})


NO_DISCOUNT = fixing("ignores the discount", discount=1)
THROUGH_TERMINAL = fixing("bootstraps through a terminal state", terminated=0)
BACKWARDS = Variant(
    "reads transitions[s', a, s] for transitions[s, a, s']",
    inputs=lambda c: {"transitions": c["transitions"].transpose(2, 1, 0)},
)
TRANSITION_LAYOUTS = {
    "action_first": axes("transitions is indexed [a, s, s']", "transitions", 1, 0, 2),
    "action_last": axes("transitions is indexed [s, s', a]", "transitions", 0, 2, 1),
}
PAYOFF_LAYOUT = {"payoffs_transposed": axes("payoffs is indexed [a, s]", "payoffs", 1, 0)}
