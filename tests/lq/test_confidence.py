"""Identification's radii, against the theorem evaluated from the normal equations."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from bellproof.solvers import lq
from bellproof.solvers.lq.adaptive.identification import Regression, _transitions


def log(n, m, steps, first=(1, 1), seed=0):
    """Noise of level 1. The first state and input are scaled by `first`, and begin with a zero."""
    rng = np.random.default_rng(seed)
    x, u = rng.standard_normal((steps + 1, n)), rng.standard_normal((steps, m))
    x[1:] += u @ rng.standard_normal((m, n))
    x[0, : n - 1] = u[0, : m - 1] = 0
    x[0], u[0] = -first[0] * abs(x[0]), -first[1] * abs(u[0])
    return x, u


def theorem(x, u, noise_std, delta, rounding=0.0):
    """(eps_a, eps_b, sigma), over the three powers of 16 at and below each block's least excitation."""
    z, n, T = np.hstack([x[:-1], u]), x.shape[1], len(u)
    G = z.T @ z
    spreads = [np.linalg.eigvalsh(np.linalg.inv(G)[part, part])[-1] for part in (slice(n), slice(n, None))]
    units = [abs(next(row for row in signal if row.any())).max() ** 2 for signal in (x, u)]
    tops = [round(math.log(1 / spread / unit, 16)) for spread, unit in zip(spreads, units, strict=True)]
    share, one, every = delta / (4 if noise_std is None else 2), math.inf, math.inf
    for j, k in itertools.product(*(range(top - 2, top + 1) for top in tops)):
        D = np.diag([units[0] * 16.0**j] * n + [units[1] * 16.0**k] * u.shape[1])
        chance = share / math.prod(1.5 * (abs(i) + 1) * (abs(i) + 2) for i in (j, k))
        L = np.linalg.slogdet(G + D)[1] - np.linalg.slogdet(D)[1]
        kappa = linalg.eigvalsh(G + D, G)[-1]
        one = min(one, kappa * (L - 2 * math.log(chance)))
        frobenius, net = n * L - 2 * math.log(chance), (L - 2 * math.log(chance / 9**n)) / (1 - 1 / 4) ** 2
        every = min(every, kappa * frobenius, kappa * net)
    residuals = x[1:] - z @ np.linalg.solve(G, z.T @ x[1:])
    freedom = T - 2 * math.sqrt(T * math.log(1 / share)) - one
    if (sigma := noise_std) is None:
        sigma = (np.linalg.norm(residuals, 2) + rounding) / math.sqrt(freedom) if freedom > 0 else math.inf
    return (*((sigma * math.sqrt(every) + rounding) * math.sqrt(spread) for spread in spreads), sigma)


@pytest.mark.parametrize("noise_std", [None, 12.0])
@pytest.mark.parametrize(
    ("n", "m", "steps", "first", "delta"),
    [
        (1, 1, 200, (1, 1), 0.05),
        (2, 3, 300, (1e-6, 1e-3), 0.2),
        (3, 2, 200, (0, 0), 0.05),
        (2, 1, 80, (1e3, 1e-9), 0.05),
        (2, 2, 900, (1, 1), 1e-100),
        (1, 1, 300, (1, 1), 1e-299),
        (1, 1, 1200, (1, 1), 1e-299),
        (12, 2, 400, (1, 1), 0.05),  # the net beats the Frobenius norm
    ],
)
def test_the_radii_are_the_theorems(n, m, steps, first, delta, noise_std):
    x, u = log(n, m, steps, first)
    model = lq.identify(x, u, noise_std=noise_std, delta=delta)
    expected = theorem(x, u, noise_std, delta)
    assert_allclose([model.eps_a, model.eps_b, model.noise_std], expected, rtol=1e-8)
    fit = np.linalg.lstsq(np.hstack([x[:-1], u]), x[1:])[0].T
    assert_allclose(np.hstack([model.A, model.B]), fit, atol=1e-12)
    assert model.samples == steps


def test_the_noise_level_is_bounded_as_soon_as_the_samples_allow():
    x, u = log(1, 1, 60)
    levels = [lq.identify(x[: t + 1], u[:t]).noise_std for t in range(35, 60)]
    assert_allclose(levels, [theorem(x[: t + 1], u[:t], None, 0.05)[2] for t in range(35, 60)], rtol=1e-8)
    assert levels[0] == math.inf > levels[-1]


def test_the_units_are_those_of_the_first_signals_however_the_rows_arrive():
    regression = Regression(2, 2)
    for rows in (
        [[0, 0, 0, 0, 9, 9]],
        [[0, 0, 1, -2, 9, 9], [0, -3, 5, 5, 9, 9], [7, 7, 7, 7, 7, 7]],
        [[8] * 6],
    ):
        regression.add(np.array(rows, float))
    assert (regression.units, regression.samples) == ([3, 2], 5)


