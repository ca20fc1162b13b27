"""Random streams, and the distributions drawn from them."""

import numba
import numpy as np
import pytest
from scipy import stats

from bellproof.solvers.common import streams, variates
from bellproof.solvers.common.streams import new_stream


def test_bits_follow_the_xoshiro_recurrence_in_whole_numbers():
    def rotate(x, k):
        return (x << k | x >> 64 - k) % 2**64

    stream, s = np.array([1, 2, 3, 4], np.uint64), [1, 2, 3, 4]
    for _ in range(200):
        assert streams.bits(stream) == (rotate((s[0] + s[3]) % 2**64, 23) + s[0]) % 2**64
        shifted = (s[1] << 17) % 2**64
        for target, source in ((2, 0), (3, 1), (1, 2), (0, 3)):
            s[target] ^= s[source]
        s[2], s[3] = s[2] ^ shifted, rotate(s[3], 45)


def test_neighbouring_keys_and_runs_give_unrelated_streams():
    first = np.array([[streams.uniform(new_stream(key, run)) for run in range(100)] for key in range(100)])
    assert len(np.unique(first)) == first.size
    assert stats.kstest(first.ravel(), "uniform").pvalue > 1e-3
    for one, other in ((first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.04


def test_restart_goes_back_to_the_beginning():
    stream = new_stream(2**63 - 1, 7)
    streams.bits(stream)
    streams.restart(stream, 2**63 - 1, 7)
    assert stream.tolist() == new_stream(2**63 - 1, 7).tolist()


@pytest.mark.parametrize("n", [1, 3, 10, 2**31 + 1])
def test_the_largest_word_stays_below_the_limit(n):
    def largest():
        return np.array([0, 0, 0, 2**64 - 1], np.uint64)

    assert streams.uniform(largest()) == 1 - 2.0**-53
    assert streams.below(largest(), n) == n - 1


def test_a_seed_repeats_and_a_generator_moves_on():
    shared = np.random.default_rng(5)
    assert streams.draw_key(5) == streams.draw_key(np.random.SeedSequence(5)) == streams.draw_key(shared)
    assert streams.draw_key(shared) != streams.draw_key(5)


@pytest.mark.parametrize("rng", [-1, 0.5, "seed"])
def test_a_bad_seed_is_refused(rng):
    with pytest.raises(ValueError, match="rng is"):
        streams.draw_key(rng)


@numba.njit
def sample(draw, size, *parameters):
    stream, values = new_stream(0, 0), np.empty(size)
    for i in range(size):
        values[i] = draw(stream, *parameters)
    return values


@pytest.mark.parametrize(
    ("draw", "parameters", "law"),
    [
        (streams.uniform, (), stats.uniform()),
        (variates.normal, (), stats.norm()),
        (variates.exponential, (), stats.expon()),
        (variates.gamma, (1.0,), stats.gamma(1)),
        (variates.gamma, (2.5,), stats.gamma(2.5)),
        (variates.gamma, (1e8,), stats.gamma(1e8)),
        (variates.beta, (1.0, 1.0), stats.beta(1, 1)),
        (variates.beta, (300.0, 2.0), stats.beta(300, 2)),
    ],
)
def test_draws_fit_their_distribution_far_into_the_tails(draw, parameters, law):
    tail = np.geomspace(1e-5, 5e-3, 8)
    levels = np.concatenate([[0], tail, np.linspace(0.01, 0.99, 99), 1 - tail[::-1], [1]])
    counts, _ = np.histogram(sample(draw, 4_000_000, *parameters), law.ppf(levels))
    assert stats.chisquare(counts, 4_000_000 * np.diff(levels)).pvalue > 1e-4
