"""Exact sensors and overflow, in the filter, the smoother and single steps."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers import lq
from tests.lq.test_kalman_forms import I2, NAN, UNIT


def stepwise(y, **model):
    belief, means, covariances = lq.KalmanFilter(**model), [], []
    for t, reading in enumerate(y):
        if t:
            belief.predict()
        belief.update(reading)
        means.append(belief.mean)
        covariances.append(belief.cov)
    return lq.Estimates(np.array(means), np.array(covariances), belief.log_likelihood)


METHODS = [lq.kalman_filter, lq.kalman_smoother, stepwise]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("first", [0, 1])
def test_a_redundant_reading_corrects_a_small_error_and_refuses_a_large_one(first, method):
    """A constant is read exactly. It adds to the likelihood once, and only if it wasn't known."""
    model = {"A": I2, "C": I2, "W": 0 * I2, "V": 0 * I2, "mean": [2, 0], "cov": np.diag([first, 0])}
    y = [[2, NAN]] * (1 + first) + [[2 + 1e-9, NAN]]
    result = method(y, **model)
    assert result.means[-1, 0] == pytest.approx(2 + 1e-9, rel=1e-15)
    assert result.log_likelihood == pytest.approx(-first * math.log(2 * math.pi) / 2)
    assert not result.covariances.any()
    assert not method([*y, [NAN, NAN]], **model).covariances.any()
    with pytest.raises(ValueError, match="is impossible"):
        method([*y, [2.1, NAN]], **model)


@pytest.mark.parametrize("method", METHODS)
def test_no_doubt_is_added_without_a_redundant_reading(method):
    """The doubt would grow with the unstable second state, which is known to be zero."""
    model = {"A": np.diag([1, 1e40]), "C": I2, "W": np.diag([1, 0]), "V": 0 * I2, "mean": [0, 0]}
    assert not method([[1, NAN], [2, NAN], [3, NAN]], cov=np.diag([1, 0]), **model).covariances.any()


@pytest.mark.parametrize("method", METHODS)
def test_an_exact_reading_of_a_tiny_variance_counts(method):
    result = method([NAN, 1e-50], **UNIT | {"A": 1e-50, "W": 0, "V": 0})
    assert result.log_likelihood == pytest.approx(-(math.log(2 * math.pi * 1e-100) + 1) / 2)


@pytest.mark.parametrize("method", METHODS)
def test_exact_sensors_that_differ_by_less_than_the_stated_limit_are_one(method):
    C = [[1, 1], [1, 1 + 2.0**-40]]
    result = method([[0, 0]], A=I2, C=C, W=I2, V=0 * I2, mean=[0, 0], cov=I2)
    assert_allclose(result.covariances[0], [[0.5, -0.5], [-0.5, 0.5]])


def test_the_doubt_stays_below_a_later_small_noise():
    belief = lq.KalmanFilter(mean=0, cov=0, A=1, C=1, V=0)
    belief.update(0)
    belief.predict(W=1e-200)
    belief.update(0, V=1e-200)
    belief.predict(W=0)
    assert_allclose(belief.cov, 0.5e-200)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("y", "change"),
    [
        ([NAN, NAN], {"A": 1e200, "mean": 0}),
        ([NAN, NAN], {"A": -1e100, "mean": 1e300}),
        ([NAN, NAN], {"A": 1e100, "mean": 1e300}),
        ([NAN, NAN], {"A": 1e100 * I2, "C": [1, 0], "W": I2, "mean": [0, 1e300], "cov": I2}),
        ([NAN, 1], {"A": I2, "C": [1.5e308] * 2, "W": 0 * I2, "mean": [0, 0], "cov": I2}),
        ([NAN, 1], {"C": 1e300, "cov": 1e300}),
        ([NAN, 1e300], {"C": 1e-100, "V": 1e-250}),
    ],
)
def test_an_overflow_is_refused(y, change, method):
    with pytest.raises(ValueError, match=r"overflows floating point( at step 1)?\."):
        method(y, **UNIT | change)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_smoothed_mean_that_overflows_is_refused():
    with pytest.raises(ValueError, match="overflows floating point in smoothing"):
        lq.kalman_smoother([NAN, 1e300], A=1e-100, C=1, W=0, V=1e100, mean=0, cov=1e300)


def test_a_step_takes_the_default_matrices_or_its_own():
    belief = lq.KalmanFilter(mean=1, cov=1, A=2, B=3, C=1, W=4, V=8)
    assert_array_equal(belief.gain, [[0]])
    for step, expected in [
        (lambda: belief.predict(1), (5, 8)),
        (lambda: belief.update(7), (6, 4)),
        (lambda: belief.predict([1, 1], A=1, B=[1, 2], W=5), (9, 9)),
        (lambda: belief.update([[NAN], [24]], C=[1, 2], V=36 * I2), (10.5, 4.5)),
        (belief.predict, (21, 22)),
    ]:
        step()
        assert_allclose([belief.mean.item(), belief.cov.item()], expected)
    assert_allclose(belief.gain, [[0, 0.25]])
    assert belief.log_likelihood == pytest.approx(
        -(math.log(16 * 72 * 4 * math.pi**2) + 4 / 16 + 36 / 72) / 2
    )
    with pytest.raises(ValueError, match="V has shape"):
        belief.update([1, 2], C=[1, 2])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_filter_needs_no_defaults_but_checks_those_it_gets():
    assert_allclose(np.ravel(lq.kalman_predict(1, 1, 2, 4)[1]), 8)
    assert_allclose(lq.kalman_update(5, 8, 7, 1, 8)[0], 6)
    assert lq.KalmanFilter(mean=0, cov=1, V=I2).gain.shape == (1, 1)
    assert lq.KalmanFilter(mean=0, cov=1, C=[1, 1]).gain.shape == (1, 2)
    with pytest.raises(ValueError, match="V has shape"):
        lq.KalmanFilter(mean=0, cov=1, C=1, V=I2)
    with pytest.raises(ValueError, match="A is missing"):
        lq.KalmanFilter(mean=0, cov=1).predict()
    with pytest.raises(ValueError, match="overflows"):
        lq.kalman_predict(0, 1, 1e200, 0)
