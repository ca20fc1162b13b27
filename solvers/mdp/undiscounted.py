"""Discount 1: the expected total reward, where it is finite.

A set of states that can be wandered for ever at no payoff is merged into one *place*, where the process may
stop with total 0 or leave by any action of any member. A terminal state is the simplest such place. What
remains is a stochastic shortest path problem, solved by policy iteration over policies that stop.

There is no contraction to give a bound, so the bound is a pair of functions. With v the policy's values and
N its expected number of steps, U = v + bonus N is checked to satisfy T U <= U, which puts it above the
optimal values; and v, less its residual times N, is below the policy's.
"""

from typing import NoReturn

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.mdp import discounted, tolerance
from bellproof.solvers.mdp.bellman import TINY, Problem, largest, q_table
from bellproof.solvers.mdp.graph import Graph
from bellproof.solvers.mdp.linear import Evaluator
from bellproof.solvers.mdp.rows import Rows, as_matrix, from_pointers, positions

STOP = -1
FIRST_DISCOUNT = 0.999
"""The first policy is the best at this discount, wherever that one stops."""


def solve(problem: Problem, tol: float | None, method: str) -> discounted.Answer:
    """Solve to `tol`, or name a state whose total isn't finite."""
    places = _Places(problem)
    with Progress("Solving the MDP", None) as progress:
        choices, values, bound = _policy_iteration(places, places.first_choices(method), progress)
    tolerance.check_reached(tol, largest(values), bound, bound)
    return values[places.of_state], places.policy(choices), bound


class _Places:
    """The merged problem. A choice, one for each place, is a row of the model or STOP."""

    def __init__(self, problem: Problem) -> None:
        self.problem, (n, self.n_actions) = problem, problem.rewards.shape
        matrix, rewards = as_matrix(problem.rows, n), problem.rewards.ravel()
        self.graph = Graph(matrix)
        self.of_state, self.wandering = self.graph.end_components(rewards == 0)
        self.n, self.of_row = int(self.of_state.max()) + 1, np.repeat(self.of_state, self.n_actions)
        self.can_stop = np.bincount(self.of_row[self.wandering], minlength=self.n) > 0
        self.rows = from_pointers(matrix.indptr, self.of_state[matrix.indices], matrix.data)
        self.rewards = np.where(self.wandering, -np.inf, rewards)

    def name(self, place: int) -> str:
        return f"state {np.argmax(self.of_state == place)}"

    def first_choices(self, method: str) -> Ints:
        """Choices that stop for certain."""
        rewards = self.problem.rewards
        available, ends = np.isfinite(rewards).ravel(), self.can_stop[self.of_state]
        reached, _ = self.graph.steer(available, ends)
        if not reached.all():
            raise ValueError(
                f"With discount 1 the process must be able to end, but from state {np.argmin(reached)} it "
                "never reaches a state where the payoffs stop. Add a way out, or use a discount below 1."
            )
        rows = np.arange(len(rewards)) * self.n_actions
        if self.n_actions > 1:
            rough = 1e-6 * largest(rewards.max(axis=1)) / (1 - FIRST_DISCOUNT) + TINY
            rows += discounted.solve(self.problem._replace(discount=FIRST_DISCOUNT), rough, method)[1]
        fine, _ = self.graph.steer(self.marked(rows), ends)
        choices = np.full(self.n, STOP)
        choices[self.of_state] = np.where(fine, rows, self.graph.steer(available, fine)[1])
        choices[self.can_stop] = STOP
        return choices

    def marked(self, choices: Ints) -> Bools:
        rows = np.zeros(self.rewards.size, bool)
        rows[choices[choices != STOP]] = True
        return rows

    def check_stops(self, choices: Ints) -> None:
        """Improving on choices that stop gives ones that don't only if some cycle loses nothing."""
        reached, _ = self.graph.steer(self.marked(choices) | self.wandering, (choices == STOP)[self.of_state])
        if not reached.all():
            raise ValueError(
                f"With discount 1, state {np.argmin(reached)} has no finite total: it can enter a cycle "
                "whose payoffs gain without end, or cancel to within rounding. Use a discount below 1."
            )

    def chain(self, choices: Ints) -> Rows:
        """The chosen rows, empty for STOP. A spare entry marks them as sparse."""
        starts, ends, states, chances = self.rows
        going = choices != STOP
        pointers, where = positions((starts[choices] * going, ends[choices] * going, states, chances))
        return from_pointers(pointers, np.append(states[where], 0), np.append(chances[where], 0))

    def backup(self, values: Floats, noise: float = 0.0) -> tuple[Floats, Ints, Floats]:
        """T v and choices that attain it; and q for each row, raised by `noise`, then for STOP."""
        q = q_table(self.rows, self.rewards.reshape(-1, self.n_actions), 1.0, values).ravel() + noise
        best, choices = np.where(self.can_stop, 0.0, -np.inf), np.full(self.n, STOP)
        np.maximum.at(best, self.of_row, q)
        attaining = np.flatnonzero(q == best[self.of_row])[::-1]
        choices[self.of_row[attaining]] = attaining
        choices[self.can_stop & (best == 0)] = STOP
        return best, choices, np.append(q, 0.0)

    def policy(self, choices: Ints) -> Ints:
        """In a place, head for the member that leaves; or, if none does, wander."""
        leaving = self.marked(choices).reshape(-1, self.n_actions)
        leaves = leaving.sum(axis=1) > 0
        _, towards = self.graph.steer(self.wandering, leaves)
        stays = self.wandering.reshape(leaving.shape).argmax(axis=1)
        return np.where(
            leaves, leaving.argmax(axis=1), np.where(towards < 0, stays, towards % self.n_actions)
        )


