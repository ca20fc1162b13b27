"""The methods for a discount below 1.

All of them alternate a backup, which improves the policy and bounds the error, with some way of moving the
values on. They differ only in that way, so the bound never rests on it.
"""

import math
from collections.abc import Callable

import numpy as np

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.threads import ENTRIES_PER_THREAD, split
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp import gauss_seidel, refinement, small, tolerance
from bellproof.solvers.mdp.bellman import (
    Answer,
    Problem,
    certify,
    extremes,
    greedy_backup,
    largest,
    policy_backup,
)
from bellproof.solvers.mdp.improvement import Improver
from bellproof.solvers.mdp.linear import SLICE, Evaluator
from bellproof.solvers.mdp.linear_program import linear_program
from bellproof.solvers.mdp.rows import Index, Rows

METHODS = ("auto", "policy_iteration", "value_iteration", "modified_policy_iteration", "linear_program")
MAX_BACKUPS = 1e6
"""If cutting the residual tenfold takes more, even a method asked for by name ends in policy iteration."""
MAX_RENUMBERED = 500_000
"""Renumbering makes sweeps faster, but it copies the model: with more states, memory matters more."""


def solve(problem: Problem, tol: float | None, method: str, check_rows: Callable[[], object]) -> Answer:
    """Solve to `tol`, or refuse it.

    `check_rows` is called before any step that might never end on rows that aren't distributions.
    """
    rows, rewards, discount, rounding = problem
    if rounding > 0.01 * (1 - discount):
        raise ValueError(f"discount is {discount}, too close to 1 for floating point to bound the error.")
    if (n := len(rewards)) <= small.MAX_STATES and method in ("auto", "policy_iteration") and rows[2].size:
        values, policy = np.empty(n), np.empty(n, np.int64)
        bound, size = small.policy_iteration(rows, rewards, discount, rounding, values, policy)
        if bound <= tolerance.wanted(tol, size, bound) and size <= tolerance.HUGE:
            return values, policy, bound
    with Progress("Solving the MDP", None) as progress:

        def solve_for_error(shaped: Problem, accuracy: float) -> Answer:
            return _Iteration(shaped, accuracy, progress).run("auto", lambda: None)

        answer = _Iteration(problem, tol, progress).run(method, check_rows)
        if not tolerance.is_reached(tol, largest(answer[0]), answer[2]):
            check_rows()
            answer = refinement.refine(problem, tol, answer, solve_for_error)
            tolerance.check_reached(tol, largest(answer[0]), answer[2])
    return answer


