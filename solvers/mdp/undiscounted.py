"""Discount 1: the expected total reward, where it is finite, by policy iteration over policies that stop.

There is no contraction to give a bound, so the bound is a pair of functions. The optimum with a small charge
for every step is an L <= T_policy L, so it is below its policy's values; the charge also keeps that policy
from lingering. The optimum with a small bonus is a U >= T U, so it is above the optimal values. Charge and
bonus are a few times the rounding error of a step, so both inequalities hold exactly.
"""

import contextlib

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.mdp import advantage, discounted, tolerance
from bellproof.solvers.mdp.bellman import TINY, Answer, Problem, largest
from bellproof.solvers.mdp.graph import Graph
from bellproof.solvers.mdp.linear import Evaluator
from bellproof.solvers.mdp.places import STOP, Places
from bellproof.solvers.mdp.rows import as_matrix, from_pointers

FIRST_DISCOUNTS = (0.999, None, 1 - 1e-6)
"""The first policy is the best at one of these, wherever that one stops; None heads straight for an end. The
next is tried if the last drifts away from a distant end, and so lasts too long to evaluate."""
GRAINS = (1.0, 1e-3, 1e-6, 1e-9)
"""The least noise in a step, as a share of a plain backup's rounding error. A finer grain tightens the bound
on a long process, but lets the policy linger for smaller gains, so each is tried only if the last fails."""
CHARGE, BONUS = -3, 3
"""What is added to each reward, in units of its row's noise."""
PLATEAUS = (1e-13, 1e-12, 1e-11, 1e-10, 1e-9)
"""Actions that tie can linger for ages where the values are nearly level, and the bonuses add up. Merging
such states only helps the controller, so it still gives a U. These are the relative steps taken as level."""
FIRST_LEAP = 8
"""Policy iteration tries a leap after this many rounds, then after twice as many more, and so on."""


@np.errstate(over="ignore")
def solve(problem: Problem, tol: float | None, method: str) -> Answer:
    """Solve to `tol`, or name a state whose total isn't finite."""
    matrix = as_matrix(problem.rows, len(problem.rewards))
    graph = Graph(matrix)
    labels, wandering = graph.end_components(problem.rewards.ravel() == 0)
    problem = problem._replace(rows=from_pointers(matrix.indptr, matrix.indices, matrix.data))
    places = Places(problem, labels, wandering.reshape(problem.rewards.shape).sum(axis=1) > 0)
    upper, refusal = np.full(places.n, np.inf), None
    answers: list[tuple[Floats, Floats, Ints]] = []
    with Progress("Solving the MDP", None) as progress:
        iteration, lower = _begin(places, graph, method, progress)
        for iteration.grain in GRAINS:
            try:
                iteration.optimise(lower, CHARGE)
                values = iteration.evaluate(lower.copy(), 0)[0]
            except ValueError:
                if answers:
                    break
                raise
            answers.append((values, lower[0].copy(), iteration.choices))
            goal = tolerance.wanted(tol, size := largest(values), 0)
            try:
                np.minimum(upper, iteration.ceiling(places, iteration.choices, values), out=upper)
            except ValueError as error:
                refusal = refusal or error
            for step in PLATEAUS:
                if largest(upper - values) <= goal / 2:
                    break
                with contextlib.suppress(ValueError):
                    np.minimum(upper, iteration.merged_ceiling(values, step * size), out=upper)
            if tolerance.distance(values, lower[0], upper) <= 0.9 * goal:
                break
    if refusal and largest(upper) == np.inf:
        raise refusal
    values, least, choices = min(answers, key=lambda answer: tolerance.distance(answer[0], answer[1], upper))
    bound = tolerance.distance(values, least, upper)
    tolerance.check_reached(tol, largest(values), bound)
    return values[labels], _policy(places, graph, choices), bound


def _marked(places: Places, choices: Ints) -> Bools:
    rows = np.zeros(places.rewards.size, bool)
    rows[choices[choices != STOP]] = True
    return rows


def _begin(places: Places, graph: Graph, method: str, progress: Progress) -> tuple["_Iteration", Floats]:
    """The first policy, and its values with the charge."""
    discounts = list(FIRST_DISCOUNTS[: 1 if graph.n_actions == 1 else None])
    while True:
        choices = _first_choices(places, graph, method, discounts.pop(0))
        iteration = _Iteration(places, choices, GRAINS[0], progress)
        try:
            return iteration, iteration.evaluate(np.zeros((2, places.n)), CHARGE)
        except ValueError:
            if not discounts:
                raise


