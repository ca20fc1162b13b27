"""Each form of the filter alone, which steps each one takes, and the joins between them."""

import math
from unittest.mock import MagicMock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq
from bellproof.solvers.lq.kalman import both_forms, covariance_form
from bellproof.solvers.lq.kalman.both_forms import Passes
from tests.lq.joint_gaussian import assert_exact, posterior

NAN, I2 = math.nan, np.eye(2)
UNIT = {"A": 1, "C": 1, "W": 1, "V": 1, "mean": [0], "cov": 1}


@pytest.fixture(autouse=True)
def dirty_memory(monkeypatch):
    """Scratch that is read before it is written spoils the answer."""
    empty = np.empty

    def dirty(shape, dtype=float, **options):
        return np.full(shape, NAN) if dtype is float else empty(shape, dtype, **options)

    monkeypatch.setattr(np, "empty", dirty)


@pytest.fixture
def passes(monkeypatch):
    """The `Passes` of each call, with the steps that it took by roots in `by_roots`."""
    made, estimate, forward = [], Passes.estimate, Passes._roots_forward

    def watched_estimate(self):
        made.append(self)
        self.by_roots = []
        return estimate(self)

    def watched_forward(self, t, stop):
        self.by_roots += range(t, min(stop, self.T))
        return forward(self, t, stop)

    monkeypatch.setattr(Passes, "estimate", watched_estimate)
    monkeypatch.setattr(Passes, "_roots_forward", watched_forward)
    return made


@pytest.fixture(params=["covariances", "roots"])
def form(request, monkeypatch, passes):
    if request.param == "roots":
        monkeypatch.setattr(Passes, "_covariances_forward", lambda self, t: t)
    yield
    assert all(("roots" in vars(each)) == (request.param == "roots") for each in passes)


def ordinary(n, p, T, varying=""):
    rng = np.random.default_rng([n, p, T])
    G, H, U = (rng.normal(size=(k, k)) + 3 * np.eye(k) for k in (n, p, n))
    model = {"A": rng.normal(size=(n, n)) / 2, "C": rng.normal(size=(p, n)), "W": G @ G.T, "V": H @ H.T}
    model |= {name: model[name] * rng.uniform(0.5, 2, (T, 1, 1)) for name in varying}
    rest = {"mean": rng.normal(size=n), "cov": U @ U.T, "B": np.eye(n), "inputs": rng.normal(size=(T, n))}
    return rng.normal(size=(T, p)), model | rest


def assert_ordinary(y, model, tolerance=1e-11):
    filtered, smoothed, log_likelihood = posterior(y, **model, number=float)
    for method, (means, covariances) in ((lq.kalman_filter, filtered), (lq.kalman_smoother, smoothed)):
        result = method(y, **model)
        assert abs(result.means - means).max() < tolerance
        assert abs(result.covariances - covariances).max() < tolerance
        assert result.log_likelihood == pytest.approx(log_likelihood, rel=tolerance)


@pytest.mark.parametrize(("n", "p", "varying"), [(2, 3, "ACWV"), (3, 2, ""), (1, 7, "")])
def test_each_form_conditions_the_joint_gaussian(n, p, varying, form):
    y, model = ordinary(n, p, 3, varying)
    y[1, p - 2] = NAN
    assert_ordinary(y, model)


@pytest.mark.parametrize("length", [3, 10**6])
def test_each_form_reuses_a_settled_covariance_until_a_gap(length, form, passes, monkeypatch):
    monkeypatch.setattr(both_forms, "SLICE_WORK", 6**3 * length)
    monkeypatch.setattr(both_forms, "FIRST_WAIT", 100)
    y, model = ordinary(1, 1, 50)
    y[24] = NAN
    assert_ordinary(y, model | {"A": 0.02})
    for each in passes:
        assert np.diff(each.run.reused[14:24]).tolist() == [1] * 9
        assert each.run.reused[-1] and not each.run.reused[24:31].any()


def test_a_covariance_that_keeps_moving_is_never_reused(form):
    y, model = ordinary(1, 1, 14)
    assert_ordinary(y, model | {"A": 1, "W": 0})


def test_a_settled_filter_does_not_make_the_smoother_settled(form):
    y, model = ordinary(1, 1, 22)
    assert_ordinary(y, model | {"A": 1, "C": 1, "W": 0.5, "V": 1, "cov": 1})


def test_reuse_begins_after_five_steps_without_a_change(form, passes):
    lq.kalman_filter(np.zeros(7), **UNIT | {"A": 0})
    assert passes[0].run.reused.tolist() == [0] * 6 + [1]


@pytest.mark.parametrize("name", "ACWV")
def test_a_late_change_in_any_matrix_is_noticed(name):
    model = UNIT | {"A": 0, name: np.reshape([float(name != "A")] * 8 + [2, 2], (10, 1, 1))}
    assert_ordinary(np.ones((10, 1)), model)


def test_roots_that_have_settled_keep_the_steps_that_reuse_them():
    assert_ordinary(np.ones((12, 1)), UNIT | {"A": 0, "cov": 0})


