"""Which states can reach which: the questions at discount 1 that don't depend on the size of a probability.

`matrix` is a CSR array (S*A, S) with no stored zeros, and `allowed` marks some of its rows.
"""

from typing import Any

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Bools, Floats, Ints


class Graph:
    """The transitions, with the rows that enter each state at hand."""

    def __init__(self, matrix: Any) -> None:
        self.n = matrix.shape[1]
        self.n_actions = matrix.shape[0] // self.n
        entering = matrix.tocsc()
        self._pointers, self._rows = entering.indptr.astype(np.int64), entering.indices.astype(np.int64)
        self._chances = entering.data
        self._targets = np.repeat(np.arange(self.n), np.diff(self._pointers))
        self._sources = self._rows // self.n_actions

    def end_components(self, allowed: Bools) -> tuple[Ints, Bools]:
        """The largest sets of states within which allowed rows can stay for ever and go everywhere.

        Returns a label for each state, shared within a set, and the rows that stay within their set.
        """
        from scipy import sparse
        from scipy.sparse import csgraph

        staying, moves = allowed.copy(), self._sources != self._targets
        moving = np.bincount(self._rows[moves], minlength=allowed.size) > 0
        while True:
            _prune(self._pointers, self._rows, staying, moving, self.n_actions)
            live = staying[self._rows] & moves
            rows, sources, targets = self._rows[live], self._sources[live], self._targets[live]
            edges = sparse.csr_array((np.ones(rows.size), (sources, targets)), shape=(self.n, self.n))
            labels = csgraph.connected_components(edges, connection="strong")[1].astype(np.int64)
            leaving = rows[labels[sources] != labels[targets]]
            if not leaving.size:
                return labels, staying
            staying[leaving] = False

    def steer(self, allowed: Bools, targets: Bools) -> tuple[Bools, Ints]:
        """Which states can reach `targets` by allowed rows, and for those outside it, a row that leads on.

        Following these rows reaches `targets` for certain, if every state that they enter can.
        """
        return _steer(self._pointers, self._rows, self._chances, allowed, targets.copy(), self.n_actions)


@kernel
def _prune(pointers: Ints, rows: Ints, staying: Bools, moving: Bools, n_actions: int) -> None:
    """Drop each row that moves and may enter a state with no moving row left: it can't come back."""
    n = pointers.size - 1
    left, stack, height = np.zeros(n, np.int64), np.empty(n, np.int64), 0
    for s in range(n):
        for row in range(s * n_actions, (s + 1) * n_actions):
            left[s] += staying[row] and moving[row]
        if left[s] == 0:
            stack[height] = s
            height += 1
    while height:
        height -= 1
        s = stack[height]
        for k in range(pointers[s], pointers[s + 1]):
            row = rows[k]
            if staying[row] and moving[row]:
                staying[row] = False
                left[row // n_actions] -= 1
                if left[row // n_actions] == 0:
                    stack[height] = row // n_actions
                    height += 1


@kernel
def _steer(
    pointers: Ints, rows: Ints, chances: Floats, allowed: Bools, reached: Bools, n_actions: int
) -> tuple[Bools, Ints]:
    """Breadth first, backwards. Each state takes its row with the best chance of entering an earlier one."""
    n = reached.size
    queue, chosen, count = np.empty(n, np.int64), np.empty(n, np.int64), 0
    onward, settled = np.zeros(allowed.size, np.float64), np.zeros(n, np.int64)
    for s in range(n):
        chosen[s], settled[s] = -1, reached[s]
        if reached[s]:
            queue[count] = s
            count += 1
    for head in range(n):
        if head == count:
            break
        settled[queue[head]] = 1
        for k in range(pointers[queue[head]], pointers[queue[head] + 1]):
            row, s = rows[k], rows[k] // n_actions
            if allowed[row] and not settled[s]:
                onward[row] += chances[k]
                if chosen[s] < 0 or onward[row] > onward[chosen[s]]:
                    chosen[s] = row
                if not reached[s]:
                    reached[s], queue[count] = True, s
                    count += 1
    return reached, chosen
