"""Robust LQR: known optima, the routes against each other, and a search for systems that beat the bound."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize, signal

from bellproof.solvers import lq
from bellproof.solvers.lq.robust import by_sdp
from bellproof.solvers.lq.robust.synthesis import try_robust_lqr

A3, I3 = np.array([[1.01, 0.01, 0], [0.01, 1.01, 0.01], [0, 0.01, 1.01]]), np.eye(3)
both_routes = pytest.mark.parametrize("method", ["sdp", "riccati"])


def example(q=1e-3, eps=0.05, **options):
    return lq.robust_lqr(A3, I3, q * I3, I3, eps_a=eps, eps_b=eps, **options)


def true_cost(c, A, B):
    L = A - B @ c.gain
    assert np.abs(np.linalg.eigvals(L)).max() < 1
    return np.trace(linalg.solve_discrete_lyapunov(L, c.W) @ (c.Q + c.gain.T @ c.R @ c.gain))


@both_routes
@pytest.mark.parametrize(
    ("q", "eps", "bound"), [(1e-3, 0.05, 0.44257), (10, 0.05, 33.39815), (1e-3, 0.493, 737.7)]
)
def test_known_optima(method, q, eps, bound):
    result = example(q, eps, method=method)
    assert result.cost_bound == pytest.approx(bound, rel=1e-4)
    assert result.method == method
    assert result.certificate.check()
    assert result.certificate.cost_bound == result.cost_bound
    assert (result.certificate.gain == result.gain).all()


@pytest.mark.parametrize("method", ["auto", "sdp", "riccati"])
def test_infeasible_names_radii_that_are_feasible_as_printed(method):
    with pytest.raises(lq.Infeasible) as caught:
        example(eps=0.495, method=method)
    printed = float(re.findall(r"eps_a = ([\d.]+)", str(caught.value))[-1])
    assert 0.493 < printed < 0.495
    assert pickle.loads(pickle.dumps(caught.value)).largest_radii == (printed, printed)
    assert example(eps=printed).largest_radii == (printed, printed)


@both_routes
@pytest.mark.parametrize(
    ("a", "b", "q", "r", "eps_a", "eps_b"),
    [
        (1.2, 1, 1, 1, 0.1, 0.1),
        (-2, 0.5, 3, 0.1, 0, 0.1),
        (1.5, 2, 1, 1, 0.9, 0),  # the best gain is deadbeat, and (a + b) P reaches 1
        (0.5, 1, 1, 1, 0.2, 3),  # the best gain is zero, and so is the best b
        (0, 1, 1, 1, 0.5, 0.5),
        (1.1, 1, 0, 1, 0.1, 0.2),
        (1.1, 1, 1, 0, 0.1, 0.2),
    ],
)
def test_scalar_optimum(method, a, b, q, r, eps_a, eps_b):
    k = np.append(np.linspace(-0.5, 1.5, 400_001) * a / b, 0)
    rate = np.abs(a - b * k) + eps_a + eps_b * np.abs(k)
    optimum = ((q + r * k[rate < 1] ** 2) / (1 - rate[rate < 1] ** 2)).min()
    result = lq.robust_lqr(a, b, q, r, eps_a=eps_a, eps_b=eps_b, method=method)
    assert result.cost_bound == pytest.approx(optimum, rel=1e-5)
    assert result.bad_system.cost == pytest.approx(optimum, rel=1e-5)


@both_routes
def test_scalar_gain_that_a_user_brings(method):
    result = lq.certify(1.2, 1, 2, 3, 0.7, eps_a=0.1, eps_b=0.2, W=5, method=method)
    assert result.gain == 0.7
    assert result.cost_bound == pytest.approx(5 * (2 + 3 * 0.49) / (1 - 0.74**2), rel=1e-6)
    assert_allclose(result.largest_radii, np.array([0.1, 0.2]) * 0.5 / 0.24, rtol=3e-4)
    with pytest.raises(lq.Infeasible, match=r"This gain .* eps_a = 0\.499"):
        lq.certify(1.2, 1, 2, 3, 0.7, eps_a=0.51, eps_b=0, method=method)


@both_routes
@pytest.mark.parametrize(("q", "nominal"), [(1e-3, 0.137287), (10, 32.80426)])
def test_radius_zero_is_plain_lqr(method, q, nominal):
    result = example(q, 0, method=method)
    assert result.cost_bound == pytest.approx(nominal, rel=2e-6)
    assert_allclose(result.gain, lq.lqr_gain(A3, I3, q * I3, I3), atol=1e-10)
    for eps in (1e-9, 1e-300):
        assert example(q, eps, method=method).cost_bound == pytest.approx(result.cost_bound, rel=1e-4)


@both_routes
@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_units_only_scale_the_answer(method, size):
    plain = example(method=method)
    options = {"eps_a": 0.05, "eps_b": 0.05, "method": method}
    weights = lq.robust_lqr(A3, I3, size * 1e-3 * I3, size * I3, **options)
    noise = example(W=size * I3, method=method)
    assert_allclose([weights.cost_bound, noise.cost_bound], size * plain.cost_bound, rtol=1e-7)
    assert_allclose([weights.gain, noise.gain], [plain.gain] * 2, atol=1e-6)
    inputs = lq.robust_lqr(A3, size * I3, 1e-3 * I3, size**2 * I3, **{**options, "eps_b": 0.05 * size})
    assert inputs.cost_bound == pytest.approx(plain.cost_bound, rel=1e-6)


@st.composite
def problems(draw):
    """A system with weights and noise, and radii that are a drawn share of the largest."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, m = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    A, B = rng.standard_normal((n, n)), rng.standard_normal((n, m)) * draw(st.sampled_from([1, 0.01, 100]))
    A *= draw(st.sampled_from([1.1, 0.3, 0.95, 1.6])) / np.abs(np.linalg.eigvals(A)).max()
    roots = [rng.standard_normal((k, draw(st.integers(1, k + 1)))) for k in (n, m, n)]
    Q, R, W = (root @ root.T for root in roots)
    data = {"A": A, "B": B, "Q": Q, "R": R, "W": W}
    if draw(st.booleans()):
        data["gain"] = lq.lqr_gain(A, B, np.eye(n), np.eye(m))
    eps_a, eps_b = draw(st.sampled_from([(1, 1), (1, 0), (0, 1), (1, 0.03), (0.03, 1)]))
    edge = solve(data, (1e-9 * eps_a, 1e-9 * eps_b * np.abs(B).max())).largest_radii
    return data, np.array(edge), draw(st.sampled_from([0.5, 0.01, 0.9, 0.99]))


