"""A copy of a function that sees stand-ins for its libraries, and nothing that could mislead a trace.

A trace proves something only if the function takes the same steps on symbols as on floats, every time. So
the copy may use only what is listed here: no type tests, no `try`, no state that outlives a call.
"""

import builtins
import dis
import functools
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks.kinds import Array
from bellproof.checks.tracing import matrices
from bellproof.checks.tracing.matrices import Length, Matrix, real
from bellproof.checks.tracing.scalars import Scalar, Untraceable, expression_of

LIBRARIES = {
    "builtins": "abs all any bool dict enumerate int len list map max min pow range reversed sorted sum "
    "tuple zip",
    "math": "exp fabs fsum log sqrt",
    "numpy": "abs add all amax amin any append arange argmax argmin array asarray ascontiguousarray "
    "atleast_1d atleast_2d clip concatenate copy count_nonzero cumprod cumsum diag divide dot einsum empty "
    "empty_like errstate exp expand_dims eye flatnonzero flip full full_like hstack identity inner log "
    "logical_and logical_not logical_or matmul max maximum mean min minimum moveaxis multiply "
    "ndindex nonzero ones "
    "ones_like outer power prod ravel reshape roll shape sqrt square squeeze stack subtract sum swapaxes "
    "tensordot trace transpose tril triu vstack where zeros zeros_like",
    "numpy.linalg": "inv multi_dot solve",
    "scipy.linalg": "cho_factor cho_solve inv solve",
}
"""The library functions that a trace follows."""

MAKE_FLOATS = {"empty", "eye", "identity", "ones", "zeros"}
FORBIDDEN_STEPS = {
    "STORE_GLOBAL": "keeps state between calls",
    "DELETE_GLOBAL": "keeps state between calls",
    "STORE_ATTR": "sets an attribute",
    "MATCH_CLASS": "asks for a type",
}
FORBIDDEN_ATTRIBUTES = {"dtype", "itemsize", "nbytes", "flags", "strides", "data", "base", "view", "tobytes"}
FORBIDDEN_ATTRIBUTES |= {
    "dumps",
    "format",
    "real",
    "imag",
    *Scalar.__slots__,
    *Length.__slots__,
    "signs",
    "shared",
}


class Entries(np.ndarray):
    """An array of traced numbers."""

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if dtype is real:
            return self if options.get("copy") is False and self.dtype == object else entries(self)
        return super().astype(dtype, *args, **options)


def entries(values: Any) -> Array:
    """A new array of traced numbers."""
    array = np.array(values, dtype=object)
    for at in np.ndindex(array.shape):
        array[at] = Scalar(array[at] if isinstance(array[at], sp.Basic) else expression_of(array[at]))
    return array.view(Entries)


def _solved(a: Any, b: Any = None) -> Array:
    """a^-1 b by Cramer's rule, which divides by the determinant alone."""
    matrix = sp.Matrix([[expression_of(x) for x in row] for row in a])
    if np.ndim(b) > 2:
        raise Untraceable("solves a stack of linear systems")
    inverse = entries(matrix.adjugate().tolist()) / Scalar(matrix.det(method="berkowitz"))
    return inverse if b is None else inverse @ b


def _library(module: str, name: str, original: Any) -> Callable[..., Any]:
    def standin(*args: Any, **options: Any) -> Any:
        nested = [x for arg in args for x in (arg if isinstance(arg, list | tuple) else [arg])]
        if any(isinstance(x, Matrix | Length) for x in nested) and (
            module != "builtins" or (name == "len" and isinstance(args[0], Matrix))
        ):
            if name not in matrices.FUNCTIONS:
                raise Untraceable(f"applies {name} to a matrix")
            return matrices.FUNCTIONS[name](*args, **options)
        if module == "builtins":
            return original(*args, **options)
        if module == "math":
            (x,) = args
            return sum(x) if name == "fsum" else abs(x) if name == "fabs" else getattr(entries(x)[()], name)()
        if name in ("inv", "solve"):
            return _solved(*args, **options)
        if name in ("exp", "log", "sqrt"):
            args = (entries(args[0]), *args[1:])
        floats = any(x is real for x in (*args, *options.values()))
        args = tuple(object if x is real else x for x in args)
        options = {key: object if x is real else x for key, x in options.items()}
        result = original(*args, **options)
        if not isinstance(result, np.ndarray):
            return result
        if name.startswith("empty") and result.dtype.kind in "fO":
            return np.full(result.shape, None).view(Entries)  # reading it before it is written is an error
        made = name in MAKE_FLOATS or name.startswith(("full", "zeros", "ones"))
        if (made and result.dtype in (float, object)) or (floats and not isinstance(args[0], Entries)):
            return entries(result)
        return result.view(Entries)

    return original if original in (bool, int, np.errstate, np.ndindex) else standin


