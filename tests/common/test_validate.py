"""The checks on arguments, and schedules."""

import math
from fractions import Fraction

import numpy as np
import pytest

from bellproof.solvers.common import validate
from bellproof.solvers.common.schedules import Schedule, as_schedule


@pytest.mark.parametrize(
    "value",
    [
        [[1, 0], [0, 1]],
        [[Fraction(1), 0], [0, 1]],
        np.eye(2, dtype=np.float32),
        np.eye(2, dtype=bool),
        np.eye(2, dtype=">f8"),
        np.eye(2, order="F"),
        np.eye(4)[::2, ::2],
        np.broadcast_to(np.eye(2), (2, 2)),
        np.ma.array(np.eye(2)),
    ],
)
def test_any_real_array_becomes_one_kind(value):
    array = validate.floats("A", value, ("n", "n"))
    assert (type(array), array.dtype, array.flags.carray) == (np.ndarray, np.float64, True)
    assert array.tolist() == [[1, 0], [0, 1]]


def test_a_copy_is_made_on_request():
    given = np.zeros(2)
    assert not np.shares_memory(given, validate.floats("x", given, copy=True))


def test_whole_numbers_and_flags_in_any_form():
    assert validate.count("n", 1e6) == validate.count("n", np.int32(10**6)) == 10**6
    assert validate.indices("i", [2.0, 0], 3).tolist() == [2, 0]
    assert validate.flags("f", [1, 0.0]).tolist() == [True, False]
    assert validate.number("x", np.float32(0.5), 0, 1) == 0.5


def test_sense_comes_from_the_keyword():
    assert validate.payoffs_and_sense([1], None) == ("costs", [1], "min")
    assert validate.payoffs_and_sense(None, [1]) == ("rewards", [1], "max")
    assert (validate.sign_of("min"), validate.sign_of("max")) == (-1, 1)


def test_rows_near_one_are_rescaled_with_a_warning_only_if_it_matters(recwarn):
    assert validate.distributions("p", [[0.333333] * 3], ("S", 3)).sum() == pytest.approx(1, abs=1e-15)
    assert not recwarn
    with pytest.warns(UserWarning, match=r"p\[1\] sums to 0.998"):
        assert validate.distributions("p", [[1, 0], [0.499, 0.499]], (2, 2))[1].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: validate.floats("A", [[1, 2], [3]]), "A must be a rectangular array"),
        (lambda: validate.floats("A", [1j]), "real numbers"),
        (lambda: validate.floats("A", ["1"]), "real numbers"),
        (lambda: validate.floats("A", [10**400]), "real numbers"),
        (lambda: validate.floats("A", [[0, math.inf]]), r"A\[0, 1\] is inf"),
        (lambda: validate.floats("A", np.ma.array([1], mask=True)), "masked"),
        (lambda: validate.floats("A", np.zeros((2, 3)), ("n", "n")), r"\(2, 3\); expected \(n, n\)"),
        (lambda: validate.floats("x", [], ("n",)), "not empty"),
        (lambda: validate.indices("i", [0, 3], 3), r"i\[1\] is 3"),
        (lambda: validate.indices("i", [0.5], 3), r"i\[0\] is 0.5"),
        (lambda: validate.indices("i", [math.nan], 3), r"i\[0\] is nan"),
        (lambda: validate.flags("f", [2]), "True or False"),
        (lambda: validate.number("x", math.nan), "x is nan"),
        (lambda: validate.number("x", None), "x is None"),
        (lambda: validate.number("x", [1]), "x has shape"),
        (lambda: validate.number("x", 1, 0, 1, strict=True), r"in \(0, 1\)"),
        (lambda: validate.count("n", 0), "at least 1"),
        (lambda: validate.count("n", 2.5), "whole number"),
        (lambda: validate.count("n", math.inf), "whole number"),
        (lambda: validate.count("n", 10**30), "whole number from 1"),
        (lambda: validate.sign_of(None), "one of 'min', 'max'"),
        (lambda: validate.payoffs_and_sense(1, 1), "exactly one"),
        (lambda: validate.payoffs_and_sense(None, None), "exactly one"),
        (lambda: validate.distributions("p", [[1, 0], [0.5, 0.4]], (2, 2)), r"p\[1\] sums to 0.9"),
        (lambda: validate.distributions("p", [1.5, -0.5], (2,)), r"p\[1\] is -0.5"),
        (lambda: as_schedule("eps", 2, high=1), "eps is 2"),
        (lambda: as_schedule("step", Schedule(power=-1)), r"step\.power is -1"),
        (lambda: as_schedule("step", Schedule(delay=0)), r"step\.delay is 0"),
        (lambda: Schedule()(0), "n is 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("schedule", "terms"),
    [
        (Schedule(), [1, 1 / 4, 1 / 100]),
        (Schedule(2, 0.5), [2, 1, 0.2]),
        (Schedule(delay=3, floor=0.1), [1, 0.5, 0.1]),
        (as_schedule("step", 0.3), [0.3, 0.3, 0.3]),
    ],
)
def test_schedule_terms(schedule, terms):
    assert [schedule(n) for n in (1, 4, 100)] == pytest.approx(terms)


def test_an_absurd_array_is_refused_before_it_is_copied():
    with pytest.raises(ValueError, match="x has 100,000,000,000 entries; the limit"):
        validate.floats("x", np.broadcast_to(0.0, 10**11))


def test_none_is_named_and_not_taken_for_nan():
    with pytest.raises(ValueError, match="x is None; expected an array"):
        validate.floats("x", None, finite=False)
