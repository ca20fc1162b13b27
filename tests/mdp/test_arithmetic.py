"""Sums, expectations and advantages against rational arithmetic, and what is allowed for their rounding."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers.mdp import advantage, intake, refinement, rows, sums, tolerance
from bellproof.solvers.mdp.bellman import TINY, q_table
from tests.mdp import exact

U = 2.0**-53
both_layouts = pytest.mark.parametrize("dense", [False, True])


def test_weighted_means_survive_any_cancellation():
    cases = [
        ([1 / 3] * 3, [1e30, 1, -1e30]),
        ([0.2] * 5, [1e300, 1e150, -1, -1e150, -1e300]),
        ([0.1, 0.3], [3, -1]),
        ([1] + [U] * 64, [1] + [0] * 64),
        ([0.5, 0.5], [7, -7]),
        ([0.25], [3]),
    ]
    weights, payoffs = (np.concatenate(column) * 1.0 for column in zip(*cases, strict=True))
    means = sums.weighted_means(np.cumsum([0] + [len(w) for w, _ in cases]), weights, payoffs)
    for mean, (w, x) in zip(means, cases, strict=True):
        truth = exact.distributions(np.float64(w)) @ exact.rational(np.float64(x))
        assert abs(Fraction(mean) - truth) <= 3 * U * abs(truth)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_weighted_means_of_infinite_payoffs_and_of_none():
    weights, payoffs = np.array([0, 1] + [0.5] * 6), np.array([np.inf, 2, 3, 5, np.inf, 1, 1, -np.inf])
    means = sums.weighted_means(np.array([0, 2, 4, 4, 6, 8]), weights, payoffs)
    assert means.tolist() == [2, 4, 0, np.inf, -np.inf]


@pytest.mark.parametrize(
    "row",
    [
        [0.1, 0.2, 0.7],
        [1 / 3] * 3,
        [1.0],
        [2.0**90, *[0.01] * 200, -(2.0**90), 2],
        [2.0**90, -0.1, -(2.0**90)],
    ],
)
def test_the_excess_of_a_row_is_rounded_once(row):
    found = sums.excesses(exact.rows_of([np.zeros(len(row)), row]), len(row))
    truth = sum(map(Fraction, row)) - 1
    assert found[0] == -1 and abs(Fraction(found[1]) - truth) <= 1.07 * U * abs(truth)


@both_layouts
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 128, 129, 257])
def test_q_reads_every_entry_of_its_own_row_once(length, dense):
    rng = np.random.default_rng(length)
    P, r, values = (
        rng.integers(1, 9, (2, 2, length)),
        rng.integers(9, size=(2, 2)),
        rng.integers(1, 99, length),
    )
    P[0, 0, 0] = length == 1
    assert_array_equal(q_table(exact.rows_of(P, dense), r * 1.0, 0.25, values * 1.0), r + 0.25 * P @ values)


@both_layouts
def test_a_long_row_rounds_no_more_than_its_depth(dense):
    """Added one by one, all the small entries would be lost: 512 roundings' worth."""
    row = [1] + [U / 4] * 2048
    (q,) = q_table(exact.rows_of([row], dense), np.zeros((1, 1)), 1.0, np.ones(2049)).flat
    assert abs(Fraction(q) - sum(map(Fraction, row))) <= rows.depth(2049) * U < 150 * U


@pytest.mark.parametrize(("length", "depth"), [(1, 1), (128, 128), (129, 128 + 2), (1000, 128 + 8)])
def test_the_allowance_for_a_backup_counts_every_rounding(length, depth):
    """A term is rounded once for each in its block, and once for each block."""
    slack = 8 * U
    row_sum, discount, payoff, mean_payoff, shift = slack + (depth + 1) * U, U, U, 6 * U, 2 * U
    assert (
        intake.backup_error(length, slack)
        == 2 * row_sum + depth * U + discount + payoff + mean_payoff + shift
    )


@both_layouts
def test_advantages_and_their_noise(dense):
    P = np.array([[0, 0.25, 0.75], [0.5, 0, 0.5], [1, 0, 0]])
    values, rewards = np.array([[4, 8, -4], [0.5, -1.5, 2.5]]), np.array([-3, 2, -np.inf])
    gains, noise = advantage.advantages(exact.rows_of(P, dense), np.arange(3), rewards, values, 0.125, 10.0)
    assert gains.tolist() == [-3 + 0.25 * 2 - 0.75 * 6, 2 - 0.5 * 2 - 0.5 * 8, -np.inf]
    assert noise.tolist() == [10 + (3 + 0.25 * 6 + 0.75 * 10) / 8, 10 + (2 + 0.5 * 6 + 0.5 * 16) / 8, 0]


