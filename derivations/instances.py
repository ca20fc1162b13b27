"""One small instance of each cited theorem. An instance can contradict a theorem, and never proves it."""

import functools
import itertools
import random
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from math import comb
from typing import Any

from sympy import Expr, Rational, exp, log, pi, sqrt

from bellproof.derivations.claims.statement import Instance

Sides = tuple[Any, Any]


def instance(description: str) -> Callable[[Callable[[], Sides]], Instance]:
    """Describe a function that returns a value and the bound that it must not exceed."""
    return functools.partial(Instance, description)


# Bandits

GOOD, POOR = Fraction(9, 10), Fraction(3, 5)


def divergence(p: Expr, q: Expr) -> Expr:
    """The Kullback-Leibler divergence between Bernoulli distributions."""
    return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))


@instance("the chance of 28 or more heads in 40 fair tosses, against the bound")
def binomial_tail() -> Sides:
    return Fraction(sum(comb(40, heads) for heads in range(28, 41)), 2**40), exp(
        -2 * 40 * Rational(1, 5) ** 2
    )


def expected_ucb1_regret(horizon: int) -> Fraction:
    """On the two Bernoulli arms, over every history. A history comes down to (wins, plays) of each arm."""
    histories: dict[Any, Any] = {((0, 0), (0, 0)): Fraction(1)}
    for total in range(horizon):
        width = 2 * Decimal(max(total, 1)).ln()
        later: Counter[Any] = Counter()
        for arms, chance in histories.items():
            index = [Decimal(wins) / n + (width / n).sqrt() if n else Decimal("inf") for wins, n in arms]
            leaders = [k for k in (0, 1) if index[k] == max(index)]
            for k, won in itertools.product(leaders, (0, 1)):
                after = tuple((w + won, n + 1) if j == k else (w, n) for j, (w, n) in enumerate(arms))
                mean = (GOOD, POOR)[k]
                later[after] += chance * (mean if won else 1 - mean) / len(leaders)
        histories = later
    return (GOOD - POOR) * sum(chance * arms[1][1] for arms, chance in histories.items())


@instance("the expected regret of 12 plays on Bernoulli arms (0.9, 0.6), against the bound")
def ucb1_regret() -> Sides:
    gap = Rational(GOOD - POOR)
    return expected_ucb1_regret(12), 8 * log(12) / gap + (1 + pi**2 / 3) * gap


@instance("this lower rate on Bernoulli arms (0.9, 0.6), against UCB1's upper rate 8 / gap^2")
def lai_robbins() -> Sides:
    return 1 / divergence(Rational(POOR), Rational(GOOD)), 8 / (GOOD - POOR) ** 2


# Stochastic approximation


@instance("the mean squared error after 200 steps of 2/(n + 1), with unit variance")
def robbins_monro() -> Sides:
    error = Fraction(1)
    for n in range(1, 201):
        step = Fraction(2, n + 1)
        error = (1 - step) ** 2 * error + step**2
    return error, Fraction(1, 100)


@instance("the mean squared error after 100 steps of 1/(n + 4), fitting a w = b to (1, 1) and (2, 0)")
def sgd() -> Sides:
    optimum, mean, square = Fraction(1, 5), Fraction(1), Fraction(1)
    for n in range(1, 101):
        maps = [(1 - Fraction(a * a, n + 4), Fraction(a * b, n + 4)) for a, b in ((1, 1), (2, 0))]
        square = sum((s * s * square + 2 * s * c * mean + c * c for s, c in maps), Fraction()) / 2
        mean = sum((s * mean + c for s, c in maps), Fraction()) / 2
    return square - 2 * optimum * mean + optimum**2, Fraction(1, 100)


# Learning, with two states and a discount of 1/2. Action u leads to state u three times in four.

COSTS = ((Decimal(0), Decimal(1)), (Decimal(2), Decimal(1)))


