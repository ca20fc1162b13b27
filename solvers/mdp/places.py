"""The problem at discount 1, with states merged into *places*.

A set of states that can be wandered for ever at no payoff is one place, where the process may stop with total
0 or leave by any action of any member. A terminal state is the simplest such place. What remains is a
stochastic shortest path problem. A *choice*, one for each place, is a row of the model or STOP.
"""

import numpy as np

from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.mdp.bellman import Problem
from bellproof.solvers.mdp.graph import Graph
from bellproof.solvers.mdp.rows import Rows, as_matrix, from_pointers, positions

STOP = -1


class Places:
    """`problem` holds rows laid end to end, with no zeros; `ends` marks the states where it can stop.

    Rows that pay nothing and stay within their place are *wandering*, and are no longer choices.
    """

    def __init__(self, problem: Problem, of_state: Ints, ends: Bools) -> None:
        self.problem, self.of_state, self.ends = problem, of_state, ends
        (starts, stops, states, chances), rewards = problem.rows, problem.rewards.ravel()
        self.n, self.of_row = int(of_state.max()) + 1, np.repeat(of_state, problem.rewards.shape[1])
        self.rows = starts, stops, of_state[states].astype(np.uint32), chances
        self._row_of_entry = np.repeat(np.arange(rewards.size), stops - starts)
        leaving = self.rows[2] != self.of_row[self._row_of_entry]
        self.wandering = (rewards == 0) & (np.bincount(self._row_of_entry, leaving, rewards.size) == 0)
        self.can_stop = np.bincount(of_state[ends], minlength=self.n) > 0
        self.rewards = np.where(self.wandering, -np.inf, rewards)

    def chain(self, choices: Ints) -> Rows:
        """The chosen rows, empty for STOP. A spare entry marks them as sparse."""
        starts, stops, states, chances = self.rows
        going = choices != STOP
        pointers, where = positions((starts[choices] * going, stops[choices] * going, states, chances))
        return from_pointers(pointers, np.append(states[where], 0), np.append(chances[where], 0))

    def can_end(self, choices: Ints) -> Bools:
        """Whether the choices lead from each state to a STOP."""
        graph = Graph(as_matrix(self.chain(choices), self.n))
        return graph.steer(np.ones(self.n, bool), choices == STOP)[0][self.of_state]

    def best(self, scores: Floats, stopping: Floats) -> tuple[Floats, Ints]:
        """Each place's best score and a choice that has it, given the score of each row and of STOP."""
        best, choices = np.where(self.can_stop, stopping, -np.inf), np.full(self.n, STOP)
        np.maximum.at(best, self.of_row, scores)
        attaining = np.flatnonzero(scores == best[self.of_row])[::-1]
        choices[self.of_row[attaining]] = attaining
        choices[self.can_stop & (best == stopping)] = STOP
        return best, choices

    def plateaus(self, values: Floats, step: float) -> Ints:
        """A label for each state, shared by those that a free move joins with values within `step`.

        Merging them can close new sets that can be wandered for ever, so those are merged as well. They are
        found by giving each state one more action, which leads round the members of its plateau.
        """
        from scipy import sparse
        from scipy.sparse import csgraph

        here, there = self.of_row[self._row_of_entry], self.rows[2].astype(np.int64)
        flat = (self.rewards[self._row_of_entry] == 0) & (abs(values[here] - values[there]) <= step)
        edges = sparse.csr_array((np.ones(flat.sum()), (here[flat], there[flat])), shape=(self.n, self.n))
        labels = csgraph.connected_components(edges, directed=False)[1][self.of_state]
        n, order = labels.size, np.argsort(labels, kind="stable")
        following, firsts = np.arange(1, n + 1), np.unique(labels[order], return_index=True)[1]
        following[np.append(firsts[1:], n) - 1] = firsts
        ring = sparse.csr_array((np.ones(n), (order, order[following])), shape=(n, n))
        rows = np.column_stack(
            [np.arange(self.rewards.size).reshape(n, -1), self.rewards.size + np.arange(n)]
        )
        matrix = sparse.vstack([as_matrix(self.problem.rows, n), ring], format="csr")[rows.ravel()]
        free = np.column_stack([self.problem.rewards == 0, np.ones(n, bool)])
        return Graph(matrix).end_components(free.ravel())[0]
