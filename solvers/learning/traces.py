"""Eligibility traces over a flat table, in constant time a step however many of them are live.

Every trace fades by the same factor, so that factor is kept once, with the running sum of factor * error.
A cell collects its share of the sum only when it is read, by `refresh`.
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.learning.updates import each_step

FADED = 1e-8
"""A trace below this is dropped. That shortens the lambda-return slightly, and leaves its fixed point."""
LEAST_FACTOR = 1e-4
"""Below this the sum begins afresh, so that rounding in it stays near 1e-12 of the errors."""


class Traces(NamedTuple):
    """e(cell) = factor * eligibilities[cell]. It is positive for the first `size[0]` of the `live` cells."""

    accumulating: bool
    capped: bool
    """Whether step * e is kept at most 1. The default steps start large, and would diverge otherwise."""
    decay: float
    factor: Floats
    total: Floats
    """The sum of factor * error. Like `factor` and `size`, it has one entry."""
    size: Ints
    live: Ints
    eligibilities: Floats
    shares: Floats
    """step * eligibilities, with the step of the cell's last visit."""
    collected: Floats
    """The total when each cell was last refreshed."""


def new_traces(cells: int, discount: float, lam: float, trace: str, *, capped: bool) -> Traces:
    """No trace yet, for a table with that many cells."""
    accumulating = validate.choice("trace", trace, ("replacing", "accumulating")) == "accumulating"
    decay = discount * validate.number("lam", lam, 0, 1)
    size, live = np.zeros(1, np.int64), np.zeros(cells + 1, np.int64)
    return Traces(
        accumulating,
        capped and accumulating,
        decay,
        np.ones(1),
        np.zeros(1),
        size,
        live,
        *np.zeros((3, cells)),
    )


@each_step
def refresh(traces: Traces, table: Floats, first: int, count: int) -> None:
    """Bring `count` cells up to date, from `first` on."""
    for k in range(count):
        at = np.uint64(first + k)
        table.flat[at] += traces.shares[at] * (traces.total[0] - traces.collected[at])
        traces.collected[at] = traces.total[0]


@each_step
def mark(traces: Traces, table: Floats, cell: int, step: float) -> None:
    """Refresh the cell. Then e(cell) <- e(cell) + 1 if accumulating, and 1 if replacing."""
    refresh(traces, table, cell, 1)
    at, factor = np.uint64(cell), traces.factor[0]
    traces.live[np.uint64(traces.size[0])] = cell
    traces.size[0] += traces.eligibilities[at] == 0
    e = factor * traces.eligibilities[at] + 1 if traces.accumulating else 1.0
    traces.eligibilities[at] = e / factor
    traces.shares[at] = (min(step, 1 / e) if traces.capped else step) * traces.eligibilities[at]


@each_step
def credit(traces: Traces, table: Floats, error: float, cut: bool) -> None:
    """table += step error e. Then e <- 0 if `cut`, and decay e otherwise."""
    traces.total[0] += traces.factor[0] * error
    factor = traces.factor[0] = 0.0 if cut else traces.decay * traces.factor[0]
    if factor >= LEAST_FACTOR:
        return
    kept = 0
    for place in range(traces.size[0]):
        cell = traces.live[np.uint64(kept)] = traces.live[place]
        refresh(traces, table, cell, 1)
        at = np.uint64(cell)
        fade = factor if factor * traces.eligibilities[at] >= FADED else 0.0
        traces.eligibilities[at] *= fade
        traces.shares[at] *= fade
        traces.collected[at] = 0.0
        kept += fade > 0
    traces.size[0], traces.factor[0], traces.total[0] = kept, 1.0, 0.0
