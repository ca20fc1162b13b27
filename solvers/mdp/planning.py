"""Solving a model, evaluating a policy, and improving one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp import discounted, sums, tolerance, undiscounted
from bellproof.solvers.mdp import horizon as finite
from bellproof.solvers.mdp.bellman import Problem, largest, q_table
from bellproof.solvers.mdp.dense import contenders
from bellproof.solvers.mdp.model import MDP
from bellproof.solvers.mdp.results import Evaluation, Solution
from bellproof.solvers.mdp.rows import UNIT, dense_rows, depth, from_pointers


def solve(
    model: MDP,
    tol: float | None = None,
    method: str = "auto",
    horizon: int | None = None,
    *,
    final_values: ArrayLike | None = None,
) -> Solution:
    """The solution of V(s) = best over a of payoff(s, a) + discount * sum over s' of P(s' | s, a) V(s').

    tol: the largest error allowed in any value; by default 1e-8 of the largest value.
    method: "auto", "policy_iteration", "value_iteration", "modified_policy_iteration" or "linear_program".
    horizon: a number of decisions, solved by backward induction from `final_values` [s], zero by default.

    Returns `values` [s], `policy` [s], `q` [s, a] and `error_bound`; with a horizon, time is a first axis.
    """
    validate.choice("method", method, discounted.METHODS)
    problem = _problem(model)
    values, kept, policy, bound = _answer(model, problem, tol, method, horizon, final_values)
    if model._checksums and horizon is None:
        model._checksums.verify(contenders(*problem[1:], model._sign * values, policy, bound))
    return Solution(values, bound, model, kept, policy)


def evaluate(
    model: MDP,
    policy: ArrayLike,
    tol: float | None = None,
    horizon: int | None = None,
    *,
    final_values: ArrayLike | None = None,
) -> Evaluation:
    """The solution of V(s) = sum over a of policy(a | s) q(s, a). The other arguments are as in `solve`.

    policy: an action for each state, [s], or the probability of each, [s, a].

    Returns `values` [s], `q` [s, a] and `error_bound`; with a horizon, time is a first axis.
    """
    problem = _problem(model)
    following = _mixed if validate.floats("policy", policy).ndim > 1 else _deterministic
    chain = following(model, problem, policy)
    values, kept, _, bound = _answer(model, chain, tol, "auto", horizon, final_values)
    return Evaluation(values, bound, model, kept)


def improve(model: MDP, values: ArrayLike, policy: ArrayLike | None = None) -> Ints:
    """The improvement step: for each state, [s], the action with the best q(s, a) under `values` [s].

    Among actions whose q tie to within rounding, it keeps that of `policy` [s], or else takes the first.
    """
    _, rewards, discount, rounding = problem = _problem(model)
    values, rows, available = model._sign * _values(model, values), model._checked_rows(), model.available
    q = q_table(rows, rewards, discount, values)
    noise = q_table(
        rows, 2 * rounding * np.abs(np.where(available, rewards, 0.0)), discount, 2 * rounding * abs(values)
    )
    with np.errstate(over="ignore"):
        tied = (q + noise >= (q - noise).max(axis=1, keepdims=True)) & available
    if policy is None:
        return tied.argmax(axis=1)
    actions = _actions(model, problem, policy)
    return np.where(tied[np.arange(model.n_states), actions], actions, tied.argmax(axis=1))


def bellman_q(transitions: Any, payoffs: ArrayLike, discount: float, values: ArrayLike) -> Floats:
    """q[s, a] = payoffs[s, a] + discount * sum over s' of transitions[s, a, s'] values[s']."""
    model = _either_sense(transitions, payoffs, discount)
    return q_table(model._rows, model._sign * model._rewards, model.discount, _values(model, values))


def policy_evaluation(transitions: Any, payoffs: ArrayLike, discount: float, policy: ArrayLike) -> Floats:
    """The values [s] of `policy` [s, a], as `evaluate` finds them."""
    return evaluate(_either_sense(transitions, payoffs, discount), policy).values


def solve_mdp(transitions: Any, payoffs: ArrayLike, discount: float, *, sense: str) -> Floats:
    """The optimal values [s], as `solve` finds them, of costs (sense="min") or rewards (sense="max")."""
    name = "rewards" if validate.sign_of(sense) > 0 else "costs"
    return solve(MDP(transitions, discount=discount, **{name: payoffs})).values


def _either_sense(transitions: Any, payoffs: ArrayLike, discount: float) -> MDP:
    """Without a choice of action, the sense only says which infinity means "unavailable"."""
    payoffs = validate.floats("payoffs", payoffs, finite=False)
    validate.refuse_where("payoffs", payoffs, np.isnan(payoffs), "a number")
    return MDP(transitions, discount=discount, **{"costs" if np.inf in payoffs else "rewards": payoffs})


def _problem(model: MDP) -> Problem:
    if not isinstance(model, MDP):
        raise ValueError(
            f"model is a {type(model).__name__}; expected an MDP, as from MDP() or from_gymnasium()."
        )
    return Problem(model._rows, model._rewards, model.discount, model._rounding)


def _values(model: MDP, values: ArrayLike, name: str = "values") -> Floats:
    values = validate.floats(name, values, (model.n_states,))
    tolerance.check_range(largest(values))
    return values


def _answer(
    model: MDP, problem: Problem, tol: float | None, method: str, horizon: int | None, final: ArrayLike | None
) -> tuple[Floats, Floats, Ints, float]:
    """The values in the model's sense, a copy of them, a policy and an error bound."""
    if tol is not None:
        tol = validate.number("tol", tol, 0)
    if horizon is not None:
        horizon = validate.count("horizon", horizon, 0)
        last = 0.0 if final is None else model._sign * _values(model, final, "final_values")
        model._checked_rows()
        with finite.room_for(horizon, model.n_states, "states"):
            return _in_sense(model, *finite.solve(problem, tol, horizon, last))
    if final is not None:
        raise ValueError("final_values needs a horizon.")
    if problem.discount < 1:
        return _in_sense(model, *discounted.solve(problem, tol, method, model._checked_rows))
    model._checked_rows()
    return _in_sense(model, *undiscounted.solve(problem, tol, method))


def _in_sense(model: MDP, values: Floats, policy: Ints, bound: float) -> tuple[Floats, Floats, Ints, float]:
    if model.sense == "min":
        np.subtract(0.0, values, out=values)  # negating would give -0.0
    return values, values.copy(), policy, bound


def _actions(model: MDP, problem: Problem, policy: ArrayLike) -> Ints:
    actions = validate.indices("policy", policy, model.n_actions, (model.n_states,))
    barred = np.isinf(problem.rewards[np.arange(model.n_states), actions])
    validate.refuse_where("policy", actions, barred, "an action that is available in that state")
    return actions


def _deterministic(model: MDP, problem: Problem, policy: ArrayLike) -> Problem:
    """The problem with one action in each state, the policy's."""
    chosen = np.arange(model.n_states) * model.n_actions + _actions(model, problem, policy)
    if model._checksums:
        model._checksums.verify(chosen)
    starts, ends, states, chances = problem.rows
    rows = starts[chosen], ends[chosen], states, chances
    return problem._replace(rows=rows, rewards=problem.rewards.reshape(-1, 1)[chosen])


def _mixed(model: MDP, problem: Problem, policy: ArrayLike) -> Problem:
    """The problem whose one action is to draw from the policy."""
    n, n_actions = shape = problem.rewards.shape
    weights = validate.distributions("policy", policy, shape)
    validate.refuse_where("policy", weights, (weights > 0) & ~model.available, "0 for an unavailable action")
    pointers = np.arange(n + 1) * n_actions
    rewards = sums.weighted_means(
        pointers, validate.floats("policy", policy).ravel(), problem.rewards.ravel()
    )
    starts, ends, states, chances = model._checked_rows()
    rounding = problem.rounding + 4 * (n_actions + 1) * UNIT
    if states.size:
        rows = from_pointers(
            np.append(starts[::n_actions], ends[-1]), states, np.repeat(weights, ends - starts) * chances
        )
        rounding += depth(int(np.max(rows[1] - rows[0]))) * UNIT
    else:
        rows = dense_rows(weights[:, None, :] @ chances.reshape(n, n_actions, n))
    return Problem(rows, rewards[:, None], problem.discount, rounding)