def solve(data, radii, method="riccati"):
    eps_a, eps_b = np.minimum(radii, 1e3)
    return (lq.certify if "gain" in data else lq.robust_lqr)(**data, eps_a=eps_a, eps_b=eps_b, method=method)


def routes_agree(problem):
    data, edge, share = problem
    riccati, sdp = (solve(data, share * edge, method).cost_bound for method in ("riccati", "sdp"))
    assert riccati <= sdp * (1 + 1e-5)
    assert sdp <= riccati * 1.001
    if np.isfinite(edge).all():
        with pytest.raises(lq.Infeasible):
            solve(data, 1.002 * edge, "auto")


def nothing_beats_the_bound(problem):
    data, edge, share = problem
    result = solve(data, share * edge)
    c, bad = result.certificate, result.bad_system
    assert np.linalg.norm(bad.A - c.A, 2) <= c.eps_a
    assert np.linalg.norm(bad.B - c.B, 2) <= c.eps_b
    assert true_cost(c, bad.A, bad.B) == pytest.approx(bad.cost, rel=1e-6)
    assert bad.cost <= result.cost_bound

    def saving(z):
        dA, dB = z[: c.A.size].reshape(c.A.shape), z[c.A.size :].reshape(c.B.shape)
        dA, dB = (eps * (1 - 1e-12) * d / np.linalg.norm(d, 2) for eps, d in ((c.eps_a, dA), (c.eps_b, dB)))
        return 1 - true_cost(c, c.A + dA, c.B + dB) / result.cost_bound

    start = np.random.default_rng(0).standard_normal(c.A.size + c.B.size)
    assert optimize.minimize(saving, start, method="L-BFGS-B", options={"maxfun": 200}).fun >= 0


