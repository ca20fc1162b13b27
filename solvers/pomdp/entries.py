"""A table given by entries with wildcards, of which the last to cover a cell wins.

The entries are kept as written and looked up, so a table costs what its file does, however many cells it has.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.validate import Floats, Ints

ANY = -1


class _Layer(NamedTuple):
    """The surviving entries whose wildcards are in the same fields, sorted by cell number."""

    strides: Ints  # zero in a wildcard's field
    cells: Ints
    values: Floats
    order: Ints


class Entries:
    """Add every entry first, and only then look cells up. A cell that no entry covers is zero."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.strides = np.array([math.prod(shape[k + 1 :]) for k in range(len(shape))], np.int64)
        self.stored = 0
        self._singles: list[float] = []
        self._blocks: list[Floats] = []

    def add(self, fields: list[int], value: float, position: int) -> None:
        """Set the cells that begin with `fields`, each an index or ANY. `position` is in the file."""
        self._singles += [*fields, *[ANY] * (len(self.shape) - len(fields)), value, 2 * position]
        self.stored += 1

    def add_block(self, fields: list[int], where: tuple[Ints, ...], values: ArrayLike, position: int) -> None:
        """Clear the cells that begin with `fields`, and put `values` in those that go on with `where`."""
        self.add(fields, 0.0, position)
        block = np.empty((len(where[0]), len(self.shape) + 2))
        for k, column in enumerate((*fields, *where, values, 2 * position + 1)):
            block[:, k] = column
        self._blocks.append(block)
        self.stored += len(block)

    def names_field(self, field: int) -> bool:
        """Whether any entry has an index, rather than a wildcard, in this field."""
        return any(layer.strides[field] for layer in self._layers)

    def look_up(self, *indices: Ints) -> Floats:
        """The value of each cell (indices[0][i], indices[1][i], ...)."""
        values, newest = np.zeros(len(indices[0])), np.full(len(indices[0]), -1)
        for layer in self._layers:
            cells = sum(index * stride for index, stride in zip(indices, layer.strides, strict=True))
            k = np.minimum(np.searchsorted(layer.cells, cells), len(layer.cells) - 1)
            wins = (layer.cells[k] == cells) & (layer.order[k] > newest)
            values[wins], newest[wins] = layer.values[k[wins]], layer.order[k[wins]]
        return values

    def covered(self) -> int:
        """How many cells the nonzero entries cover, counted with repeats."""
        return sum(
            int(np.count_nonzero(layer.values))
            * math.prod(np.compress(layer.strides == 0, self.shape).tolist())
            for layer in self._layers
        )

    def nonzero(self) -> tuple[tuple[Ints, ...], Floats]:
        """The indices and values of the cells that are not zero, in row-major order."""
        found = [np.zeros(0, np.int64)]
        for layer in self._layers:
            cells = layer.cells[layer.values != 0]
            for field in np.flatnonzero(layer.strides == 0):
                cells = np.add.outer(cells, np.arange(self.shape[field]) * self.strides[field]).ravel()
            found.append(cells)
        cells = np.sort(np.concatenate(found))
        indices = np.unravel_index(cells[np.diff(cells, prepend=-1) > 0], self.shape)
        values = self.look_up(*indices)
        return tuple(index[values != 0] for index in indices), values[values != 0]

    def last_position(self, *fields: int) -> int | None:
        """Where in the file the last entry is that covers a cell beginning with `fields`."""
        written = self._written[:, : len(fields)]
        order = self._written[((written == fields) | (written == ANY)).all(axis=1), -1]
        return int(order.max()) // 2 if len(order) else None

    @functools.cached_property
    def _written(self) -> Floats:
        """One row an entry: its fields, its value, and its rank among the entries."""
        return np.concatenate(
            [np.array(self._singles, float).reshape(-1, len(self.shape) + 2), *self._blocks]
        )

    @functools.cached_property
    def _layers(self) -> list[_Layer]:
        fields = self._written[:, :-2].astype(np.int64)
        patterns = (fields != ANY) @ (1 << np.arange(len(self.shape)))
        layers = []
        for pattern in np.flatnonzero(np.bincount(patterns)):
            members = np.flatnonzero(patterns == pattern)
            strides = self.strides * (fields[members[0]] != ANY)
            cells, order = fields[members] @ strides, self._written[members, -1].astype(np.int64)
            ranked = np.lexsort((order, cells))
            last = ranked[np.diff(cells[ranked], append=-1) != 0]
            layers.append(_Layer(strides, cells[last], self._written[members[last], -2], order[last]))
        return layers