def _policy_iteration(places: _Places, choices: Ints, progress: Progress) -> tuple[Ints, Floats, float]:
    """The best choices, their values, and a bound on the error of both."""
    rounding, evaluator = places.problem.rounding, Evaluator(1.0, progress)
    values, steps, tried = np.zeros(places.n), np.zeros(places.n), set()

    def evaluate(rewards: Floats | float, guess: Floats) -> float:
        """Refine `guess` in place towards the total of `rewards`, and return a bound on its residual."""
        going = choices != STOP
        chain, rewards = places.chain(choices), np.where(going, rewards, 0.0)
        for _ in range(8):
            evaluator.refine(chain, rewards, guess, rounding * largest(guess) / 4)
            guess[~going] = 0
            if (size := largest(guess)) == np.inf:
                break
            tolerance.check_range(size)
            residual = largest(q_table(chain, rewards[:, None], 1.0, guess)[:, 0] - guess)
            if residual <= rounding * size / 2:
                return residual + rounding * max(size, TINY) if size else 0.0
        _too_long(places, guess)

    def switch(better: Bools, greedy: Ints) -> Ints:
        improved = np.where(better, greedy, choices)
        places.check_stops(improved)
        if (key := hash(improved.tobytes())) in tried:  # only rounding can lead back
            _too_long(places, better)
        tried.add(key)
        progress.advance()
        return improved

    while True:
        residual = evaluate(places.rewards[choices], values)
        best, greedy, q = places.backup(values)
        if not (better := best > q[choices] + 2 * residual).any():
            break
        choices = switch(better, greedy)
    if (slip := evaluate(1.0, steps)) > 0.01:
        _too_long(places, steps)
    found, below = choices, residual * largest(steps) / (1 - slip)

    # Among actions that tie, U must cover the slowest: go on with a bonus for every step.
    upper, size = values.copy(), max(largest(values), largest(best))
    limit = 1.1 * max(size, TINY) if size else 0.0
    noise = rounding * limit
    tried.clear()
    while True:
        evaluate(places.rewards[choices] + 3 * noise, upper)
        if largest(upper) > limit:
            _too_long(places, upper - values)
        best, greedy, _ = places.backup(upper, noise)
        if not (better := best > upper).any():
            return found, values, max(below, largest(upper - values)) * (1 + rounding)
        choices = switch(better, greedy)


def _too_long(places: _Places, symptom: Floats | Bools) -> NoReturn:
    place = int(np.argmax(np.abs(symptom)))
    raise ValueError(
        f"With discount 1, the process can last so long from {places.name(place)} that "
        "floating point can't bound the error. Use a discount below 1."
    )