def learning_error(
    next_value: Callable[[list[Decimal], int], Decimal], greedy: bool, optimal: bool
) -> Fraction:
    """The table's largest error after one seeded run, against the optimal or the uniform policy's values."""
    true = [[Decimal(0)] * 2] * 2
    for _ in range(60):
        values = [min(row) if optimal else (row[0] + row[1]) / 2 for row in true]
        true = [[row[u] + (3 * values[u] + values[1 - u]) / 8 for u in (0, 1)] for row in COSTS]
    draw = random.Random(0).random
    table = [[Decimal(0)] * 2 for _ in COSTS]
    visits: Counter[tuple[int, int]] = Counter()
    x = u = 0
    for n in range(1, 40_001):
        y = u if 4 * draw() < 3 else 1 - u
        explores = not greedy or draw() ** 2 * n < 25  # epsilon is 5 / sqrt(n)
        v = int(2 * draw()) if explores else table[y].index(min(table[y]))
        visits[x, u] += 1
        table[x][u] += 3 * (COSTS[x][u] + next_value(table[y], v) / 2 - table[x][u]) / (visits[x, u] + 2)
        x, u = y, v
    return Fraction(max(abs(table[x][u] - true[x][u]) for x in (0, 1) for u in (0, 1)))


@instance("the largest error after a run of 40,000 steps, on the chain of four state-action pairs")
def td() -> Sides:
    return learning_error(lambda row, chosen: row[chosen], greedy=False, optimal=False), Fraction(1, 10)


@instance("the largest error after a run of 40,000 uniformly random steps, with two states")
def q_learning() -> Sides:
    return learning_error(lambda row, _: min(row), greedy=False, optimal=True), Fraction(1, 10)


@instance("the largest error after a run of 40,000 steps at epsilon = 5 / sqrt(n), with two states")
def sarsa() -> Sides:
    return learning_error(lambda row, chosen: row[chosen], greedy=True, optimal=True), Fraction(1, 10)


# Adaptive LQR on x' = a x + u + w with unit costs and noise, where the true a is 1


def optimal_cost(a: Expr) -> Expr:
    """The scalar Riccati equation's positive root."""
    return (a**2 + sqrt(a**4 + 4)) / 2


@instance("the step behind the rate: halving a scalar model's error about halves the worst-case loss")
def robust_loss() -> Sides:
    small, large = (optimal_cost(1 + Rational(1, n)) - optimal_cost(1) for n in (200, 100))
    return small / large, Fraction(51, 100)


@instance("the step behind the rate: halving a scalar model's error about quarters the loss")
def certainty_equivalence_loss() -> Sides:
    def loss(a: Expr) -> Expr:
        gain = a * optimal_cost(a) / (1 + optimal_cost(a))
        return (1 + gain**2) / (1 - (1 - gain) ** 2) - optimal_cost(1)

    return loss(1 + Rational(1, 200)) / loss(1 + Rational(1, 100)), Fraction(26, 100)


# The tiger problem: listen, or open one of two doors, which starts it afresh

HALF, HEARD, DISCOUNT = Fraction(1, 2), Fraction(17, 20), Fraction(19, 20)
DOORS = ((100, -10), (-10, 100))


def tiger_by_beliefs(left: Fraction, steps: int) -> Fraction:
    """The least cost, by dynamic programming on the chance that the tiger is on the left."""
    if not steps:
        return Fraction(0)
    joints = [(left * heard, (1 - left) * (1 - heard)) for heard in (HEARD, 1 - HEARD)]
    listen = 1 + DISCOUNT * sum((a + b) * tiger_by_beliefs(a / (a + b), steps - 1) for a, b in joints)
    afresh = DISCOUNT * tiger_by_beliefs(HALF, steps - 1)
    return min(listen, *(left * a + (1 - left) * b + afresh for a, b in DOORS))


def tiger_plans(steps: int) -> set[tuple[Fraction, ...]]:
    """The cost, from each state, of every policy that maps histories to actions."""
    if not steps:
        return {(Fraction(0), Fraction(0))}
    plans: set[tuple[Fraction, ...]] = set()
    for one, other in itertools.product(tiger_plans(steps - 1), repeat=2):
        mixed = (h * a + (1 - h) * b for h, a, b in zip((HEARD, 1 - HEARD), one, other, strict=True))
        plans.add(tuple(1 + DISCOUNT * cost for cost in mixed))
        afresh = DISCOUNT * sum(one + other) / 4
        plans.update((a + afresh, b + afresh) for a, b in DOORS)
    return plans


@instance(
    "on the tiger problem with 3 steps, the gap between the best of all policies and the belief's value"
)
def belief_sufficiency() -> Sides:
    return abs(min(map(sum, tiger_plans(3))) * HALF - tiger_by_beliefs(HALF, 3)), 0
