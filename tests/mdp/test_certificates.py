"""Models small enough to solve exactly, each chosen for one thing that a bound rests on."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers import mdp
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.mdp import discounted, horizon, intake, planning, refinement, rows, small, tolerance
from tests.mdp import exact

U = 2.0**-53
P = np.array([[[0.7, 0.3, 0], [0, 1, 0]], [[0.1, 0.2, 0.7], [1, 0, 0]], [[0, 0.1, 0.9], [0, 0, 1]]])
R = np.array([[1.0, 0], [-2, -np.inf], [3, 2]])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # kernels warn when run as Python


def check(P, r, discount, tol=None, method="auto"):
    """The bound holds for the rows as typed, for the distributions they stand for, and for the policy."""
    result = mdp.solve(mdp.MDP(P, costs=-r, discount=discount), tol, method)
    tables = exact.distributions(P), exact.rational(r)
    attained = exact.chain_values(*exact.under(result.policy, *tables), discount)
    for truth in (
        attained,
        *(exact.optimal_values(x, tables[1], discount) for x in (tables[0], exact.rational(P))),
    ):
        assert exact.distance(-result.values, truth) <= result.error_bound <= (tol or 1e-8 * abs(truth).max())
    return result


@pytest.mark.parametrize(
    ("discount", "tol"), [(0, None), (0.9, None), (0.9, 9.0), (0.9, 99.0), (1 - 1e-7, None)]
)
def test_every_route(route, discount, tol):
    check(P, R, discount, tol)


@pytest.mark.parametrize("method", discounted.METHODS)
@pytest.mark.parametrize("kind", ["small", "sparse", "dense"])
def test_each_method_is_the_one_that_runs(kind, method, monkeypatch, request):
    """Each is replaced by one that gets nowhere, so that all that may follow it does."""
    ran, owner, finish = [], discounted._Iteration, discounted._Iteration.policy_iteration
    monkeypatch.setattr(small, "MAX_STATES", 1 if kind == "sparse" else 2)
    if kind == "dense":
        request.getfixturevalue("uncopied")
    monkeypatch.setattr(discounted, "linear_program", lambda _: ran.append("linear_program") or np.zeros(2))
    monkeypatch.setattr(
        owner, "policy_iteration", lambda me, ahead: ran.append(ahead > 1) or finish(me, ahead)
    )
    for name in "value_iteration", "modified_policy_iteration", "ordered_policy_iteration":
        monkeypatch.setattr(owner, name, lambda *_, name=name: ran.append(name))
    check(np.eye(2)[[[1], [0]]], np.array([[1.0], [0]]), 0.9, None, method)
    automatic = ["modified_policy_iteration", *["ordered_policy_iteration"] * (kind == "sparse"), True]
    expected = {"auto": automatic, "policy_iteration": [False]}
    assert ran == ([] if kind == "small" and method in expected else expected.get(method, [method, False]))


@pytest.mark.parametrize("reward", [0, 1e300])
def test_the_edges_of_what_a_small_model_may_hold(reward, monkeypatch):
    monkeypatch.setattr(discounted, "_Iteration", None)
    assert mdp.solve(mdp.MDP([[[1]]], rewards=[[reward]], discount=0)).values == reward


def test_a_right_answer_from_the_linear_program_is_only_certified(monkeypatch):
    monkeypatch.setattr(discounted, "linear_program", lambda _: np.array([-4.0, -2]))
    monkeypatch.setattr(discounted.Evaluator, "refine", None)
    model = mdp.MDP(np.eye(2)[[[1], [0]]], costs=[[3], [0]], discount=0.5)
    assert mdp.solve(model, method="linear_program").values.tolist() == [4, 2]


@pytest.mark.parametrize(("tol", "goal"), [(0.0, 0.5), (2.0, 2.0), (None, 0.5)])
def test_iteration_ends_at_the_tolerance_or_where_rounding_stops_it(tol, goal):
    """Rounding alone accounts for a bound of 1/4. A last residual adds four times itself to that."""
    problem = exact.coarse_problem([[[1]]], [[1]], 0.75, 1 / 64)
    iteration = discounted._Iteration(problem, tol, Progress("", None))
    for bound in np.nextafter(goal, 9), goal:
        iteration.take_stock(bound, 4.0)
        assert iteration.finished == (bound == goal)
    assert 0.4 * (goal - 0.25) < 4 * iteration.final_residual < 0.9 * (goal - 0.25)


def test_the_default_tolerance_sets_the_last_residual():
    iteration = discounted._Iteration(
        exact.coarse_problem([[[1]]], [[1]], 0.75, 0.0), None, Progress("", None)
    )
    iteration.take_stock(1.0, 0.5)
    assert 0.9 < 4 * iteration.final_residual / (tolerance.RELATIVE * 0.5) < 1


@pytest.mark.parametrize("method", ["value_iteration", "modified_policy_iteration"])
def test_backups_that_would_take_for_ever_end_in_policy_iteration(method):
    check(np.eye(2)[[[1], [0]]], np.array([[1.0], [0]]), 1 - 1e-9, None, method)


def test_rows_left_as_typed_are_covered_both_ways(route):
    """The two readings of these rows differ by more than the rest of the allowance."""
    given = np.full((2, 1, 2), 0.5 + 8 * U)
    for tol in 1e-2, 2.2e-3:
        assert check(given, np.ones((2, 1)), 1 - 1e-6, tol).error_bound > 16 * U * 1e12


def test_a_process_that_ends_is_solved_however_near_the_discount_is_to_one(route):
    given = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0, 1], [0, 1]]])
    result = check(given, np.array([[-1, -np.finfo(float).max], [0, 0]]), 1 - 1e-12, 1e-12)
    assert str(result.values[1]) == "0.0"


def test_the_tolerance_that_a_refusal_names_is_reached(route):
    with pytest.raises(ValueError, match="beyond floating point") as refusal:
        check(P, R, 0.999, 1e-300)
    assert check(P, R, 0.999, float(str(refusal.value).split()[-1])).error_bound < 1e-9


@pytest.mark.parametrize(("below", "above"), [(1 / 4, 0), (0, 1 / 4)])
def test_refinement_covers_rewards_and_inner_solutions_that_err(below, above):
    """One state, worth 4 times its reward. An inner solution errs by its bound, which counts twice."""
    problem, asked, errors = exact.coarse_problem([[[1]]], [[2]], 0.75, 1 / 64), [], [below / 2, -above / 2]

    def solve(shaped, tol):
        asked.append(tol)
        return 4 * shaped.rewards[0] + errors[0], shaped.rewards[0], abs(errors.pop(0))

    values, policy, bound = refinement.refine(problem, 1.0, (np.array([4.0]), None, 9.0), solve)
    assert values == 8 + (below - above) / 4 and policy == 1 - 3 / 64 and asked == [4 * U] * 2
    assert abs(values - 8) + 4 * 3 / 64 <= bound == pytest.approx(4 * 3 / 64 + 3 / 16)


def test_refinement_allows_for_underflow():
    """Three quarters of the smallest float rounds to all of it, so the residual seems to be 0."""
    problem, answer = exact.coarse_problem([[[1]]], [[5e-324]], 0.25, 15 * U), (np.array([5e-324]), None, 1.0)
    values, _, bound = refinement.refine(problem, 1e-9, answer, lambda *_: (np.zeros(1), None, 0.0))
    assert 0 < abs(Fraction(values[0]) - Fraction(5e-324) * Fraction(4, 3)) <= bound < 1e-300


@pytest.mark.parametrize(("before", "policy"), [(1, "old"), (2, "new")])
def test_refinement_that_gains_nothing_or_only_half_is_the_last(before, policy):
    problem, left = exact.coarse_problem([[[1]]], [[0]], 0.75, 0.0), [0.5, 0.5]
    answer = np.zeros(1), "old", before * (1 + 8 * U)
    assert refinement.refine(problem, 0.0, answer, lambda *_: (np.zeros(1), "new", left.pop()))[1] == policy


@pytest.mark.parametrize(
    ("inner_bounds", "best"), [([(8, 1)], 9), ([(1, 3)], 6), ([(2, 1), (0.5, 0.25), (0.375, 0.25)], 0.75)]
)
def test_refinement_goes_on_while_it_halves_the_bound_and_keeps_the_best(inner_bounds, best):
    problem, left = (
        exact.coarse_problem([[[1]]], [[0]], 0.75, 0.0),
        [b for pair in inner_bounds for b in pair],
    )
    answer = refinement.refine(
        problem, 0.0, (np.zeros(1), None, 9), lambda *_: (np.zeros(1), None, left.pop(0))
    )
    assert answer[2] == pytest.approx(best) and not left


@pytest.mark.parametrize(
    ("reward", "discount", "options", "message"),
    [
        (1, 1 - 1e-13, {}, "too close to 1"),
        (1e300, 0.5, {"tol": 1e300}, "scale the payoffs"),
        (-1e300, 0.5, {"method": "value_iteration"}, "scale the payoffs"),
        (1e300, 1, {"horizon": 2}, "scale the payoffs"),
        (1, 0.5, {"horizon": 2, "tol": 1e-20}, "beyond floating point"),
        (1, 0.5, {"horizon": 2, "final_values": [1e308, 0]}, "scale the payoffs"),
        (1, 0.5, {"horizon": -1}, "horizon is -1"),
        (1, 0.5, {"final_values": [0, 0]}, "needs a horizon"),
        (1, 0.5, {"tol": -1}, "tol is -1"),
        (1, 0.5, {"method": "vi"}, "method is 'vi'"),
    ],
)
def test_refusals(reward, discount, options, message):
    model = mdp.MDP(np.eye(2)[:, None], rewards=[[reward], [0]], discount=discount)
    with pytest.raises(ValueError, match=message):
        mdp.solve(model, **options)


@pytest.mark.parametrize("discount", [-0.5, 1.5])
def test_a_discount_out_of_range(discount):
    with pytest.raises(ValueError, match="discount is"):
        mdp.MDP(P, rewards=R, discount=discount)


def test_a_horizon_that_does_not_fit(monkeypatch):
    monkeypatch.setattr(horizon, "MAX_VALUES", 12)
    model = mdp.MDP(P, rewards=R, discount=1)
    assert mdp.solve(model, horizon=2).q.shape == (2, 3, 2)
    with pytest.raises(ValueError, match="with 3 states it can be 4 at most"):
        mdp.solve(model, horizon=5)
    with pytest.raises(ValueError, match="with 6 entries of q a step it can be 2 at most"):
        _ = mdp.solve(model, horizon=4).q
    monkeypatch.setattr(horizon, "MAX_VALUES", 10**18)
    with pytest.raises(ValueError, match="isn't enough memory"):
        mdp.solve(model, horizon=10**17)


@pytest.mark.parametrize("sign", [1, -1])
def test_results_are_in_the_models_sense(sign):
    model = mdp.MDP(P, discount=0.5, **{"rewards" if sign > 0 else "costs": sign * R})
    result = mdp.solve(model, tol=0.5)
    assert_allclose(result.q, sign * R + 0.5 * P @ result.values)
    assert_allclose(mdp.bellman_q(P, sign * R, 0.5, result.values), result.q)
    assert_array_equal(mdp.improve(model, sign * np.array([0, 9, 0])), [1, 0, 0])
    final = np.array([0, 9, 0])
    last = R + 0.5 * P @ final
    result = mdp.solve(model, horizon=2, final_values=sign * final)
    assert_allclose(sign * result.q, [R + 0.5 * P @ last.max(axis=1), last])
    assert mdp.solve(model, horizon=0).values.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("policy", [[1, 0, 1], [[0.1, 0.9], [1, 0], [0.7, 0.3]]])
@pytest.mark.parametrize("discount", [0.9, 1 - 1e-7])
def test_evaluation(route, policy, discount):
    mix = exact.distributions(np.eye(2)[policy] if np.ndim(policy) == 1 else np.array(policy))
    chain = (mix[..., None] * exact.distributions(P)).sum(axis=1)
    truth = exact.chain_values(chain, (mix * exact.rational(np.nan_to_num(R))).sum(axis=1), discount)
    result = mdp.evaluate(mdp.MDP(P, rewards=R, discount=discount), policy)
    assert exact.distance(result.values, truth) <= result.error_bound <= 1e-8 * abs(truth).max()


def test_a_random_policy_is_allowed_its_own_rounding(route, monkeypatch):
    """Each weight is a quotient of a sum of A numbers; that, the product and a dense sum count twice."""
    monkeypatch.setattr(intake, "TINY_MODEL", 0)
    model = mdp.MDP(P, rewards=R, discount=0.5)
    mixed = planning._mixed(model, planning._problem(model), [[0.5, 0.5], [1, 0], [0.5, 0.5]])
    longer = 0 if model._checksums else rows.depth((P > 0).sum(axis=(1, 2)).max())
    assert mixed.rounding == model._rounding + (4 * (2 + 1) + longer) * U


@pytest.mark.parametrize("policy", [[0, 1, 0], [[1, 0], [0.5, 0.5], [1, 0]]])
def test_a_policy_must_not_take_an_unavailable_action(policy):
    with pytest.raises(ValueError, match=r"policy\[1.*available"):
        mdp.evaluate(mdp.MDP(P, rewards=R, discount=0.5), policy)


def test_a_random_policy_over_payoffs_that_cancel():
    result = mdp.evaluate(mdp.MDP(np.ones((1, 3, 1)), costs=[[1e30, 1, -1e30]], discount=0.5), [[1 / 3] * 3])
    assert exact.distance(result.values, np.array([Fraction(2, 3)])) <= result.error_bound < 1e-14


@pytest.mark.parametrize(("reward", "value"), [(-1, 0), (0, -2), (-1, 2)])
def test_improvement_ties_actions_within_their_own_rounding(reward, value):
    """Each q is allowed twice the error of a backup, whatever the value of a state that it never reaches."""
    reach = 4 * intake.backup_error(2, 0) * (abs(reward) + abs(value) / 2)
    rewards = [[-np.inf, reward - 1.2 * reach, reward - 0.8 * reach, reward], [0, 0, 0, 0]]
    model = mdp.MDP(np.eye(2)[[[0] * 4, [1] * 4]], rewards=rewards, discount=0.5)
    found = [mdp.improve(model, [value, 1e20], policy)[0] for policy in (None, [1, 0], [2, 0], [3, 0])]
    assert found == [2, 2, 2, 3]


def test_improvement_with_nothing_to_round_or_too_much():
    model = mdp.MDP(np.ones((1, 3, 1)), costs=[[np.inf, 1, 0]], discount=0.5)
    assert mdp.improve(model, [0]) == 2
    with pytest.raises(ValueError, match="scale the payoffs"):
        mdp.improve(model, [1e308])


def test_the_specification_functions():
    P, r = np.array([[[0.5, 0.5], [1, 0]], [[0.25, 0.75], [0, 1]]]), [[1, 0], [2, 3]]
    assert_allclose(mdp.bellman_q(P, [[np.inf, 0], [2, 3]], 0.5, [2, 4]), [[np.inf, 1], [3.75, 5]])
    assert_allclose(mdp.policy_evaluation(P, r, 0.5, [[0, 1], [0, 1]]), [0, 6])
    assert_allclose(mdp.solve_mdp(P, r, 0.5, sense="max"), [10 / 3, 6])
    assert_allclose(mdp.solve_mdp(P, r, 0.5, sense="min"), [0, 3.2])
    with pytest.raises(ValueError, match=r"payoffs\[0, 0\] is nan"):
        mdp.bellman_q(P, np.full((2, 2), np.nan), 0.5, [2, 4])
    with pytest.raises(ValueError, match="expected an MDP"):
        mdp.solve(P)