@pytest.mark.parametrize("examples", [15, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.parametrize("claim", [routes_agree, nothing_beats_the_bound])
def test_random_problems(claim, examples):
    settings(max_examples=examples)(given(problems())(claim))()


def test_bad_system_shows_the_bound_is_tight():
    assert example().bad_system.cost == pytest.approx(0.4379, rel=1e-4)


def test_no_other_gain_has_a_smaller_bound():
    best = example()
    radii = {"eps_a": 0.05, "eps_b": 0.05}
    system = signal.dlti(A3, I3, I3, 0 * I3)
    assert lq.certify(system, 1e-3 * I3, I3, best.gain, **radii).cost_bound == pytest.approx(best.cost_bound)
    for change in 0.005 * np.random.default_rng(0).standard_normal((5, 3, 3)):
        assert lq.certify(system, 1e-3 * I3, I3, best.gain + change, **radii).cost_bound > best.cost_bound


def test_degenerate_problems():
    assert example(W=0 * I3).cost_bound == 0
    assert lq.robust_lqr(2, 1, 0, 0, eps_a=0.1, eps_b=0.1).cost_bound < 1e-10
    assert lq.robust_lqr(0.5, 0, 1, 1, eps_a=0.1, eps_b=0.1).cost_bound == pytest.approx(1 / 0.64)
    assert lq.robust_lqr(2, [[1, 1]], 1, np.zeros((2, 2)), eps_a=0, eps_b=0).cost_bound == pytest.approx(1)
    for eps_b in (1e6, 1e30):
        idle = lq.robust_lqr(0.5, 1, 1, 1, eps_a=0, eps_b=eps_b)
        assert (idle.cost_bound, idle.largest_radii) == (pytest.approx(4 / 3, rel=1e-5), (0, np.inf))
    with pytest.raises(lq.Infeasible, match=r"eigenvalue 1\.5") as caught:
        lq.robust_lqr(np.diag([1.5, 2]), [0, 1], np.eye(2), 1, eps_a=0.1, eps_b=0.1)
    assert caught.value.largest_radii is None
    with pytest.raises(lq.Infeasible, match="may exist"):  # eps_b^2 overflows
        lq.robust_lqr(0.5, 1, 1, 1, eps_a=0, eps_b=1e300)
    with pytest.raises(ValueError, match="Change the units"):
        lq.robust_lqr(2, 1e150, 1, 1, eps_a=0.1, eps_b=0.1)
    assert lq.robust_lqr(2, 1e129, 1, 1, eps_a=0.1, eps_b=0.1).cost_bound == pytest.approx(1 / 0.99, rel=1e-5)
    for eps in (1, 1e300):
        with pytest.raises(lq.Infeasible, match=r"0\.4939"):
            example(eps=eps)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_noise_that_enters_through_one_channel(dtype):
    g = np.array([0.1, 0.7, -0.3], dtype)
    result = example(W=np.outer(g, g))
    assert result.certificate.check()
    assert (
        result.bad_system.cost <= result.cost_bound == pytest.approx(g @ result.certificate.P @ g, rel=1e-5)
    )


def test_many_states():
    rng, I = np.random.default_rng(0), np.eye(40)
    A, B = rng.standard_normal((40, 40)) / 6, rng.standard_normal((40, 20))
    result = lq.robust_lqr(A, B, I, I[:20, :20], eps_a=0.02, eps_b=0.02)
    assert lq.lqr(A, B, I, I[:20, :20]).cost_matrix.trace() < result.bad_system.cost < result.cost_bound
    with pytest.raises(ValueError, match="at most 30 states"):
        lq.robust_lqr(A, B, I, I[:20, :20], eps_a=0.02, eps_b=0.02, method="sdp")


def test_the_quick_entry_agrees_and_never_runs_an_sdp(monkeypatch):
    monkeypatch.setattr(by_sdp, "solve", None)
    for eps in (0.0, 0.05, 0.493):
        found = try_robust_lqr(A3, I3, 1e-3 * I3, I3, I3, eps, eps)
        assert found.check()
        assert found.cost_bound == pytest.approx(example(eps=eps, method="riccati").cost_bound, rel=1e-3)
    for eps in (0.495, 0.7, 5.0, np.inf):
        assert try_robust_lqr(A3, I3, 1e-3 * I3, I3, I3, eps, eps) is None
    assert try_robust_lqr(A3, 0 * I3, I3, I3, I3, 0.0, 0.0) is None
