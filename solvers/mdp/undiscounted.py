"""Discount 1: the expected total reward, where it is finite, by policy iteration over policies that stop.

There is no contraction to give a bound, so the bound is a pair of functions. The policy's own values are
above v less its residual times its expected number of steps. The optimal values are below any U with
T U <= U, and the optimum with a small bonus for every step is such a U, rounding and all.
"""

import contextlib

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.mdp import discounted, tolerance
from bellproof.solvers.mdp.bellman import TINY, Problem, largest, q_table
from bellproof.solvers.mdp.graph import Graph
from bellproof.solvers.mdp.linear import Evaluator
from bellproof.solvers.mdp.places import STOP, Places
from bellproof.solvers.mdp.rows import as_matrix, from_pointers

FIRST_DISCOUNT = 0.999
"""The first policy is the best at this discount, wherever that one stops."""
PLATEAUS = (1e-13, 1e-12, 1e-11, 1e-10, 1e-9)
"""Actions that tie can linger for ages where the values are nearly level, and the bonuses add up. Merging
such states only helps the controller, so it still gives a U. These are the relative steps taken as level."""


def solve(problem: Problem, tol: float | None, method: str) -> discounted.Answer:
    """Solve to `tol`, or name a state whose total isn't finite."""
    matrix = as_matrix(problem.rows, len(problem.rewards))
    graph = Graph(matrix)
    labels, wandering = graph.end_components(problem.rewards.ravel() == 0)
    problem = problem._replace(rows=from_pointers(matrix.indptr, matrix.indices, matrix.data))
    places = Places(problem, labels, wandering.reshape(problem.rewards.shape).sum(axis=1) > 0)
    with Progress("Solving the MDP", None) as progress:
        iteration = _Iteration(places, _first_choices(places, graph, method), progress)
        values, steps, below = iteration.optimum()
        choices, size, above, refusal = iteration.choices, largest(values), np.inf, None
        try:
            above = largest(iteration.ceiling(values) - values)
        except ValueError as error:
            refusal = error
        for step in PLATEAUS:
            if above <= tolerance.wanted(tol, size, above) / 2:
                break
            plateau = places.plateaus(values, step * size)
            order = np.lexsort((steps, plateau))  # the member that stops soonest has a way on
            leaders = order[np.unique(plateau[order], return_index=True)[1]]
            if leaders.size < places.n:
                merged = _Iteration(Places(problem, plateau[labels], places.ends), choices[leaders], progress)
                with contextlib.suppress(ValueError):
                    above = min(above, largest(merged.ceiling(values[leaders])[plateau] - values))
    if refusal and above == np.inf:
        raise refusal
    bound = max(below, above) * (1 + problem.rounding)
    tolerance.check_reached(tol, size, bound, bound)
    return values[labels], _policy(places, graph, choices), bound


def _marked(places: Places, choices: Ints) -> Bools:
    rows = np.zeros(places.rewards.size, bool)
    rows[choices[choices != STOP]] = True
    return rows


def _first_choices(places: Places, graph: Graph, method: str) -> Ints:
    """Choices that stop for certain."""
    problem, available = places.problem, np.isfinite(places.problem.rewards).ravel()
    reached, _ = graph.steer(available, places.ends)
    if not reached.all():
        raise ValueError(
            f"With discount 1 the process must be able to end, but from state {np.argmin(reached)} it "
            "never reaches a state where the payoffs stop. Add a way out, or use a discount below 1."
        )
    rows = np.arange(graph.n) * graph.n_actions
    if graph.n_actions > 1:
        rough = 1e-6 * largest(problem.rewards.max(axis=1)) / (1 - FIRST_DISCOUNT) + TINY
        rows += discounted.solve(problem._replace(discount=FIRST_DISCOUNT), rough, method)[1]
    fine, _ = graph.steer(_marked(places, rows), places.ends)
    choices = np.full(places.n, STOP)
    choices[places.of_state] = np.where(fine, rows, graph.steer(available, fine)[1])
    choices[places.can_stop] = STOP
    return choices


