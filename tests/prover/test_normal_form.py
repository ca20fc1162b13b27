"""Random expressions keep their values and their signs in normal form, in whichever case a point lies."""

import contextlib
import math
import random

import pytest

from bellproof.derivations.prover.algebra.facts import Fact, Split
from bellproof.derivations.prover.tactics.situation import Situation
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance
from tests.prover.polys import poly, value

FORMS = [
    "({r} + {r})",
    "({r} - {r})",
    "({r} * {r})",
    "({r} * {r})",
    "abs({r})",
    "log({r})",
    "exp({r})",
    "pow({r}, {q})",
    "pow({r}, {q})",
    "pow({r}, {z})",
    "pow({r}, {z})",
    "pow({r}, {r})",
    "delta({r})",
    "step({r})",
    "when(step({r}), {r}, {r})",
    "when(delta({z}), {r}, {r})",
    "sum({s}, {i}, {z}, {z})",
    "product({s}, {i}, {z}, {z})",
    "max({s}, {i}, {z}, {z})",
]


def expression(draw, depth, bound=""):
    def whole():
        i, j = (draw(["k", "n", *bound, *bound]) for _ in range(2))
        return draw(
            ["0", "1", "2", i, i, i, f"({i} - 1)", f"({i} + {j})", f"({j} - {i})", f"2*{i}", f"w[{i}]"]
        )

    if not depth:
        return draw(["a", "a", "b", "(a - 1)", "(-1)", "2", "(1/2)", whole(), whole(), f"x[{whole()}]"])
    index = "ijlm"[len(bound)]
    parts = {
        "r": lambda: expression(draw, draw(range(depth)), bound),
        "s": lambda: expression(draw, depth - 1, bound + index),
        "q": lambda: draw(["2", "3", "-1", "-2", "1/2", "-1/2", "3/2", "1/3"]),
        "z": whole,
        "i": lambda: index,
    }
    first, *rest = draw(FORMS).split("{")
    return first + "".join(parts[piece[0]]() + piece[2:] for piece in rest)


def true_facts(draw, point):
    """Up to three statements that hold at the point."""
    for _ in range(draw(range(4))):
        with contextlib.suppress(ArithmeticError, ValueError):
            p = poly(expression(draw, draw([0, 0, 1, 1, 2]))) - draw([0, 0, 1])
            if at := value(p, point):
                yield Fact(p if at > 0 else -p, draw([">", ">=", "!="]))
            else:
                yield Fact(p * draw([1, -1]), draw(["=", "=", ">="]))


def normal_at(raw, point, facts):
    """The context of the case that the point lies in, and the normal form there."""
    case = Situation(facts=tuple(facts))
    for _ in range(12):
        try:
            return case.context(), case.context().normal(raw)
        except Split as split:
            p, at = split.poly, value(split.poly, point)
            if split.kind == "integer":
                case = case.assuming(constraints=[p if at >= 0 else -p - 1])
            else:
                side = (
                    Fact(p, "!=" if at else "=")
                    if split.kind == "zero"
                    else Fact(p, ">")
                    if at > 0
                    else Fact(-p, ">=")
                )
                case = Situation(case.constraints, (*case.facts, side), (*case.cases, side))
    raise Stuck


def checked(seed):
    """How many points the seed's expression was checked at."""
    draw, count = random.Random(seed).choice, 0
    raw = poly(text := expression(draw, draw([2, 3, 3, 4])))
    for _ in range(5):
        point = {"draw": draw}
        try:
            expected = value(raw, point)
        except (ArithmeticError, ValueError):
            continue
        try:
            with allowance(10_000):
                context, normal = normal_at(raw, point, true_facts(draw, point))
                signs = context.sign(raw) & context.sign(normal)
            found = value(normal, point)
        except (Stuck, OutOfWork, Split, OverflowError, RecursionError):
            continue
        assert math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-6), (text, point)
        assert abs(expected) < 1e-9 or math.copysign(1, expected) in signs, (text, point)
        assert expected or 0 in signs, (text, point)
        count += 1
    return count


@pytest.mark.parametrize("count", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_the_normal_form_has_the_same_value_and_a_possible_sign(count):
    assert sum(map(checked, range(count, 2 * count))) > 2 * count