def test_advantages_keep_small_terms_beside_large_ones():
    values, chain = np.array([[0, 4, 2.0**-70, -4], [0] * 4]), exact.rows_of([[0, 0.25, 0.5, 0.25]])
    assert advantage.advantages(chain, np.zeros(1, np.int64), np.zeros(1), values, 0.0, 0.0)[0] == 2.0**-71


def test_adding_to_values_in_two_parts_loses_nothing():
    values = np.array([[1, 1, 1], [2.0**-70, 2.0**-70, 0]])
    advantage.add(values, np.array([2.0**-60, -1, 2]))
    assert values.tolist() == [[1, 2.0**-70, 3], [2.0**-60 + 2.0**-70, 0, 0]]


@both_layouts
def test_residuals_and_their_noise(dense):
    """The first row's sum is 1/8 short, which moves q by up to |v(s)| / 8."""
    P = [[[0.375, 0.5], [0, 1]], [[0.25, 0.75], [0, 1]]]
    problem = exact.coarse_problem(P, [[-3, -np.inf], [2, 0]], 0.75, 1 / 16, dense)
    gains, noise = refinement.residuals(problem, np.array([-8.0, 4]))
    assert gains.tolist() == [[-3 + 0.75 * 6 + 2, -np.inf], [2 - 0.75 * 3 - 1, -1]]
    assert noise.tolist() == [[(3 + 6 + 2) / 16 + 1, (12 + 2) / 16], [(2 + 3 + 1) / 16, 1 / 16]]


def test_the_distance_to_limits_allows_for_their_rounding():
    """Each limit stands for anything that rounds to it, and the subtraction rounds too."""
    for value, low, high in [(1, 1, 1), (-1, -1, -1), (0, -1, 0.5), (0, -0.5, 1), (-U, -1, 1 + 4 * U)]:
        furthest = max(
            abs(Fraction(x) - Fraction(value)) + abs(Fraction(x)) * Fraction(U) for x in (low, high)
        )
        found = tolerance.distance(*np.float64([[value], [low], [high]]))
        assert furthest <= found <= furthest * (1 + 8 * Fraction(U)) + 2 * U * abs(value)
    assert tolerance.distance(*np.ones((3, 1))) == 2 * U


def test_tolerances():
    assert_allclose([tolerance.wanted(None, 5, 2), tolerance.wanted(None, 2, 5)], [3e-8, 0])
    assert tolerance.wanted(0.5, 5, 2) == 0.5
    assert [tolerance.is_reached(0.5, 1, bound) for bound in (0.4, 0.5, 0.6, np.nan)] == [1, 1, 0, 0]
    assert [tolerance.reachable(size, 0.75, 0.125) for size in (3, 0)] == [3, TINY]
    tolerance.check_range(1e300)
    tolerance.check_reached(None, 1, 0.9e-8)
    for size in 1.1e300, np.inf, np.nan:
        with pytest.raises(ValueError, match="scale the payoffs"):
            tolerance.check_range(size)
    for tol, name in (None, "The default tol, 1e-08,"), (1e-9, "tol=1e-09"):
        with pytest.raises(ValueError, match=f"^{name} is beyond .* is 2.2e-08"):
            tolerance.check_reached(tol, 1, 2e-8)


@both_layouts
@pytest.mark.parametrize("chosen", [[0, 1, 2], [0, 1], [1, 2], [0, 2], [2, 2, 0]])
def test_some_rows_as_a_matrix(chosen, dense):
    P = np.array([[0.5, 0, 0.5], [0, 1, 0], [0.25, 0.75, 0]])
    starts, ends, states, chances = exact.rows_of(P, dense)
    matrix = rows.as_matrix((starts[chosen], ends[chosen], states, chances), 3)
    assert_array_equal(matrix.toarray(), P[chosen])
    assert matrix.nnz == np.count_nonzero(P[chosen]) and not np.shares_memory(matrix.data, chances)
