"""The oracle for the Kalman filter: the joint Gaussian of all states and readings, in exact arithmetic.

It has no recursion in time to share a mistake with the filter. Every variable is written as a linear
function of the independent noises, and the readings are conditioned on one at a time.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bellproof.solvers import lq

exact = np.vectorize(Fraction, otypes=[object])


def _joint(T, n, p, A, C, W, V, mean, cov, B, inputs, exact):
    def at(matrix, t):
        matrix = np.asarray(matrix, float)
        return exact(matrix[t] if matrix.ndim == 3 else np.atleast_2d(matrix))

    size = T * (n + p)
    sources, maps, centre = exact(np.zeros((size, size))), exact(np.eye(size)), exact(np.zeros(size))
    for t in range(T):
        x, y = slice(t * n, (t + 1) * n), slice(T * n + t * p, T * n + (t + 1) * p)
        if t == 0:
            sources[x, x], centre[x] = at(cov, 0), exact(np.asarray(mean, float))
        else:
            before = slice((t - 1) * n, t * n)
            sources[x, x] = at(W, t - 1)
            maps[x] += at(A, t - 1) @ maps[before]
            centre[x] = at(A, t - 1) @ centre[before]
            if B is not None:
                centre[x] += at(B, t - 1) @ exact(np.asarray(inputs[t - 1], float))
        sources[y, y] = at(V, t)
        maps[y] += at(C, t) @ maps[x]
        centre[y] = at(C, t) @ centre[x]
    return centre, _product(_product(maps, sources), maps.T)


def _product(X, Y):
    return np.array([row[row != 0] @ Y[row != 0] if row.any() else Y[0] * 0 for row in X])


def posterior(observations, *, A, C, W, V, mean, cov, B=None, inputs=None, number=Fraction):
    """(filtered means, covariances), (smoothed means, covariances), and the log-likelihood.

    `number=float` is quicker, and serves for a well-conditioned model.
    """
    (T, p), n = np.shape(observations), len(mean)
    centre, joint = _joint(
        T, n, p, A, C, W, V, mean, cov, B, inputs, np.asarray if number is float else exact
    )

    def marginal(t):
        x = slice(t * n, (t + 1) * n)
        return centre[x].astype(float), joint[x, x].astype(float)

    filtered, log_likelihood = [], 0.0
    for t in range(T):
        for i, reading in enumerate(observations[t]):
            k = T * n + t * p + i
            if math.isnan(reading) or (variance := joint[k, k]) == 0:
                continue
            innovation, column = number(float(reading)) - centre[k], joint[:, k].copy()
            log_variance = np.subtract(*map(math.log, variance.as_integer_ratio()))
            log_likelihood -= (math.log(2 * math.pi) + log_variance + float(innovation**2 / variance)) / 2
            centre += column * (innovation / variance)
            rows = np.flatnonzero(column)
            joint[np.ix_(rows, rows)] -= np.outer(column[rows], column[rows] / variance)
        filtered.append(marginal(t))
    smoothed = [marginal(t) for t in range(T)]
    return *(tuple(map(np.array, zip(*each, strict=True))) for each in (filtered, smoothed)), log_likelihood


def assert_matches(result, means, covariances, tolerance):
    """Each entry is judged against its own standard deviations, however small."""
    sd = np.sqrt(np.einsum("tii->ti", covariances))
    sd[sd == 0] = 1e-3
    assert (abs(result.means - means) <= tolerance * (sd + abs(means) + 1e-3)).all()
    assert (abs(result.covariances - covariances) <= tolerance * sd[:, :, None] * sd[:, None]).all()
    assert_array_equal(result.covariances, result.covariances.mT)


def assert_exact(y, model, tolerance=1e-9):
    filtered, smoothed, log_likelihood = posterior(y, **model)
    for method, expected in ((lq.kalman_filter, filtered), (lq.kalman_smoother, smoothed)):
        result = method(y, **model)
        assert_matches(result, *expected, tolerance)
        assert result.log_likelihood == pytest.approx(log_likelihood, rel=tolerance, abs=tolerance)