@pytest.mark.parametrize("noise_std", [None, 0])
@pytest.mark.parametrize("a", [1, -1])
def test_without_noise_the_radii_are_the_rounding_allowance(a, noise_std):
    """Householder QR moves each column by a few EPS times (its width and root length) times its size."""
    u = np.random.default_rng(0).integers(-9, 10, (100, 1)).astype(float)
    x = np.vstack([[1.0], 1 + 0 * u])
    for t in range(100):
        u[t] -= a * x[t]
        x[t + 1] = a * x[t] + u[t]
    model, z = lq.identify(x, u, noise_std=noise_std), np.hstack([x[:-1], u])
    terms = np.abs(np.linalg.qr(z, "r")) @ [1, 1]
    allowance = 8 * (2 + 10) * 2.0**-52 * (np.linalg.norm(x[1:]) + np.linalg.norm(terms))
    expected = theorem(x, u, noise_std, 0.05, allowance)
    assert_allclose([model.eps_a, model.eps_b, model.noise_std], expected, rtol=0.02)
    assert abs(model.A - a) < model.eps_a
    assert abs(model.B - 1) < model.eps_b


def test_the_radii_cover_the_rounding_of_terms_that_cancel():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((50, 2, 1))
    u = x[:, :1] + 1e-9 * rng.standard_normal((50, 1, 1))
    x[:, 1] = 1e9 * (u[:, 0] - x[:, 0])
    model = lq.identify(x, u, noise_std=0)
    assert abs(model.A + 1e9) < model.eps_a < 1e7


@pytest.mark.parametrize(
    ("silent", "finite"),
    [(("x", 0), (False, True)), (("u", 0), (True, False)), (("x", slice(2)), (False, True))],
)
def test_a_signal_that_never_moves_leaves_only_its_own_matrix_unknown(silent, finite):
    signals = dict(zip("xu", log(2, 2, 200), strict=True))
    signals[silent[0]][:, silent[1]] = 0
    model = lq.identify(signals["x"], signals["u"], noise_std=3)
    assert tuple(0 < eps < math.inf for eps in (model.eps_a, model.eps_b)) == finite
    assert max(model.eps_a, model.eps_b) == math.inf


def test_collinear_or_silent_data_bounds_nothing():
    x, _ = log(2, 1, 200)
    for states, inputs in ((x, x[:, 0] / 3), (0 * x, 0 * x)):
        model = lq.identify(states, inputs, noise_std=3)
        assert model.eps_a == model.eps_b == math.inf
        assert np.abs(model.A).max() < 1
    assert lq.identify(0 * x, 0 * x, noise_std=0).eps_a == math.inf


def test_signals_too_small_for_floating_point_are_refused():
    x, u = log(1, 1, 100)
    x[0], u[0], u[1:] = 0, 1 / 1e150, 0
    assert lq.identify(x, u).eps_a < math.inf
    with pytest.raises(ValueError, match="Change the units"):
        lq.identify(x, u / 2)


def test_a_noise_level_is_refused_only_if_the_residuals_contradict_it():
    """The norm of T x n noise is near sqrt(T) + sqrt(n); the limit is 1.05 sqrt(T) + 2 sqrt(n) + 8."""
    x, u = log(4, 1, 400)
    z = np.hstack([x[:-1], u])
    least = np.linalg.norm(x[1:] - z @ np.linalg.lstsq(z, x[1:])[0], 2) / (21 + 4 + 8)
    assert lq.identify(x, u, noise_std=1.001 * least).noise_std == 1.001 * least
    with pytest.raises(ValueError, match="but the residuals"):
        lq.identify(x, u, noise_std=0.999 * least)


@pytest.mark.parametrize(("block", "sizes"), [(2, [2, 1] * 4), (3, [3] * 4), (7, [6, 6]), (99, [12])])
@pytest.mark.parametrize("groups", [1, 2])
def test_every_transition_is_used_once_in_order(block, sizes, groups):
    x, u = np.arange(16.0).reshape(4, 4, 1), -np.arange(12.0).reshape(4, 3, 1)
    blocks = list(_transitions(list(zip(np.split(x, groups), np.split(u, groups), strict=True)), block))
    assert [len(rows) for rows in blocks] == sizes
    expected = [[4 * i + t, -3 * i - t, 4 * i + t + 1] for i in range(4) for t in range(3)]
    assert np.vstack(blocks).tolist() == expected