@pytest.mark.parametrize(("work", "slices"), [(3 * 7**3, [3, 3, 1]), (0, [1] * 7)])
def test_progress_is_reported_between_slices(work, slices, monkeypatch):
    monkeypatch.setattr(both_forms, "SLICE_WORK", work)
    y, model = ordinary(2, 1, 7)
    for method, title, amounts in [
        (lq.kalman_filter, "Filtering", slices),
        (lq.kalman_smoother, "Smoothing", slices + [2 * each for each in slices]),
    ]:
        monkeypatch.setattr(both_forms, "Progress", progress := MagicMock())
        method(y, **model)
        progress.assert_called_once_with(title, sum(amounts))
        assert [call.args[0] for call in progress().advance.call_args_list] == amounts


@pytest.mark.parametrize("cov", [1, 1e40])
def test_the_unused_last_matrix_may_be_anything(cov, form):
    result = lq.kalman_smoother([NAN, NAN], A=[[[1]], [[1e300]]], C=1, W=0, V=1, mean=2, cov=cov)
    assert_allclose([result.means[:, 0], result.covariances[:, 0, 0]], [[2, 2], [cov, cov]])


TWINS, SPREAD, GAPS = np.array([[3, -2], [3, -2]]), np.diag([4, 9]), [[NAN, NAN]] * 2


def tied(gap):
    """Unit variances, and the eigenvalue `gap`."""
    return np.array([[1, 1 - gap], [1 - gap, 1]])


def fanned(gap):
    """Two unit rows whose Gram matrix is tied(gap)."""
    return np.array([[1, 1, 1], [1, 1, 1]]) / 3**0.5 * [[1], [1 - gap]] + np.outer(
        [0, (gap - gap**2 / 2) ** 0.5], [1, -1, 0]
    )


LIMITS = {
    "the prior": (1e-4, lambda x: {"cov": 9 * tied(x), "y": GAPS[:1]}),
    "underflow": (1e-294, lambda x: {"cov": x * I2, "y": GAPS[:1]}),
    "V": (72e-5, lambda x: {"C": TWINS, "V": x * I2}),
    "V, correlated": (81e-5, lambda x: {"C": TWINS, "V": 9 * tied(x / 9)}),
    "V, varying": (72e-5, lambda x: {"C": TWINS, "V": [I2, x * I2], "y": [[NAN] * 2, [0, 0]]}),
    "V, underflow": (1e-295, lambda x: {"C": 0 * I2, "V": x * I2}),
    "C P C' + V": (1e-2, lambda x: {"C": fanned(x), "V": 0 * I2, "cov": 4 * np.eye(3)}),
    "F": (8e-5, lambda x: {"C": [[1, 0], [1, 0]], "V": x * I2}),
    "F, exact sensor": (1e-3, lambda x: {"C": [1, x**0.5], "V": 0, "cov": 4 * I2, "y": [0]}),
    "W": (144e-5 / 0.9, lambda x: {"A": TWINS, "W": x * I2, "y": GAPS}),
    "W, correlated": (144e-5 / 0.1, lambda x: {"A": TWINS, "W": x * tied(0.2), "y": GAPS}),
    "W, after a reading": (
        0.08e-5 / 0.9,
        lambda x: {"A": [[1, 0], [1, 0]], "W": x * I2, "V": I2 / 24.75, "y": [[0, NAN], [NAN] * 2]},
    ),
    "W, after an exact reading": (
        402e-5 / 0.9,
        lambda x: {"C": [1, 1], "V": [[[0]], [[1]]], "cov": 4 * I2, "W": x * I2, "y": [0, NAN]},
    ),
    "P, singular W": (144e-4, lambda x: {"A": TWINS, "W": np.diag([2 * x, 0]), "y": GAPS}),
    "P, varying W": (144e-4, lambda x: {"A": TWINS, "W": [x * I2, I2], "y": GAPS}),
}
SMOOTHER_LIMITS = {
    "what is left": (4e-4, lambda x: {"V": np.diag([x, 1]), "y": [[NAN] * 2, [0, NAN]]}),
    "what is left, beside a large N": (
        4 * 0.025 / 0.975,
        lambda x: {
            "cov": 4 * np.block([[tied(1e-3), np.zeros((2, 1))], [np.zeros((1, 2)), 1]]),
            "C": [[[1, -1, 0], [0, 0, 1]]] * 2,
            "V": np.diag([8e-3, x]),
            "y": [[NAN] * 2, [0, 0]],
        },
    ),
    "what is left, beside a large N of the next step": (
        4 * 0.025 / 0.975,
        lambda x: {
            "cov": 4 * np.eye(3),
            "A": np.diag([0, 0, 1]),
            "W": 4 * np.pad(tied(1e-3), (0, 1)),
            "C": [[1, -1, 0], [0, 0, 1]],
            "V": np.diag([8e-3, x]),
            "y": [[NAN] * 2, [0, 0]],
        },
    ),
    "what is left, after an exact reading": (
        4e-3,
        lambda x: {
            "cov": 4 * np.eye(3),
            "C": [[[1, 1, 0]], [[0, 0, 1]]],
            "V": [[[0]], [[x]]],
            "W": np.diag([1, 1, 0]) * 9,
            "A": np.diag([0, 0, 1]),
            "y": [0, 0],
        },
    ),
}


