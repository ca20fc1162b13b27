"""Action probabilities, indices and the gradient bandit."""

from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks import tolerance
from bellproof.checks.formula import Side, each
from bellproof.checks.kinds import Array, Between, Case, Count, Index, Real, Table
from bellproof.checks.specification import Specification, Variant
from bellproof.checks.specs.common import STEP, fixing

SOFTMAX = Side("bandits", "softmax-shift")
SCORE = Side("bandits", "softmax-log-gradient")
GREEDY = Side("regret", "epsilon-greedy-probabilities")
UCB1 = Side("regret", "ucb1-index")
ASCENT = Side("bandits", "gradient-bandit-update")

ARMS = {"K": (4, 12)}
FEW_ARMS = ({"K": 1}, {"K": 2}, {"K": 3})


def _softmax(c: Case) -> Array:
    return SOFTMAX(K=len(c["theta"]), theta=c["theta"], k=each(c["theta"]))


def _by_range(c: Case) -> Case:
    return {"theta": c["theta"] / (np.ptp(c["theta"]) or 1)}


softmax = Specification(
    "softmax",
    SOFTMAX.id,
    {"theta": Real("K")},
    _softmax,
    returns=("probabilities",),
    sizes=ARMS,
    traced_sizes=FEW_ARMS,
    conventions={
        "costs": Variant("theta holds costs, so low is likely", inputs=lambda c: {"theta": -c["theta"]})
    },
    faults=(
        Variant("divides the preferences by their range", inputs=_by_range),
        Variant("returns log-probabilities", outputs=lambda p, _: np.array([sp.log(x) for x in p])),
        Variant("doesn't divide by the sum", outputs=lambda p, _: p / max(p, key=lambda x: x.evalf())),
    ),
)

softmax_log_gradient = Specification(
    "softmax_log_gradient",
    SCORE.id,
    {"theta": Real("K"), "k": Index("K")},
    lambda c: SCORE(K=len(c["theta"]), theta=c["theta"], k=c["k"] + 1, l=each(c["theta"])),
    returns=("gradient",),
    sizes=ARMS,
    traced_sizes=FEW_ARMS,
    faults=(
        Variant(
            "returns the gradient of p(k), not of log p(k)", outputs=lambda g, c: g * _softmax(c)[c["k"]]
        ),
        Variant("returns the gradient of -log p(k), the cross-entropy", outputs=lambda g, _: -g),
    ),
)


def _best(c: Case) -> Array:
    q = c["q"]
    return np.array([sp.S(int(x == (max(q) if c["sense"] == "max" else min(q)))) for x in q])


def _epsilon_greedy(c: Case) -> Array:
    """`shares` splits the greedy part: evenly among the best, unless an answer shows otherwise."""
    shares = c["shares"] if "shares" in c else _best(c) / _best(c).sum()
    return GREEDY(K=len(shares), epsilon=c["eps"], g=shares, k=each(shares))


def _nearest_shares(specification: Specification, case: Case, actual: tuple[Array, ...]) -> Case:
    """The split that comes nearest to an answer, among actions that tie up to rounding."""
    q = case["q"] if specification.sense == "max" else -case["q"]
    tied = q >= q.max() - tolerance.SINGLE * tolerance.largest(q)
    (floor,), (ceiling,) = (specification.answer(case | {"shares": np.full(len(q), x)}) for x in (0.0, 1.0))
    shares = np.maximum((actual[0] - floor) * np.sign(ceiling - floor), 0) * tied
    return {"shares": shares / shares.sum()} if shares.any() else {}


def _some_shares(specification: Specification, case: Case, actual: tuple[Array, ...]) -> list[Any]:
    """The probabilities sum to 1, and only a best action has any of the greedy part."""
    q, exact = (
        case["q"] if specification.sense == "max" else -case["q"],
        {"q": case["q"], "eps": case["eps"][()]},
    )
    (floor,), (ceiling,) = (specification.exact_answer(exact | {"shares": 0 * q + x}) for x in (0, 1))
    statements = [sp.Eq(actual[0].sum(), 1)]
    for value, p, low, high in zip(q, actual[0], floor, ceiling, strict=True):
        greedy = sp.And(sp.Ne(high, low), (p - low) * (high - low) > 0, *(value >= other for other in q))
        statements.append(sp.Or(sp.Eq(p, low), greedy))
    return statements


def _over_the_rest(c: Case) -> Case:
    rest = len(c["q"]) - _best(c).sum()
    return {"eps": c["eps"] * len(c["q"]) / rest if rest else c["eps"]}