def _first_choices(places: Places, graph: Graph, method: str, discount: float | None) -> Ints:
    """Choices that stop for certain."""
    problem, available = places.problem, np.isfinite(places.problem.rewards).ravel()
    reached, towards = graph.steer(available, places.ends)
    if not reached.all():
        raise ValueError(
            f"With discount 1 the process must be able to end, but from state {np.argmin(reached)} it "
            "never reaches a state where the payoffs stop. Add a way out, or use a discount below 1."
        )
    rows = np.arange(graph.n) * graph.n_actions
    if discount is None:
        rows = np.where(places.ends, rows, towards)
    elif graph.n_actions > 1:
        rough = 1e-6 * largest(problem.rewards.max(axis=1)) / (1 - discount) + TINY
        rows += discounted.solve(problem._replace(discount=discount), rough, method, lambda: None)[1]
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
    """Policy iteration, from choices that stop. It works on values in two parts, [2, place]."""

    def __init__(self, places: Places, choices: Ints, grain: float, progress: Progress) -> None:
        self.places, self.choices, self.grain, self.progress = places, choices, grain, progress
        self.rounding, self.evaluator = places.problem.rounding, Evaluator(1.0, progress)

    def floor(self, values: Floats) -> float:
        size = largest(values[0])
        return self.grain * self.rounding * max(size, TINY) if size else 0.0

    def optimise(self, values: Floats, extra: int, limit: float = np.inf) -> Floats:
        """Move `values` to the optimum with `extra` noises added to each reward, to within two a step."""
        places, tried, leap_at = self.places, set[int](), FIRST_LEAP
        while True:
            if largest(self.evaluate(values, extra)[0]) > limit:
                raise self.too_long()
            gains, noise = advantage.advantages(
                places.rows, places.of_row, places.rewards, values, self.rounding, self.floor(values)
            )
            best, greedy = places.best(gains + (extra - 2) * noise, -values[0])
            if not (better := best > 0).any():
                return values
            self.switch(better, greedy, tried)
            if len(tried) == leap_at:
                tried, leap_at = set(), 2 * leap_at
                with contextlib.suppress(ValueError):
                    self.leap(values, extra, better, values[0] <= (values[0] + best)[better].max())

    def leap(self, values: Floats, extra: int, better: Bools, poorer: Bools) -> None:
        """Let `poorer` places head for `better` ones, where that pays. A chain would take a round a state."""
        places = self.places
        graph = Graph(as_matrix(places.problem.rows, places.of_state.size))
        rows = graph.steer(np.isfinite(places.problem.rewards).ravel(), better[places.of_state])[1]
        rows = rows[(rows >= 0) & ~places.wandering[rows] & poorer[places.of_state]]
        trial = self.choices.copy()
        trial[places.of_row[rows]] = rows
        trapped = places.of_state[~places.can_end(trial)]
        trial[trapped] = self.choices[trapped]
        tried = _Iteration(places, trial, self.grain, self.progress).evaluate(values.copy(), extra)
        if places.can_end(mixed := np.where(tried[0] > values[0], trial, self.choices)).all():
            self.choices = mixed

    def ceiling(self, places: Places, choices: Ints, values: Floats) -> Floats:
        """A U just above nearly optimal `values` that satisfies T U <= U."""
        start, limit = np.stack([values, np.zeros(places.n)]), 1.1 * max(largest(values), TINY)
        return _Iteration(places, choices, self.grain, self.progress).optimise(start, BONUS, limit)[0]

    def merged_ceiling(self, values: Floats, step: float) -> Floats:
        """The same with each plateau as one place, led by the member that stops soonest: it has a way on."""
        places = self.places
        labels, plateau = places.plateaus(values, step), np.empty(places.n, np.int64)
        plateau[places.of_state] = labels
        if labels.max() + 1 == places.n:
            return np.full(places.n, np.inf)
        order = np.lexsort((self.evaluate(np.zeros((2, places.n)), 0, 1.0)[0], plateau))
        leaders = order[np.unique(plateau[order], return_index=True)[1]]
        merged = Places(places.problem, labels, places.ends)
        return self.ceiling(merged, self.choices[leaders], values[leaders])[plateau]

    def evaluate(self, values: Floats, extra: int, reward: float | None = None) -> Floats:
        """Refine `values` to the choices' total of rewards and `extra` noises, to half a noise a step."""
        going, owners = self.choices != STOP, np.arange(self.places.n)
        rewards = np.where(going, self.places.rewards[self.choices] if reward is None else reward, 0.0)
        chain, least, stalls = self.places.chain(self.choices), np.inf, 0
        values[:, ~going | ~rewards.any()] = 0
        while stalls < 5:
            floor = self.floor(values)
            gains, noise = advantage.advantages(chain, owners, rewards, values, self.rounding, floor)
            residual = np.where(going, gains + extra * noise, 0.0)
            if (abs(residual) <= noise / 2).all():
                return values
            residual[abs(residual) <= noise / 4] = 0  # or the noise of steep rows would drown level ones
            step, worst = np.zeros(owners.size), largest(residual)
            self.evaluator.refine(chain, residual, step, floor / 8, least < np.inf)
            if (size := largest(step)) == np.inf:
                break
            tolerance.check_range(size)
            advantage.add(values, step * going)
            least, stalls = min(least, worst), stalls + (worst > least / 2)
        raise self.too_long()

    def switch(self, better: Bools, greedy: Ints, tried: set[int]) -> None:
        """Improving on choices that stop gives ones that don't only if some cycle loses nothing."""
        self.choices = np.where(better, greedy, self.choices)
        if not (ending := self.places.can_end(self.choices)).all():
            raise ValueError(
                f"With discount 1, state {np.argmin(ending)} has no finite total: it can enter a cycle "
                "whose payoffs gain without end, or cancel to within rounding. Use a discount below 1."
            )
        if (key := hash(self.choices.tobytes())) in tried:  # only rounding can lead back
            raise self.too_long()
        tried.add(key)
        self.progress.advance()

    def too_long(self) -> ValueError:
        """The refusal, which names a state from which the choices last longest."""
        steps, going = np.zeros(self.places.n), np.where(self.choices == STOP, 0.0, 1.0)
        Evaluator(1 - 1e-9, self.progress).refine(self.places.chain(self.choices), going, steps, 1e-6)
        state = np.argmax(steps[self.places.of_state])
        return ValueError(
            f"With discount 1, the process can last so long from state {state} that floating point can't "
            "bound the error. Use a discount below 1."
        )
