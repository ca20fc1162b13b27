"""Eligibility traces over a flat table. Only entries whose trace hasn't faded are touched."""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints

FADED = 1e-8
"""A trace below this is dropped. That shortens the lambda-return slightly, and leaves its fixed point."""


class Traces(NamedTuple):
    """The first `size[0]` entries of the lists are live. `places[cell]` finds a table's cell in them."""

    accumulating: bool
    capped: bool
    """Whether step * e is kept at most 1. The default steps start large, and would diverge otherwise."""
    decay: float
    size: Ints
    places: Ints
    cells: Ints
    eligibilities: Floats
    steps: Floats


def new_traces(cells: int, discount: float, lam: float, trace: str, *, capped: bool) -> Traces:
    """No trace yet, for a table with that many cells."""
    accumulating = validate.choice("trace", trace, ("replacing", "accumulating")) == "accumulating"
    decay = discount * validate.number("lam", lam, 0, 1)
    size, places, live = (np.zeros(n, np.int64) for n in (1, cells, cells))
    return Traces(
        accumulating, capped and accumulating, decay, size, places, live, np.zeros(cells), np.zeros(cells)
    )


@kernel(forceinline=True, _nrt=False)
def mark(traces: Traces, cell: int, step: float) -> None:
    """e(cell) <- e(cell) + 1 if accumulating, and 1 if replacing. `step` holds until its next visit."""
    place = traces.places[cell]
    if place >= traces.size[0] or traces.cells[place] != cell:
        place = traces.places[cell] = traces.size[0]
        traces.size[0] += 1
        traces.cells[place], traces.eligibilities[place] = cell, 0.0
    traces.eligibilities[place] = traces.eligibilities[place] + 1 if traces.accumulating else 1.0
    traces.steps[place] = min(step, 1 / traces.eligibilities[place]) if traces.capped else step


@kernel(forceinline=True, _nrt=False)
def credit(traces: Traces, table: Floats, error: float) -> None:
    """table += step error e, and then e <- decay e."""
    for place in range(traces.size[0] - 1, -1, -1):
        at = np.uint64(place)
        table.flat[np.uint64(traces.cells[at])] += traces.steps[at] * traces.eligibilities[at] * error
        traces.eligibilities[at] *= traces.decay
        if traces.eligibilities[at] < FADED:
            traces.size[0] -= 1
            last = traces.size[0]
            traces.cells[at], traces.steps[at] = traces.cells[last], traces.steps[last]
            traces.eligibilities[at] = traces.eligibilities[last]
            traces.places[traces.cells[at]] = place


@kernel(forceinline=True, _nrt=False)
def cut(traces: Traces) -> None:
    """e <- 0."""
    traces.size[0] = 0
