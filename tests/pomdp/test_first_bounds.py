"""The bounds that the search starts from, against their dense formulas."""

import numpy as np
import pytest

from bellproof.solvers.pomdp import first_bounds
from tests.pomdp.oracles import random_model, staying

pytestmark = pytest.mark.usefixtures("interpreted")
GO, STOP = np.zeros(1, np.int64), np.ones(1, np.int64)


def swept(model, q, blind, seen):
    if seen and not blind:
        return model.payoffs + model.discount * model.transitions @ q.max(axis=1)
    joint = np.einsum("sat,atz,tb->sazb", model.transitions, model.emissions, q)
    return model.payoffs + model.discount * (np.einsum("saza->sa", joint) if blind else joint.max(3).sum(2))


@pytest.mark.parametrize("blind", [True, False])
@pytest.mark.parametrize(("seed", "seen"), [(2, False), (6, False), (2, True), (4, True)])
def test_first_bounds_approach_their_fixed_points_from_the_safe_side(monkeypatch, seed, seen, blind):
    model, q = random_model(seed, shape=(3, 2, 2), discount=0.6), np.zeros((3, 2))
    terms = np.count_nonzero(model.transitions) * np.count_nonzero(model.emissions, axis=2).max() * 2
    monkeypatch.setattr(first_bounds, "MOST_TERMS", terms - seen)
    for _ in range(70):
        q = swept(model, q, blind, seen)
    margin = (first_bounds.first_bound(model.tables, blind, 1e-4, 60, GO).T - q) * (-1 if blind else 1)
    assert margin.min() >= -1e-14 and margin.max() <= 1e-4


@pytest.mark.parametrize(("accuracy", "seconds", "stop"), [(0, 0, GO), (0, 60, STOP), (3 * 8, 60, GO)])
def test_first_bounds_after_one_sweep_add_the_extreme_change_for_ever(accuracy, seconds, stop):
    tables = staying([[1, -4], [4, 2]], 0.75).tables
    below, above = (
        first_bounds.first_bound(tables, blind, accuracy, seconds, stop) for blind in (True, False)
    )
    assert (below.tolist(), above.tolist()) == ([[4, 7], [-16, -10]], [[13, 16], [8, 14]])


def test_a_first_bound_is_never_above_the_largest_reward_for_ever(monkeypatch):
    def sweep(tables, blind, sweeps, q, previous):
        q[:], previous[:] = [[1], [-1e30]], [[1], [np.nextafter(-1e30, -np.inf)]]

    monkeypatch.setattr(first_bounds, "_sweep", sweep)
    assert first_bounds.first_bound(staying([[1], [-1e30]], 0.75).tables, False, 0, 0, GO)[0, 0] == 4


def test_sweeps_double_until_they_fill_a_slice_of_time(monkeypatch):
    counts = []

    def sweep(tables, blind, sweeps, q, previous):
        counts.append(sweeps)
        q[:] = [[0, 0], [0, 0]] if len(counts) == 20 else [[-9, 0], [0, 0]]

    monkeypatch.setattr(first_bounds, "_sweep", sweep)
    first_bounds.first_bound(staying(np.zeros((2, 2)), 0.5).tables, True, 1, 60, GO)
    assert counts == [2**k for k in range(17)] + [2**16] * 3  # four moves, so 2^18 in a slice
