"""The filter's kernels one by one, run as Python, so that every index is checked."""

import math
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers import lq
from bellproof.solvers.lq.kalman import both_forms, covariance_form, mean_steps, products, root_form, roots

NAN, NOISE = math.nan, roots.NOISE


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    for module in (products, roots, mean_steps, covariance_form, root_form):
        for name, value in vars(module).items():
            if hasattr(value, "py_func"):
                monkeypatch.setattr(module, name, value.py_func)
    with np.errstate(all="ignore"):
        yield


def whole(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape) * 1.0


def junk(*shape):
    return np.full(shape, NAN)


def test_blocks_are_copied_at_their_corner():
    M, U, expected = whole(5, 7), junk(2, 3), whole(5, 7)
    products.take(M, 1, 2, U)
    assert_array_equal(U, M[1:3, 2:5])
    products.take_transposed(M, 1, 2, U)
    assert_array_equal(U, M[1:4, 2:4].T)
    products.place(U, M, 3, 1)
    expected[3:, 1:4] = U
    assert_array_equal(M, expected)


@pytest.mark.parametrize("length", [0, 1, 4, 7])
def test_a_combination_of_rows_is_added(length):
    x, M, out = whole(length), whole(length + 2, 5), np.ones(3)
    products.accumulate(x, M, 2, 1, out)
    assert_array_equal(out, 1 + x @ M[2:, 1:4])


@pytest.mark.parametrize(("n", "k"), [(3, 2), (5, 30)])
def test_products_by_loops_and_by_blas(n, k, monkeypatch):
    monkeypatch.setattr(products, "BAND", 2)
    X, Y, base, out = whole(n, k), whole(n, k)[::-1] + 1, whole(n, n), junk(n, n)
    products.product(X, Y, out)
    assert_array_equal(out, X @ Y.T)
    products.add_symmetric(base, -2.0, X, Y, out, junk(2 * n))
    assert_array_equal(np.tril(out), np.tril(base - 2 * X @ Y.T))
    assert_array_equal(out, out.T)


def test_cholesky_solves_as_it_goes():
    wanted = np.triu(whole(6, 8), 1) + 4 * np.eye(6, 8)
    M = np.triu(wanted[:, :6].T @ wanted)
    assert products.cholesky(M, junk(6))
    assert_array_equal(M, wanted)
    for last in (1, 0, math.inf, NAN):
        assert not products.cholesky(np.array([[1.0, 1], [1, last]]), junk(2))


@pytest.mark.parametrize(("share", "expected"), [(0.49, True), (0.51, False)])
def test_exceeding_a_share_of_the_sizes(share, expected):
    M = np.array([[4.0, 3], [3, 9]])
    assert products.exceeds(M, share, M.diagonal(), junk(2, 2), junk(2)) == expected


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_a_product_drops_only_what_cancels_to_noise(sign, scale):
    U = np.array([[1.0, 1]]) * scale
    X = sign * np.array([[1, NOISE - 1], [1, 3 * NOISE - 1], [NOISE / 4, 0], [0, 0]]) * scale
    X[0] *= 2
    roots.multiply(U, X, out := junk(1, 4), NOISE, junk(2))
    assert_array_equal(out / scale**2, [[0, 3 * sign * NOISE, sign * NOISE / 4, 0]])
    roots.multiply(U, -abs(X[:1]), out := junk(1, 1), 2.0, junk(2))
    assert not out.any()


def triangular(M, dense=None, noise=NOISE):
    M = np.array(M, float)
    pivots = np.empty(M.shape[1], bool)
    roots.triangularise(M, len(M) if dense is None else dense, pivots, noise, junk(3, max(M.shape)))
    return M, pivots.tolist()


@pytest.mark.parametrize("scale", [1, 1e-161, 1e-120, 1e200])
def test_triangularising_gives_the_cholesky_factor(scale):
    M = np.vstack([whole(3, 4), np.triu(whole(4, 4))])
    U, pivots = triangular(M * scale, 3)
    assert_allclose(U[:4] / scale, np.linalg.cholesky(M.T @ M).T, rtol=1e-12)
    assert all(pivots) and not U[4:].any()


@pytest.mark.parametrize(
    ("M", "expected", "pivots"),
    [
        ([[0.3, 0.1, 0], [0.9, 0.3, 0], [0, 0, -2]], [[0.9**0.5, 0.1**0.5, 0], [0, 0, 2]], [1, 0, 1]),
        ([[1e-170, 3], [0, 4]], [[0, 5]], [0, 1]),
        ([[NAN], [0]], [[NAN]], [1]),
        # Without the pivot, the small row would be lost in the large one.
        ([[1, 2], [-1e20, -1e20]], [[1e20, 1e20], [0, 1]], [1, 1]),
        ([[1, 2], [-1e20, -1e20], [2, 2]], [[1e20, 1e20], [0, 1]], [1, 1]),
        # The rounding of a huge row must pass neither for a row, nor for a correlation.
        ([[7e19, 21e19], [3e19, 9e19], [0, 1]], [[58e38**0.5, 522e38**0.5], [0, 1]], [1, 1]),
        ([[7e19, -21e19], [3e19, -9e19], [0, 1]], [[58e38**0.5, -(522e38**0.5)], [0, 1]], [1, 1]),
        ([[0.1, 9], [-0.9, 1]], [[0.82**0.5, 0], [0, 82**0.5]], [1, 1]),
    ],
)
def test_triangularising_keeps_each_row_accurate(M, expected, pivots):
    U, found = triangular(M)
    assert_allclose(U[: len(expected)], expected, rtol=1e-14)
    assert found == pivots and not U[len(expected) :].any()


