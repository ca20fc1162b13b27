"""What a function must compute: its arguments, and the proved formula that gives the right answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bellproof.checks.formula import exact, numeric
from bellproof.checks.kinds import Array, Case, Index, Kind

Formula = Callable[[Case], Any]
"""From exact or symbolic arguments to the right answer: an array, or a tuple with one for each output."""

REMEMBERED_ANSWERS = 4096


def unchanged(case: Case) -> Case:
    """The case itself."""
    return case


@dataclass(frozen=True)
class Variant:
    """Another computation that is easily taken for a specification: a convention, or a known fault.

    Its answer is the specification's own formula, with `inputs` changed first and `outputs` after.
    `layout` changes only how the arguments are handed over, and `changes` replaces other fields.
    """

    description: str
    inputs: Callable[[Case], Case] | None = None
    outputs: Callable[[Any, Case], Any] | None = None
    layout: Callable[[Case], Case] | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)

    def of(self, base: "Specification") -> "Specification":
        """The specification that this variant meets."""
        base = replace(base, **self.changes)

        def formula(case: Case) -> Any:
            answer = base.formula(case | self.inputs(case) if self.inputs else case)
            return self.outputs(answer, case) if self.outputs else answer

        def layout(case: Case) -> Case:
            case = base.layout(case)
            return case | self.layout(case) if self.layout else case

        return replace(base, formula=formula, layout=layout, matrices=None)


@dataclass(frozen=True, eq=False)
class Specification:
    """A computation that a function can be checked against. `specify` makes one from a claim."""

    name: str
    claim: str
    """The id of the claim whose expression `formula` evaluates."""
    arguments: Mapping[str, Kind]
    formula: Formula
    returns: tuple[str, ...] = ("result",)
    sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Each size's usual limit, and its limit in the few long cases: (4, 9) unless given."""
    smallest: int = 1
    examples: int = 120
    needs_sense: bool = False
    sense: str | None = None
    iterative: bool = False
    """Whether the answer is a fixed point, which most code only approaches."""
    consistent: Callable[[Case], Case] = unchanged
    """Sets the arguments that follow from others."""
    admits: Callable[[Case], bool] = bool
    """Whether arguments that are valid one by one are valid together."""
    choices: Callable[["Specification", Case, tuple[Array, ...]], Case] | None = None
    """Where several answers are right: the formula's extra inputs that come nearest to a given one."""
    allows: Callable[["Specification", Case, tuple[Array, ...]], list[Any]] | None = None
    """The same freedom for a traced answer: the statements that make it right."""
    traced_sizes: Sequence[Mapping[str, int]] = ()
    matrices: Callable[[], tuple[Mapping[str, Any], tuple[Any, ...]]] | None = None
    """For a formula in whole matrices: each argument's symbol, and each output's expression."""
    layout: Callable[[Case], Case] = unchanged
    conventions: Mapping[str, Variant] = field(default_factory=dict)
    faults: Sequence[Variant] = ()
    _answers: dict[Any, tuple[Array, ...]] = field(default_factory=dict, init=False, repr=False)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(self.arguments)}) -> {', '.join(self.returns)}"

    @property
    def size_names(self) -> list[str]:
        """The sizes that the arguments mention."""
        names = [(kind.size,) if isinstance(kind, Index) else kind.axes for kind in self.arguments.values()]
        return list(dict.fromkeys(name for axes in names for name in axes))

    def sizes_of(self, case: Case) -> dict[str, int]:
        """The sizes of one input."""
        return {
            axis: length
            for name, kind in self.arguments.items()
            for axis, length in zip(kind.axes, np.shape(case[name]), strict=True)
        }

    def valid(self, case: Case) -> bool:
        """Whether a function must accept this input."""
        sizes = self.sizes_of(case)
        return (
            min(sizes.values(), default=self.smallest) >= self.smallest
            and all(kind.valid(case[name], sizes) for name, kind in self.arguments.items())
            and self.admits(case)
        )

    def answers(self, case: Case) -> bool:
        """Whether this input is valid, and within the range where its answer can be found."""
        try:
            return self.valid(case) and all(np.isfinite(output).all() for output in self.answer(case))
        except (ValueError, OverflowError):
            return False

    def under(self, sense: str | None, conventions: Iterable[str] = ()) -> "Specification":
        """This specification with a sense and declared conventions."""
        if self.needs_sense and sense not in ("min", "max"):
            raise ValueError(
                f'{self.name} needs sense="min" (costs) or sense="max" (rewards), not {sense!r}.'
            )
        if sense not in (None, "min", "max"):
            raise ValueError(f'sense is {sense!r}; expected "min" or "max".')
        conventions = list(conventions)
        for name in conventions:
            if name not in self.conventions:
                known = ", ".join(self.conventions) or "none"
                raise ValueError(f"{self.name} has no convention {name!r}. It has: {known}.")
        specification = replace(self, sense=sense if self.needs_sense else None)
        for name, convention in self.conventions.items():
            specification = convention.of(specification) if name in conventions else specification
        return specification

    def exact_answer(self, case: Case) -> tuple[Array, ...]:
        """The formula at exact or symbolic arguments, as one array of SymPy expressions for each output."""
        answer = self.formula(case | {"sense": self.sense} if self.needs_sense else case)
        return tuple(np.asarray(part, object) for part in (answer if len(self.returns) > 1 else [answer]))

    def answer(self, case: Case) -> tuple[Array, ...]:
        """The right answer, computed exactly and then rounded once."""
        key = fingerprint(case)
        if (answer := self._answers.get(key)) is None:
            if len(self._answers) > REMEMBERED_ANSWERS:
                self._answers.clear()
            exact_case = {name: exact(value) for name, value in case.items()}
            answer = self._answers[key] = tuple(map(numeric, self.exact_answer(exact_case)))
        return answer


def fingerprint(case: Case) -> tuple[Any, ...]:
    """Equal for equal inputs."""
    return tuple((value.dtype.kind, value.shape, value.tobytes()) for value in map(np.asarray, case.values()))