class _Iteration:
    """The latest backup: `values` are within `bound` of optimal, and T v - v lay in [low, high]."""

    def __init__(self, problem: Problem, tol: float | None, progress: Progress) -> None:
        self.problem, self.tol, self.progress = problem, tol, progress
        self.improver = Improver(problem)
        self.rank: Index | slice = slice(None)
        """Each state's place in `problem`, which may have been renumbered."""
        self.values, self.spare = self.improver.rewards.copy(), np.zeros(len(problem.rewards))
        self.low, self.high = extremes(self.values, self.spare)
        self.changes = len(self.values)
        tolerance.check_range(max(-self.low, self.high) / (1 - problem.discount))
        self.take_stock(*certify(self.spare, self.values, self.low, self.high, *problem[2:]))

    def run(self, method: str, check_rows: Callable[[], object]) -> Answer:
        """Get as near to `tol` as backups can. Every method ends in policy iteration if it stalls."""
        sparse = self.problem.rows[2].size > 0
        if method == "auto":
            patience = 20 if sparse else max(40, len(self.values) / 4)
            self.modified_policy_iteration(patience, 4 * (self.high - self.low))
        if not self.finished:
            check_rows()
            if method == "value_iteration":
                self.value_iteration()
            elif method == "modified_policy_iteration":
                self.modified_policy_iteration(MAX_BACKUPS, math.inf)
            elif method == "linear_program":
                self.values = linear_program(self.problem)
                self.backup()
            elif method == "auto" and sparse:
                self.ordered_policy_iteration()
            self.policy_iteration(100 if method == "auto" else 1)
        return self.values[self.rank], self.improver.policy[self.rank], self.bound

    def take_stock(self, bound: float, size: float) -> None:
        _, _, discount, rounding = self.problem
        smallest = tolerance.reachable(size, discount, rounding)
        self.bound, self.size = bound, size
        self.finished = bound <= smallest or bound <= tolerance.wanted(self.tol, size, bound)
        goal = max(0.95 * tolerance.wanted(self.tol, size, 0), smallest)
        self.final_residual = (goal - 0.75 * smallest) * (1 - discount)
        """A spread of T v - v small enough for the next backup to finish."""

    def backup(self) -> None:
        bound, size, self.low, self.high, self.changes = self.improver.improve(self.values, self.spare)
        self.take_stock(bound, size)
        self.values, self.spare = self.spare, self.values
        self.progress.advance(status=f"(error at most {self.bound:.1e})")

    def value_iteration(self) -> None:
        """v <- T v."""
        rows, rewards, discount, _ = self.problem
        policy, entries = np.empty_like(self.improver.policy), self.problem.entries

        def backups(times: int) -> None:
            arguments = rows, rewards, discount, self.values, self.spare, policy, times
            split(_greedy_backups, len(policy), entries, *arguments)

        converging = True
        while converging and not self.finished:
            target = max(self.final_residual, 1e-3 * (self.high - self.low))
            converging = self.repeat(backups, entries, target, MAX_BACKUPS)
            self.backup()

    def modified_policy_iteration(self, patience: float, allowance: float) -> None:
        """v <- T_policy^m T v, with m chosen to cut the residual tenfold.

        It gives up when m exceeds `patience`, or the residual exceeds an `allowance` that shrinks each round.
        """
        improver, discount = self.improver, self.problem.discount

        def backups(times: int) -> None:
            arguments = improver.chain, improver.rewards, discount, self.values, self.spare, times
            split(_policy_backups, len(self.values), improver.entries, *arguments)

        while not self.finished and self.high - self.low <= allowance:
            target = max(self.final_residual, 0.1 * (self.high - self.low) if self.changes else 0)
            if not self.repeat(backups, improver.entries, target, patience):
                return
            self.backup()
            allowance *= 0.6

    def repeat(self, backups: Callable[[int], None], entries: int, target: float, patience: float) -> bool:
        """Back up until the residual's spread is `target`. False if a tenfold cut takes over `patience`.

        Without rounding, each backup shrinks the spread by the discount or better.
        """
        spread, times, done = self.high - self.low, 1, 0
        while True:
            at_once = times if entries < 2 * ENTRIES_PER_THREAD else 1  # threads meet after each backup
            for _ in range(times // at_once):
                backups(at_once)
                self.values, self.spare = self.spare, self.values
            self.low, self.high = extremes(self.values, self.spare)
            before, spread, done = spread, self.high - self.low, done + times
            if spread <= target:
                return True
            rate = math.log(before / spread) / times if before > spread else 0.0
            if rate == 0 or (done >= 4 and rate * patience < math.log(10)):
                return False
            self.progress.advance(0)
            needed = (math.log(spread) - math.log(target)) / rate
            times = int(min(needed, 2 * done, SLICE // entries)) | 1

    def ordered_policy_iteration(self) -> None:
        """For chains that mix slowly: rough evaluations, with Gauss-Seidel improvement between them."""
        discount = self.problem.discount
        self.values += min(self.low, 0) * discount / (1 - discount)
        order = gauss_seidel.outward_order(self.problem.rows, self.values)
        if len(order) <= MAX_RENUMBERED:
            del self.improver
            self.rank = np.empty_like(order)
            rows, rewards = gauss_seidel.renumbered(*self.problem[:2], order, self.rank)
            self.problem, self.values = self.problem._replace(rows=rows, rewards=rewards), self.values[order]
            self.improver, order = Improver(self.problem), np.arange(len(order), dtype=np.uint32)
        inward, evaluator = order[::-1].copy(), Evaluator(discount, self.progress)

        def improve(*orders: Index) -> None:
            for each in orders:
                gauss_seidel.improve_in_place(*self.problem[:3], self.values, each)
            self.backup()

        def leap() -> None:
            """Head for the best states, and keep what is better: along a chain, gains spread slowly."""
            held = self.values.copy()
            self.values[order] = np.linspace(0, -min(self.size * len(order), tolerance.HUGE), len(order))
            residual = self.final_residual
            self.backup()
            self.values[:] = held
            evaluator.refine(self.improver.chain, self.improver.rewards, self.values, residual)
            np.maximum(self.values, held, out=self.values)
            improve(inward, order)

        improve(order)
        share, best, idle = 0.05, math.inf, 0
        while not self.finished and share > 1e-6:
            settled = self.changes * 50 < len(order)
            cut = share * (0.1 if settled else 1) if self.changes else 0
            target = max(self.final_residual / 2, cut * max(self.high, -self.low))
            evaluator.refine(self.improver.chain, self.improver.rewards, self.values, target, settled)
            improve(*([] if settled and idle == 0 else [inward, order]))
            best, idle = min(best, self.bound), 0 if self.bound < 0.9 * best else idle + 1
            if idle == 10:
                share, idle = share / 4, 0
                if self.changes * 50 < len(order):
                    leap()

    def policy_iteration(self, look_ahead: int) -> None:
        """v <- the values of the policy that is greedy for v.

        Up to `look_ahead` backups follow each evaluation, in case each changes only the next state in a line.
        """
        _, _, discount, rounding = self.problem
        improver, evaluator = self.improver, Evaluator(discount, self.progress)
        best, idle, rounds = math.inf, 0, 0
        while not self.finished and idle < 20:
            target = min(self.final_residual / 4, 1e-8 * max(self.high, -self.low))
            evaluator.refine(
                improver.chain, improver.rewards, self.values, max(target, rounding * self.size / 8)
            )
            tolerance.check_range(largest(self.values))
            rounds += 1
            idle += 1
            for _ in range(min(rounds**2, look_ahead)):
                self.backup()
                if not (self.changes > 0 and self.high > 10 * rounding * self.size):
                    break
                idle = 0
            best, idle = min(best, self.bound), 0 if self.bound < best / 2 else idle


@in_place
def _greedy_backups(
    rows: Rows,
    rewards: Floats,
    discount: float,
    values: Floats,
    out: Floats,
    policy: Ints,
    times: int,
    first: int,
    last: int,
) -> None:
    """An odd number of backups, back and forth, so that the last is in `out`."""
    for _ in range(times):
        greedy_backup(rows, rewards, discount, values, out, policy, first, last)
        values, out = out, values


@in_place
def _policy_backups(
    chain: Rows,
    rewards: Floats,
    discount: float,
    values: Floats,
    out: Floats,
    times: int,
    first: int,
    last: int,
) -> None:
    """The same under one policy."""
    for _ in range(times):
        policy_backup(chain, rewards, discount, values, out, first, last)
        values, out = out, values