@pytest.mark.parametrize("gap", [0, 1])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1)])
@pytest.mark.parametrize(("residue", "kept"), [(1.5, False), (2.5, True)])
def test_a_correlation_is_noise_below_the_sum_of_its_terms(residue, kept, signs, gap):
    rows = np.array([[1, 1], *[[0, 0]] * gap, [1, residue * 2.0**-10 - 1]]) * signs * 64
    assert bool(triangular(rows, noise=2.0**-10)[0][0, 1]) == kept


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rank", [0, 2, 4])
def test_a_root_has_the_rank_and_every_entry_of_its_matrix(seed, rank):
    rng = np.random.default_rng(seed)
    G = rng.normal(size=(rank, 4)) * 10.0 ** rng.integers(-30, 30, 4)
    P = G.T @ G
    U, sd = roots.root(P), np.sqrt(P.diagonal())
    assert (abs(U.T @ U - P) <= 1e-14 * np.outer(sd, sd)).all()
    assert U.any(axis=1).sum() == rank and not np.tril(U, -1).any()


def test_a_root_keeps_a_small_eigenvalue_and_forgives_a_negative_one():
    small = 2.0**-46
    assert roots.root(np.array([[1, 1], [1, 1 + small]]) * 1024)[1, 1] == pytest.approx(2.0**-18, rel=0.02)
    for sign in (1, -1):
        U = roots.root(np.array([[4, sign * 1e-9], [sign * 1e-9, 1e-20]]))
        assert_allclose(U, [[2, sign * 1e-10], [0, 0]], rtol=1e-14)
    assert_array_equal(roots.root(np.array([[4, 1e-20], [1e-20, -1e-20]])), [[2, 0], [0, 0]])


@pytest.mark.parametrize("seed", range(4))
def test_a_root_starts_from_the_largest_variance(seed):
    """Starting from the last two states, which nearly coincide, would lose most digits."""
    a, b = np.random.default_rng(seed).normal(size=(2, 2))
    G = np.column_stack([9 * a, b, b + 1e-6 * a])
    U = roots.root(G.T @ G)
    assert_allclose(U.T @ U, G.T @ G, rtol=1e-13)
    assert not U[2].any()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_root_invents_no_correlation_and_loses_none(sign):
    for b, c in np.random.default_rng(0).uniform(0.1, 1, (8, 2)):
        G = np.array([[2.3, b, sign * c], [0, 1e-3, 0]])
        assert roots.root(G.T @ G)[1, 2] == 0
    G = np.array([[2, 1, 1], [0, 1, sign * 2.0**-30], [0, 0, 0]])
    assert_allclose(roots.root(G.T @ G), G, rtol=1e-14)


@pytest.mark.parametrize("units", [(1, 1), (-1e9, -1e-9), (1e-9, 1e9)])
@pytest.mark.parametrize(
    ("change", "close"),
    [
        ([[9e-4, -9e-4], [0, 9e-10]], True),
        ([[0, -2e-3], [0, 0]], False),
        ([[2e-3, 0], [0, 0]], False),
        ([[0, 0], [0, 2e-9]], False),
        ([[0, 0], [0, -2e-9]], False),
    ],
)
def test_roots_are_compared_row_by_row_in_any_units(change, close, units):
    U = np.array([[1, 1], [0, -1e-6]])
    assert roots.is_close(U * units, (U + change) * units, 1e-3, junk(2)) == close


def test_a_root_with_empty_rows_and_columns_is_close_to_itself():
    assert roots.is_close(np.diag([1.0, 0]), np.diag([1.0, 0]), 1e-3, junk(2))