class _Module:
    def __init__(self, module: ModuleType, copies: "_Copies") -> None:
        self._module, self._copies = module, copies

    def __getattr__(self, name: str) -> Any:
        return self._copies.of(getattr(self._module, name), f"{self._module.__name__}.{name}")


class _Copies:
    """The stand-ins for everything that one function reaches."""

    def __init__(self) -> None:
        self.known: dict[int, Any] = {id(float): real, id(np.float64): real}
        for module, names in LIBRARIES.items():
            for name in names.split() if module in sys.modules else ():
                original = getattr(sys.modules[module], name)
                self.known[id(original)] = _library(module, name, original)

    def of(self, value: Any, name: str) -> Any:
        if id(value) in self.known:
            return self.known[id(value)]
        if value is None or type(value) in (bool, int, float, str, np.float64):
            return value
        if type(value) is tuple:
            return tuple(self.of(entry, name) for entry in value)
        if isinstance(value, type) and issubclass(value, Exception):
            return value
        if isinstance(value, ModuleType):
            return _Module(value, self)
        if type(value) is functools.partial:
            keywords = {key: self.of(entry, key) for key, entry in value.keywords.items()}
            return functools.partial(self.of(value.func, name), *self.of(value.args, name), **keywords)
        if type(value).__module__.startswith("numba") and hasattr(value, "py_func"):
            return self.of(value.py_func, name)
        library = (getattr(value, "__module__", None) or "").partition(".")[0]
        if isinstance(value, FunctionType) and library not in ("numpy", "scipy", "torch", "jax"):
            return self.function(value)
        raise Untraceable(
            f"uses {name}, which is outside the plain NumPy that a trace follows (compiled code, say)"
        )

    def function(self, original: FunctionType) -> FunctionType:
        code = original.__code__
        names: dict[str, Any] = {"__builtins__": {"__import__": self.imported}}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = self.known[id(original)] = FunctionType(code, names, original.__name__, None, cells)
        for name in _global_names(code, set(code.co_freevars)):
            names[name] = self.of(original.__globals__.get(name, getattr(builtins, name, ...)), name)
        for cell, source, name in zip(cells, original.__closure__ or (), code.co_freevars, strict=True):
            cell.cell_contents = self.of(source.cell_contents, name)
        copy.__defaults__ = self.of(original.__defaults__, "a default argument")
        copy.__kwdefaults__ = {name: self.of(x, name) for name, x in (original.__kwdefaults__ or {}).items()}
        return copy

    def imported(self, name: str, _: Any, __: Any, wanted: Any, level: int) -> _Module:
        if level or name not in sys.modules:
            raise Untraceable(f"imports {name}")
        return _Module(sys.modules[name if wanted else name.partition(".")[0]], self)


def _global_names(code: CodeType, outer: set[str]) -> Iterator[str]:
    """The global names that the code loads. Refuses code that could treat symbols and floats differently."""
    steps = list(dis.get_instructions(code))
    kinds = [step.opname for step in steps]
    if kinds.count("PUSH_EXC_INFO") > kinds.count("WITH_EXCEPT_START"):
        raise Untraceable("handles exceptions")
    for before, step in zip([steps[0], *steps], steps, strict=False):
        if step.opname in FORBIDDEN_STEPS:
            raise Untraceable(FORBIDDEN_STEPS[step.opname])
        if step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in outer:
            raise Untraceable("keeps state between calls")
        if step.opname == "IS_OP" and not (
            before.opname == "LOAD_CONST" and before.argval is None and not step.is_jump_target
        ):
            raise Untraceable("compares identities")
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and (
            step.argval in FORBIDDEN_ATTRIBUTES or step.argval.startswith("__")
        ):
            raise Untraceable(f"looks at .{step.argval}")
        if step.opname == "LOAD_GLOBAL":
            yield step.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant, outer)


def traceable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The copy. Raises Untraceable if the function reaches for anything that isn't listed."""
    return _Copies().of(function, getattr(function, "__name__", type(function).__name__))