epsilon_greedy = Specification(
    "epsilon_greedy",
    GREEDY.id,
    {"q": Real("K"), "eps": Between(0.5, 0.1, 0.2, 1, 0.3, 0.05, 0.75, 0.9, 0.001, 0)},
    _epsilon_greedy,
    returns=("probabilities",),
    sizes=ARMS,
    needs_sense=True,
    choices=_nearest_shares,
    allows=_some_shares,
    traced_sizes=FEW_ARMS,
    conventions={
        "explore_others": Variant(
            "epsilon is spread over the other actions, eps / (K - 1) each",
            inputs=lambda c: {"eps": c["eps"] * len(c["q"]) / (len(c["q"]) - 1)},
            changes={"smallest": 2},
        ),
        "explore_non_greedy": Variant(
            "epsilon is spread over the actions that aren't tied for best",
            inputs=_over_the_rest,
            changes={"traced_sizes": ()},
        ),
    },
    faults=(
        Variant("swaps eps and 1 - eps", inputs=lambda c: {"eps": 1 - c["eps"]}),
        Variant(
            "gives every tied action the whole greedy share, so the sum exceeds 1",
            inputs=lambda c: {"shares": _best(c)},
            changes={"choices": None},
        ),
        Variant(
            "gives the greedy action 1 - eps without its eps / K, so the sum is below 1",
            inputs=lambda c: {"shares": np.eye(len(c["q"]), dtype=int)[_best(c).argmax()] * sp.S.One},
            outputs=lambda p, c: p - (np.arange(len(p)) == _best(c).argmax()) * 1 * (c["eps"] / len(p)),
            changes={"choices": None},
        ),
    ),
)


def _ucb1(c: Case) -> Array:
    return np.array([UCB1(m=m, N=N, t=c["total"]) for m, N in zip(c["means"], c["counts"], strict=True)])


def _ucb1_with(description: str, total: Any, count: Any) -> Variant:
    """A fault in which each arm's total and count are these functions of the true ones."""

    def formula(c: Case) -> Array:
        arms = zip(c["means"], c["counts"], strict=True)
        return np.array([UCB1(m=m, N=count(c["total"], N), t=total(c["total"], N)) for m, N in arms])

    return Variant(description, changes={"formula": formula})


ucb1_index = Specification(
    "ucb1_index",
    UCB1.id,
    {"means": Real("K"), "counts": Count("K"), "total": Count()},
    _ucb1,
    returns=("indices",),
    sizes=ARMS,
    consistent=lambda c: c | {"total": np.asarray(c["counts"].sum())},
    traced_sizes=FEW_ARMS[:2],
    faults=(
        _ucb1_with(
            "misplaces a bracket: log(total / count) for log(total) / count",
            lambda t, N: t / N,
            lambda t, N: 1,
        ),
        _ucb1_with("swaps the total and the arm's count", lambda t, N: N, lambda t, N: t),
        _ucb1_with("leaves the 2 out of sqrt(2 log(total) / count)", lambda t, N: t, lambda t, N: 2 * N),
        _ucb1_with("has the 2 outside the square root", lambda t, N: t, lambda t, N: N / 2),
        _ucb1_with("takes logarithms to base 10", lambda t, N: t, lambda t, N: N * sp.log(10)),
        _ucb1_with("takes logarithms to base 2", lambda t, N: t, lambda t, N: N * sp.log(2)),
        _ucb1_with("adds 1 to the total", lambda t, N: t + 1, lambda t, N: N),
        _ucb1_with("adds 1 to each count", lambda t, N: t, lambda t, N: N + 1),
    ),
)


def _ascent(c: Case) -> Array:
    theta = c["theta"]
    return ASCENT(
        K=len(theta),
        theta=theta,
        k=c["arm"] + 1,
        X=c["reward"],
        nu=c["baseline"],
        alpha=c["step"],
        l=each(theta),
    )


def _played_only(new: Array, c: Case) -> Array:
    return np.where(np.arange(len(new)) == int(c["arm"]), new, c["theta"])


gradient_bandit_update = Specification(
    "gradient_bandit_update",
    ASCENT.id,
    {"theta": Table("K"), "arm": Index("K"), "reward": Real(), "baseline": Real(), "step": STEP},
    _ascent,
    returns=("theta",),
    sizes=ARMS,
    traced_sizes=FEW_ARMS[:2],
    faults=(
        fixing("ignores the baseline", baseline=0),
        fixing("ignores the step size for a fixed 0.1", step=sp.Rational(1, 10)),
        Variant("descends the gradient, as if rewards were costs", inputs=lambda c: {"step": -c["step"]}),
        Variant("updates only the arm that was played", outputs=_played_only),
        Variant(
            "follows the gradient of p(arm), not of log p(arm)",
            inputs=lambda c: {"step": c["step"] * _softmax(c)[c["arm"]]},
        ),
    ),
)

ALL = (softmax, softmax_log_gradient, epsilon_greedy, ucb1_index, gradient_bandit_update)