@pytest.mark.parametrize(("i", "j"), [(0, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize(("change", "close"), [(0.5, True), (2, False), (-2, False)])
def test_covariances_are_compared_against_their_deviations(i, j, change, close):
    sd = np.array([2.0**20, 2.0**-9])
    P = np.diag(sd**2)
    anchor = P.copy()
    anchor[i, j] += change * mean_steps.SETTLED * sd[i] * sd[j]
    assert covariance_form._is_close(P, anchor, junk(2)) == close
    assert covariance_form._is_close(P * [0, -1], P * [0, -1], junk(2))


def test_steps_with_the_same_gaps_are_counted():
    y, ahead = (
        np.array([[1, 2], [3, 4], [5, 6], [7, NAN], [8, NAN], [NAN, NAN], [NAN, NAN]]),
        np.zeros(7, int),
    )
    mean_steps.count_alike(y, ahead)
    assert ahead.tolist() == [2, 1, 0, 1, 0, 1, 0]
    mean_steps.count_alike(y[:3], ahead[:3])
    assert ahead[:3].tolist() == [2, 1, 0]


@pytest.mark.parametrize(("ahead", "needed"), [(1, 5), (255, 5), (1024, 9)])
def test_reuse_waits_in_proportion_to_its_length(ahead, needed):
    anchor, M = mean_steps.new_anchor(1), np.ones((1, 1))

    def waits(count, ahead=ahead):
        return [mean_steps.has_settled(2 * M, True, ahead, anchor) for _ in range(count)]

    assert not any(waits(needed - 1))
    assert not mean_steps.has_settled(M, False, ahead, anchor)
    assert waits(2 * needed) == ([False] * (needed - 1) + [True]) * 2
    assert anchor.matrix == M, "the anchor must not follow a slow drift"
    assert not any(waits(9, ahead=0))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("mean", "first", "peak", "terms"),
    [
        (5, 5, (0, 0), 15 + 3 * 5),
        (0, 8, (0, 0), 24 + 24),
        (0, 0, (7, 0), 3 * 7),
        (0, 0, (0, 7), 7),
    ],
)
def test_a_redundant_reading_may_differ_by_the_rounding_of_its_terms(mean, first, peak, terms, sign):
    """Two exact sensors of one state. The terms are |y|, |C| |mean| and the first's correction."""
    C, update = np.array([[1.0], [-3.0]]), mean_steps.new_update(1, 3, 2)
    update.array[:], update.informative[1], update.redundant[1] = [2, -6, 2], False, True
    for excess, possible in ((0.9, True), (1.1, False), (-1.1, False)):
        y = sign * np.array([first, -3 * first + excess * mean_steps.AGREEMENT * terms])
        seen = np.array(peak, float)
        density = mean_steps.update_mean(np.array([sign * mean * 1.0]), y, C, update, junk(2), seen)
        assert math.isnan(density) != possible
        assert seen.tolist() == [max(peak[0], mean), max(peak[1], abs(y).max())]


def test_the_doubt_is_far_below_every_row_and_is_cleared_from_the_results():
    rows = np.array([[-1e-3, 1e-9], [0, 0]])
    assert root_form.doubt_level(rows[None], np.eye(3)) == pytest.approx(1e-63, rel=1e-15, abs=0)
    assert root_form.doubt_level(0 * rows) == root_form.doubt_level(1e9 * rows) == 1e-60
    variances = np.tile([2e-80, -2e-80, 0.5e-80], (1500, 1))
    assert_array_equal(root_form.without_doubt(variances, 1e-60), np.tile([2e-80, -2e-80, 0], (1500, 1)))


def test_exact_sensors_at_any_step_raise_the_noise_level():
    assert root_form.noise_level(np.eye(3) / 8) == NOISE
    assert root_form.noise_level(np.array([np.eye(3), np.diag([1, 1, 0])])) > NOISE


@pytest.mark.parametrize(("left", "accurate"), [(3.3e-4, True), (2.7e-4, False)])
def test_the_join_whitens_the_smoothed_state_if_enough_of_it_is_left(left, accurate):
    U, z = np.array([[2.0, 1], [0, 3]]), covariance_form.last_adjoint(2, 1)
    turn, inverse = np.array([[0.6, 0.8], [-0.8, 0.6]]), np.linalg.inv(U)
    covariance = turn @ np.diag([left, 0.5]) @ turn.T
    z.r[:], z.N[:], z.worst[0] = [1, -1], inverse @ (np.eye(2) - covariance) @ inverse.T, 3
    join = covariance_form.whitened(U, z)
    assert (join is not None) == accurate
    if accurate:
        assert_allclose(join[0], [1, -3])
        assert_allclose(join[1].T @ join[1], covariance)


@pytest.mark.parametrize("T", [12, 20])
@pytest.mark.parametrize(
    ("V", "form", "counts"),
    [
        (1, covariance_form, {"update_covariance": 6 + 6, "_smooth_covariance": 11}),
        (1e-9, root_form, {"update_root": 6 + 7, "square": 6 + 11}),
    ],
)
def test_a_settled_covariance_is_not_computed_again(T, V, form, counts, monkeypatch):
    """With A = 0 all steps are alike, so each pass reuses its sixth covariance. Steps 0 to 4 share none."""
    monkeypatch.setattr(both_forms, "SLICE_WORK", 4 * 6**3)
    monkeypatch.setattr(both_forms, "FIRST_WAIT", T)
    for name in counts:
        monkeypatch.setattr(form, name, Mock(wraps=getattr(form, name)))
    result = lq.kalman_smoother(np.ones(T), A=0, C=1, W=1, V=V, mean=0, cov=1)
    assert_allclose(result.covariances, V / (1 + V), rtol=1e-14)
    assert {name: getattr(form, name).call_count for name in counts} == counts
