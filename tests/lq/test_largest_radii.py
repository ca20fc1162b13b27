"""Robust LQR at the edge of what can be certified, and what it says when it finds nothing."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg

from bellproof.solvers import lq
from bellproof.solvers.lq.robust import by_riccati, by_sdp, infeasible
from bellproof.solvers.lq.robust.scaling import Scaled, scale
from tests.lq.test_robust import example


def awkward(kind, seed):
    rng, n, m = np.random.default_rng(seed), 4, 2
    A, B, C = rng.standard_normal((n, n)), rng.standard_normal((n, m)), rng.standard_normal((n, 2))
    if kind == "slow":
        A, B = np.eye(n) + 1e-3 * A, 1e-3 * B
    elif kind == "chain":
        A, B = np.hsplit(linalg.expm(0.1 * np.eye(n + 1, k=1))[:n], [n])
    elif kind == "units":
        d = np.array([[1e3], [1], [1e-3], [1]])
        A, B, C = A * d / d.T, B * d, C / d
    else:
        A, B = 1.5 * A, B[:, :1]
    return {"A": A, "B": B, "Q": C @ C.T, "R": np.eye(B.shape[1])}


def largest(data, eps_a, eps_b):
    return np.array(lq.robust_lqr(**data, eps_a=1e-14 * eps_a, eps_b=1e-14 * eps_b).largest_radii)


@pytest.mark.parametrize(
    ("seed", "ratio"),
    [
        (0, (1, 1)),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in enumerate([(1, 0), (0.01, 1)], 1)),
    ],
)
@pytest.mark.parametrize("kind", ["slow", "chain", "units", "one input"])
def test_all_routes_agree_at_the_very_edge(kind, seed, ratio):
    data = awkward(kind, seed)
    radii = dict(zip(("eps_a", "eps_b"), 0.999 * largest(data, *ratio), strict=True))
    best = lq.robust_lqr(**data, **radii)
    own = lq.certify(**data, gain=best.gain, **radii)
    assert own.cost_bound / 1.001 <= best.cost_bound <= 1.02 * own.cost_bound
    assert best.bad_system.cost <= best.cost_bound
    if seed:
        assert lq.robust_lqr(**data, **radii, method="sdp").cost_bound == pytest.approx(
            best.cost_bound, rel=1e-3
        )


def test_a_thin_region_of_multipliers_is_searched_to_the_end():
    """For a given gain near its edge, few multipliers are feasible. Another gain's proof can't help here."""
    data = awkward("slow", 0)
    radii = dict(zip(("eps_a", "eps_b"), 0.999 * largest(data, 1, 1), strict=True))
    best = lq.robust_lqr(**data, **radii)
    own = by_riccati.solve(scale(replace(best._problem, gain=best.gain)))
    assert own.cost_bound == pytest.approx(best.cost_bound, rel=1e-3)


@pytest.mark.parametrize(
    ("A", "B"),
    [
        (1.6, [[0.3, -0.7]]),  # a redundant input
        ([[1, 1e9], [1e-9, 2]], [[1e5, 2e5], [1e-4, -1e-4]]),  # inputs that look parallel
    ],
)
def test_inputs_that_can_cancel_all_of_a_leave_room_up_to_one(A, B):
    n, m = np.shape(B)
    data = {"A": A, "B": B, "Q": np.eye(n), "R": np.eye(m)}
    assert 0.998 < largest(data, 1, 0)[0] < 1


@pytest.mark.parametrize("coupling", [1e2, 1e4, 1e6])
def test_the_largest_radius_of_a_gain_is_its_distance_to_instability(coupling):
    """min over |z| = 1 of the least singular value of z I - L, which z = 1 attains here."""
    L = np.array([[0.9, coupling], [0, 0.8]])
    distance = 1 / np.linalg.norm(np.linalg.inv(np.eye(2) - L), 2)
    result = lq.certify(L, [0, 1], np.eye(2), 1, [0, 0], eps_a=1e-12, eps_b=0)
    assert 0.998 * distance < result.largest_radii[0] < distance


@pytest.mark.parametrize(("eps", "method"), [(0.495, "auto"), (0.495, "riccati"), (5, "sdp")])
def test_radii_beyond_the_edge_need_no_sdp_to_be_called_too_large(monkeypatch, eps, method):
    monkeypatch.setattr(by_sdp, "solve", None)
    with pytest.raises(lq.Infeasible, match=r"that can be certified are eps_a = 0\.4939") as caught:
        example(eps=eps, method=method)
    assert pickle.loads(pickle.dumps(caught.value)).cause == "radii"


def test_a_system_or_gain_that_is_unstable_already():
    for call, rest in ((lq.robust_lqr, (0, 1, 1)), (lq.certify, (1, 1, 1, 0))):
        with pytest.raises(lq.Infeasible) as caught:
            call(2, *rest, eps_a=0.1, eps_b=0.1)
        assert (caught.value.cause, caught.value.largest_radii) == ("unstable", None)


@pytest.mark.parametrize(
    ("certified", "limit", "cause"),
    [
        (0.0498, 0.0499, None),  # 0.05 is no further beyond the limit than certificates are short of it
        (0.0498, 0.04985, "radii"),
        (0.04, 0.06, None),
        (0.059, 0.06, None),
        (1e-4, 1e-3, None),  # so short of the limit that the limit itself is in doubt
        (0.0, 0.0, None),
    ],
)
def test_a_search_that_gave_up_says_so(monkeypatch, certified, limit, cause):
    problem = example().certificate
    monkeypatch.setattr(infeasible, "find_edge", lambda _: infeasible.Edge((certified, certified), limit))
    error = infeasible.explain(problem)
    assert error.cause == (cause or "precision")
    assert ("may exist" in str(error)) == (cause is None)


def test_auto_lets_the_sdp_decide_when_the_search_fails(monkeypatch):
    assert example().method == "riccati"
    monkeypatch.setattr(by_riccati, "_first_game", lambda *_: None)
    for eps, bound in ((0.05, 0.44257), (0.493, 737.7)):
        result = example(eps=eps)
        assert (result.method, result.cost_bound) == ("sdp", pytest.approx(bound, rel=1e-4))
    for method, eps in (("riccati", 0.05), ("auto", 0.495)):
        with pytest.raises(lq.Infeasible, match="may exist"):
            example(eps=eps, method=method)


def test_the_sdp_finds_its_own_optimum_whatever_certificate_it_starts_from(monkeypatch):
    loose = example(eps=0.2).certificate
    monkeypatch.setattr(by_riccati, "solve", lambda _: loose)
    assert example(method="sdp").cost_bound == pytest.approx(0.44257, rel=1e-4)


def test_an_sdp_that_fails_or_is_loose_yields_to_the_other_route(monkeypatch):
    for outcome in (None, example(eps=0.051).certificate):
        monkeypatch.setattr(by_sdp, "solve", lambda *_, outcome=outcome: outcome)
        result = example(method="sdp")
        assert (result.method, result.cost_bound) == ("riccati", pytest.approx(0.44257, rel=1e-4))


def test_a_solver_that_is_slightly_wrong_is_not_believed(monkeypatch):
    honest = Scaled.prove
    monkeypatch.setattr(Scaled, "prove", lambda self, c: honest(self, c._replace(P=0.4 * c.P)))
    monkeypatch.setattr(infeasible, "find_edge", lambda _: infeasible.Edge(None, 0.49))
    with pytest.raises(lq.Infeasible, match="may exist"):
        example(method="riccati")
