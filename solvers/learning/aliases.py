"""Draws from many discrete distributions, each in constant time, by Walker's alias method."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from bellproof.solvers.common.compiled import inlined, kernel
from bellproof.solvers.common.streams import Stream, bits
from bellproof.solvers.common.validate import Floats, Ints

Unsigned = NDArray[np.uint64]


class Aliases(NamedTuple):
    """A row has one cell for each outcome. A draw picks a cell uniformly, and then one of its two sides.

    Side 2c of cell c has chance thresholds[c] / 2^63, and side 2c + 1 has the rest. Indices are unsigned,
    which spares compiled code its tests for negative ones.
    """

    pointers: Unsigned
    thresholds: Unsigned


def new_aliases(pointers: Ints, probabilities: Floats) -> tuple[Aliases, Ints]:
    """The table for rows `pointers[r]:pointers[r + 1]` of `probabilities`, and the outcome on each side."""
    shares, outcomes = probabilities.copy(), np.arange(2 * probabilities.size) // 2
    _pair_off(pointers, shares, outcomes, np.empty(np.diff(pointers).max(), np.int64))
    return Aliases(pointers.astype(np.uint64), (shares.clip(0, 1) * 2.0**63).astype(np.uint64)), outcomes


@kernel
def _pair_off(pointers: Ints, shares: Floats, outcomes: Ints, waiting: Ints) -> None:
    """Top up the cell of each outcome that is less likely than the mean, from one that is more."""
    for row in range(len(pointers) - 1):
        n = pointers[row + 1] - pointers[row]
        small, large = 0, n  # waiting[:small] are below the mean, and waiting[large:n] are not
        for cell in range(pointers[row], pointers[row + 1]):
            shares[cell] *= n
            if shares[cell] < 1:
                waiting[small] = cell
                small += 1
            else:
                large -= 1
                waiting[large] = cell
        while small > 0 and large < n:
            short, donor = waiting[small - 1], waiting[large]
            outcomes[2 * short + 1] = donor
            shares[donor] -= 1 - shares[short]
            if shares[donor] < 1:
                waiting[small - 1] = donor
                large += 1
            else:
                small -= 1


@intrinsic
def _high_product(_: Any, x: Any, y: Any) -> Any:
    """floor(x y / 2^64), which is one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@inlined
def draw(aliases: Aliases, row: int, stream: Stream) -> np.uint64:
    """A side in that row. For uniform u, the whole part of n u is the cell, and the rest picks the side."""
    first = aliases.pointers[np.uint64(row)]
    u, n = bits(stream), aliases.pointers[np.uint64(row + 1)] - first
    cell = first + _high_product(u, n)
    return cell + cell + np.uint64((u * n) >> np.uint64(1) >= aliases.thresholds[cell])
