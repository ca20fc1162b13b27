"""Trying a claim at point after point, from small sizes up."""

import contextlib
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp

from bellproof.derivations.prover import constants
from bellproof.derivations.prover.arithmetic import (
    HOLDING_SIGNS,
    Undefined,
    is_matrix,
    is_semidefinite,
    subtract,
)
from bellproof.derivations.prover.exact import Values
from bellproof.derivations.prover.notation import BINDERS, free, nodes, shape_of
from bellproof.derivations.prover.result import Counterexample
from bellproof.derivations.prover.search import models
from bellproof.derivations.prover.search.points import Point, Unknowns, declared
from bellproof.derivations.prover.search.solving import STYLES, Draw, Unsolved
from bellproof.derivations.prover.statement import Statement
from bellproof.derivations.prover.work import OutOfWork, allowance, tick

Sizes = dict[sp.Symbol, sp.Integer]
SECONDS = 3
MOST_INDEX_CHOICES = 12
INDEX_CHOICES_IN_AUDIT = 3
DENIALS = {"=": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
FAILED = (Undefined, Unsolved, ZeroDivisionError)


class Trials:
    """`hints` are conditions worth steering by; every condition is checked in any case."""

    def __init__(self, statement: Statement, conditions: list[sp.Basic], hints: list[sp.Basic]) -> None:
        self.statement, self.conditions = statement, conditions
        inner = set(statement.indices) - statement.floors
        self.restrictions = [h for h in statement.hypotheses if free(h) & inner]
        self.hypotheses = [h for h in statement.hypotheses if not free(h) & inner]
        self.unknowns = Unknowns(
            statement, self.hypotheses + [h for h in hints if not (free(h) & inner or h.has(sp.oo))]
        )
        ends = [end for index in statement.indices for end in statement.where[index]]
        parts = [statement.lhs, statement.rhs, *statement.hypotheses, *ends]
        self.symbols = sorted(
            frozenset().union(statement.floors, *map(free, parts)) & statement.integers - inner, key=str
        )
        self.numbers = sorted(
            {abs(int(n)) for part in parts for n in nodes(part) if n.is_Integer and 3 < abs(n) < 2000}
        )
        self.ranges = [
            each[1:] for part in parts for n in nodes(part) if isinstance(n, BINDERS) for each in n.args[1:]
        ]
        self.random = random.Random(0)
        self.witnesses = 0
        """How many points have met every hypothesis and condition."""
        self.largest = 0

    def audit(self) -> Counterexample | None:
        """A short look: the least sizes, and two more."""
        return self.search(
            itertools.islice(self.schedule(), 3 if self.statement.relation == "=" else 5),
            100_000,
            INDEX_CHOICES_IN_AUDIT,
        )

    def second_look(self) -> Counterexample | None:
        """Worth taking before a long proof is tried."""
        return self.search(itertools.islice(self.schedule(), 3, 25), 60_000)

    def witness(self) -> Counterexample | None:
        """Go on until one point meets every hypothesis and condition."""
        return None if self.witnesses else self.thorough(lambda: self.witnesses > 0)

    def thorough(self, enough: Callable[[], bool] = lambda: False) -> Counterexample | None:
        schedule = itertools.takewhile(lambda _: not enough(), itertools.islice(self.schedule(), 3, 200))
        found = self.search(schedule, 400_000)
        with contextlib.suppress(OutOfWork), allowance(250_000, SECONDS):
            for sizes in itertools.islice(self.size_choices(), 5):
                if found is None and not enough():
                    found = self.by_model(sizes, refuting=self.witnesses > 0)
        return found

    def search(
        self, schedule: Iterator[tuple[Sizes, int]], work: int, most: int = MOST_INDEX_CHOICES
    ) -> Counterexample | None:
        too_large = sp.oo
        with contextlib.suppress(OutOfWork), allowance(work, SECONDS):
            for sizes, attempt in schedule:
                if max(sizes.values(), default=0) >= too_large:
                    continue
                style, before = STYLES[attempt % len(STYLES)], self.witnesses
                shuffled = attempt % 3 == 2 or (attempt > 0 and not self.witnesses)
                try:
                    found = self.drawn(sizes, style, shuffled, most, work // 4)
                    if self.witnesses == before and attempt > 2:  # a stable system, say, has small entries
                        small = [x / (2 * max(1, *map(abs, style))) for x in style]
                        found = self.drawn(sizes, small, shuffled, most, work // 4)
                    if found is not None:
                        return found
                except OutOfWork:
                    too_large = max([4, *sizes.values()])
                tick(50)
        return None

    def drawn(
        self, sizes: Sizes, style: list[Any], shuffled: bool, most: int, work: int
    ) -> Counterexample | None:
        """Try one point, at `most` choices of the free indices."""
        with contextlib.suppress(*FAILED), allowance(work):
            point = Point(self.unknowns, sizes, Draw(self.random, style))
            point.meet_requirements(shuffled)
            return self.at(point, self.few(self.index_choices(point), most))
        return None

    def by_model(self, sizes: Sizes, refuting: bool) -> Counterexample | None:
        statement = self.statement
        if statement.relation not in DENIALS or shape_of(statement.lhs) not in (None, (1, 1)):
            refuting = False
        with contextlib.suppress(*FAILED):
            point = Point(self.unknowns, sizes, Draw(self.random, STYLES[0]))
            for values in self.index_choices(point)[:1]:
                denial = (
                    [sp.Rel(statement.lhs, statement.rhs, DENIALS[statement.relation], evaluate=False)]
                    if refuting
                    else []
                )
                models.fit(point, [*statement.hypotheses, *self.conditions, *denial], values)
                return self.at(point, [values])
        return None

    def schedule(self) -> Iterator[tuple[Sizes, int]]:
        """Sizes, each with the number of a style. Small sizes come round again with other styles."""
        sizes = self.size_choices()
        if not (choices := list(itertools.islice(sizes, 3))):
            return
        yield from zip(itertools.cycle(choices), range(3))
        choices += itertools.islice(sizes, 40)
        rest = itertools.cycle(choices[3:] or choices)
        for attempt in itertools.count(1) if self.unknowns.examples else ():
            yield choices[(attempt - 1 + attempt // 3) % min(3, len(choices))], attempt + 1
            if attempt % 2:
                yield next(rest), attempt // 2
        far = (dict.fromkeys(self.symbols, sp.Integer(n)) for n in (40, 100, 1000))
        yield from ((sizes, 0) for sizes in [*choices[3:], *filter(self.admits, far)])

    def size_choices(self) -> Iterator[Sizes]:
        """Values for the integers: all 1, all 2, some 3, then others, past every number in the claim."""
        count = len(self.symbols)
        picker = random.Random(1)
        plain = [
            (1,) * count,
            (2,) * count,
            tuple(3 - n % 2 for n in range(count)),
            (3,) * count,
            (0,) * count,
        ]
        mixed = itertools.islice(itertools.product((2, 1, 3), repeat=count), 27)
        larger = [
            (n,) * count for n in (4, 5, -1, 6, 7, 8, 12, *(n + d for n in self.numbers for d in (1, 0, 2)))
        ]
        pool = [
            1,
            2,
            3,
            4,
            5,
            6,
            0,
            -1,
            -2,
            9,
            10,
            11,
            16,
            25,
            *(n + d for n in self.numbers for d in (1, 0, 2)),
        ]
        drawn = (
            tuple(picker.choice(pool[: 4 + n // 10]) for _ in range(count)) for n in range(400 * bool(count))
        )
        seen = set()
        for values in itertools.chain(plain, itertools.islice(mixed, 8), larger, mixed, drawn):
            sizes = dict(zip(self.symbols, map(sp.Integer, values), strict=True))
            if values not in seen and self.admits(sizes):
                yield sizes
            seen.add(values)

    def admits(self, sizes: Sizes) -> bool:
        statement = self.statement
        for symbol, value in sizes.items():
            words = (
                []
                if symbol in statement.where
                else declared(symbol) + ["positive"] * (symbol in statement.sizes)
            )
            if not all(getattr(value, f"is_{word}") for word in words):
                return False
        point = Point(self.unknowns, sizes, Draw(self.random, STYLES[0]))
        plain = [h for h, names in zip(self.hypotheses, self.unknowns.spoken_of, strict=False) if not names]
        with contextlib.suppress(*FAILED):
            ranges = [
                pair
                for pair in self.ranges
                if free(pair[0]) | free(pair[1]) <= sizes.keys() - set(statement.unranged)
            ]
            for low, high in ranges if statement.unranged else ():
                if not all(
                    point.evaluate(low, sizes)
                    <= sizes[i]
                    <= (high if high is sp.oo else point.evaluate(high, sizes))
                    for i in statement.unranged
                ):
                    return False
            return point.meets(plain, point.values) and bool(self.index_choices(point))
        return False

    def index_choices(self, point: Point) -> list[Values]:
        """Values for the claim's free indices: all if they are few, or else both ends and a sample."""
        choices = [point.values]
        for index in self.statement.indices:
            low, high = self.statement.where[index]
            extended = []
            for values in choices:
                first = point.evaluate.integer(low, values)
                last = (
                    max([first + 12, *self.numbers]) + 2
                    if high is sp.oo
                    else point.evaluate.integer(high, values)
                )
                if index in self.statement.floors:
                    extended += [values] * (
                        first <= int(values[index]) and (high is sp.oo or int(values[index]) <= last)
                    )
                else:
                    extended += [
                        {**values, index: sp.Integer(i)} for i in self.few(range(first, last + 1), 16)
                    ]
            choices = self.few(extended, 64)
        return [values for values in choices if point.meets(self.restrictions, values)]

    def few(self, items: Any, most: int) -> list[Any]:
        if len(items) <= most:
            return list(items)
        return [
            items[n]
            for n in (0, *sorted(self.random.sample(range(1, len(items) - 1), most - 2)), len(items) - 1)
        ]

    def at(self, point: Point, choices: list[Values]) -> Counterexample | None:
        if not point.meets(self.hypotheses, point.values):
            return None
        for values in choices:
            with contextlib.suppress(Undefined):
                if not point.meets(self.conditions, values):
                    continue
                lhs, rhs = (point.evaluate(side, values) for side in (self.statement.lhs, self.statement.rhs))
                if not point.is_as_declared():
                    return None
                self.witnesses += 1
                integers = {
                    symbol: value for symbol, value in values.items() if isinstance(symbol, sp.Symbol)
                }
                self.largest = max([self.largest, *map(int, integers.values())])
                if _fails(lhs, self.statement.relation, rhs):
                    sizes = {
                        s: int(n)
                        for s, n in integers.items()
                        if s in self.symbols and s not in self.statement.unranged
                    }
                    return Counterexample(
                        sizes, {s: n for s, n in integers.items() if s not in sizes} | point.shown(), lhs, rhs
                    )
        return None


def _fails(lhs: Any, relation: str, rhs: Any) -> bool:
    """True only if the relation is certainly false."""
    difference = subtract(lhs, rhs)
    entries = list(difference) if is_matrix(difference) else [difference]
    if relation in ("⪰", "≻"):
        return not is_semidefinite(difference, relation == "≻")
    if relation == "=":
        return any(map(constants.clear_sign, entries))
    return all(constants.sign(x) not in {None, *HOLDING_SIGNS[relation]} for x in entries)