def _policy(places: Places, graph: Graph, choices: Ints) -> Ints:
    """In a place, head for the member that leaves; or, if none does, wander."""
    leaving = _marked(places, choices).reshape(graph.n, graph.n_actions)
    leaves = leaving.sum(axis=1) > 0
    _, towards = graph.steer(places.wandering, leaves)
    stays = places.wandering.reshape(leaving.shape).argmax(axis=1)
    return np.where(leaves, leaving.argmax(axis=1), np.where(towards < 0, stays, towards % graph.n_actions))


class _Iteration:
    """Policy iteration, from choices that stop."""

    def __init__(self, places: Places, choices: Ints, progress: Progress) -> None:
        self.places, self.choices, self.progress = places, choices, progress
        self.rounding, self.evaluator = places.problem.rounding, Evaluator(1.0, progress)

    def optimum(self) -> tuple[Floats, Floats, float]:
        """The best choices' values, their expected steps, and a bound on the error of those values."""
        values, steps, tried = np.zeros(self.places.n), np.zeros(self.places.n), set[int]()
        while True:
            residual = self.evaluate(self.places.rewards[self.choices], values)
            best, greedy, q = self.places.backup(values)
            if not (better := best > q[self.choices] + 2 * residual).any():
                break
            self.switch(better, greedy, tried)
        if (slip := self.evaluate(1.0, steps)) > 0.01:
            raise self.too_long(steps)
        return values, steps, residual * largest(steps) / (1 - slip)

    def ceiling(self, values: Floats) -> Floats:
        """A U just above nearly optimal `values` that satisfies T U <= U."""
        upper, size, tried = values.copy(), largest(values), set[int]()
        limit = 1.1 * max(size, TINY) if size else 0.0
        noise = self.rounding * limit
        while True:
            self.evaluate(self.places.rewards[self.choices] + 3 * noise, upper)
            if largest(upper) > limit:
                raise self.too_long(upper - values)
            best, greedy, _ = self.places.backup(upper, noise)
            if not (better := best > upper).any():
                return upper
            self.switch(better, greedy, tried)

    def evaluate(self, rewards: Floats | float, guess: Floats) -> float:
        """Refine `guess` in place towards the total of `rewards`, and return a bound on its residual."""
        going = self.choices != STOP
        chain, rewards = self.places.chain(self.choices), np.where(going, rewards, 0.0)
        for _ in range(8):
            self.evaluator.refine(chain, rewards, guess, self.rounding * largest(guess) / 4)
            guess[~going] = 0
            if (size := largest(guess)) == np.inf:
                break
            tolerance.check_range(size)
            residual = largest(q_table(chain, rewards[:, None], 1.0, guess)[:, 0] - guess)
            if residual <= self.rounding * size / 2:
                return residual + self.rounding * max(size, TINY) if size else 0.0
        raise self.too_long(guess)

    def switch(self, better: Bools, greedy: Ints, tried: set[int]) -> None:
        """Improving on choices that stop gives ones that don't only if some cycle loses nothing."""
        self.choices = np.where(better, greedy, self.choices)
        if not (ending := self.places.can_end(self.choices)).all():
            raise ValueError(
                f"With discount 1, state {np.argmin(ending)} has no finite total: it can enter a cycle "
                "whose payoffs gain without end, or cancel to within rounding. Use a discount below 1."
            )
        if (key := hash(self.choices.tobytes())) in tried:  # only rounding can lead back
            raise self.too_long(better)
        tried.add(key)
        self.progress.advance()

    def too_long(self, symptom: Floats | Bools) -> ValueError:
        state = np.argmax(np.abs(symptom)[self.places.of_state])
        return ValueError(
            f"With discount 1, the process can last so long from state {state} that floating point can't "
            "bound the error. Use a discount below 1."
        )