@pytest.mark.parametrize("name", LIMITS | SMOOTHER_LIMITS)
def test_covariances_take_a_step_only_above_each_limit(name, passes):
    limit, change = (LIMITS | SMOOTHER_LIMITS)[name]
    for factor in (1.04, 0.96):
        model = {"y": [[0, 0]], "C": I2, "V": I2, "cov": SPREAD} | change(limit * factor)
        y, I = model.pop("y"), np.eye(len(model["cov"]))
        method = lq.kalman_filter if name in LIMITS else lq.kalman_smoother
        method(y, **{"A": I, "W": 0 * I, "mean": 0 * I[0]} | model)
        assert bool(passes[-1].by_roots) == (factor < 1)


@pytest.mark.parametrize(
    ("precise", "filtered", "smoothed"),
    [
        ([0], [0], [0]),
        ([2], [2], [0, 1, 2]),
        ([0, 1], [0, 1, 2, 3, 4], [0, 1, 2, 3, 4]),
        ([6], [6], [0, 1, 2, 3, 4, 5, 6]),
    ],
)
def test_the_forms_hand_over_to_each_other(precise, filtered, smoothed, passes, monkeypatch):
    monkeypatch.setattr(both_forms, "FIRST_WAIT", 1)
    monkeypatch.setattr(covariance_form, "backward", backward := MagicMock(wraps=covariance_form.backward))
    y, model = ordinary(2, 1, 7, "V")
    model["C"], model["V"][precise] = np.array([[1.0, 0]]), 1e-6
    assert_ordinary(y, model)
    assert [each.by_roots for each in passes] == [filtered, smoothed]
    assert backward.call_count == (6 not in smoothed)


@pytest.mark.parametrize(("second", "wait"), [(18, 8), (19, 2)])
def test_a_long_stretch_of_covariances_shortens_the_next_wait(second, wait, passes, monkeypatch):
    monkeypatch.setattr(both_forms, "FIRST_WAIT", 2)
    V = np.ones((27, 1, 1))
    V[[0, second]] = 1e-9
    lq.kalman_filter(np.zeros(27), **UNIT | {"V": V})
    assert passes[0].by_roots == [0, 1, *range(second, second + wait)]


def test_the_smoother_starts_again_by_roots_after_a_reuse(passes):
    y, model = ordinary(2, 2, 14)
    y[:12, 1] = NAN
    assert_ordinary(y, model | {"A": I2 / 1000, "C": I2, "V": np.diag([1, 1e-7])})
    assert [each.by_roots[0] for each in passes] == [12, 0] and all(each.run.reused[11] for each in passes)


def test_a_join_that_would_be_inaccurate_is_left_to_the_roots(passes, monkeypatch):
    """The last reading all but fixes x[0] + x[1], though neither state alone."""
    monkeypatch.setattr(both_forms, "FIRST_WAIT", 1)
    C, V = [[[1, 0]], [[1, 1]]], [[[1]], [[1e-4]]]
    model = {"A": I2, "C": C, "W": 0 * I2, "V": V, "mean": [0, 0], "cov": np.diag([1e9, 1])}
    assert_exact(np.array([[1.0], [2.0]]), model, 1e-11)
    assert [each.by_roots for each in passes] == [[0], [0, 1]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_reading_too_far_out_for_the_adjoint_is_smoothed_by_roots():
    tiny = 2.0**-900
    result = lq.kalman_smoother([0, 5e40], A=1, C=1, W=tiny, V=tiny, mean=0, cov=tiny)
    assert_allclose(result.means[:, 0], [1e40, 3e40])


HARD = {
    "C P C' overflows": {"C": [[7.5e153] * 2], "V": 1e307, "cov": tied(0.1), "mean": [0, 0]},
    "a huge prior": {"A": [[1, 0.1], [0, 1]], "C": [[1, 0.3]], "V": 1, "cov": 1e40 * I2},
    "one huge direction": {"A": [[0.3, 0.1], [0.9, 0.7]], "C": [[1, 0.3]], "V": 1, "cov": np.diag([1e40, 1])},
    "a singular W": {"W": np.diag([0, 1]), "C": [[1, 1]], "V": 1, "cov": 0 * I2, "A": [[0, 1], [0, 0]]},
    "an exact sensor": {"W": np.ones((2, 2)), "C": [[1, 0]], "V": 0, "cov": I2},
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", HARD)
def test_roots_take_the_hard_cases(name, monkeypatch):
    monkeypatch.setattr(both_forms, "FIRST_WAIT", 1)
    model = {"A": I2, "W": 0 * I2, "mean": [1, 2]} | HARD[name]
    for y in ([[1.0]], [[1.0], [NAN], [2.0]]):
        assert_exact(np.array(y), model, 1e-13)
