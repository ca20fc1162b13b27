"""Matrices of fractions: oracles that round nothing."""

from fractions import Fraction

import numpy as np

exact = np.vectorize(Fraction, otypes=[object])


def is_definite(M):
    """By Gaussian elimination."""
    while len(M):
        if M[0, 0] <= 0:
            return False
        M = M[1:, 1:] - np.outer(M[1:, 0], M[0, 1:]) / M[0, 0]
    return True


def minimised(M, kept):
    """The semidefinite quadratic form M, minimised over all but its first `kept` variables."""
    while len(M) > kept:
        M = M[:-1, :-1] - (np.outer(M[:-1, -1], M[-1, :-1]) / M[-1, -1] if M[-1, -1] else 0)
    return M
