"""How inner loops are compiled: by Numba, without the GIL, and cached on disk.

| Decorator | For a function that |
|---|---|
| `kernel` | makes or returns arrays |
| `in_place` | does neither, and so needn't count references to its arrays, which is slow |
| `inlined` | is `in_place`, and small enough to be copied into each loop that calls it |
| `inner` | is `in_place`, and is called by other kernels only |

Each takes Numba's options too: `@inlined(fastmath={"contract"})`.
"""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

_DEFAULTS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOLVERS = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from bellproof\.solvers\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A source file's digest, and the solver files that it imports."""
    source = path.read_bytes()
    imported = []
    for module, names in _IMPORT.findall(source):
        base = _SOLVERS.joinpath(*module.decode().split("."))
        if not base.is_dir():
            imported.append(base.with_suffix(".py"))
            continue
        for name in re.findall(r"\w+", names.decode()):
            places = (base / f"{name}.py", base / name / "__init__.py", base / "__init__.py")
            imported.append(next(place for place in places if place.exists()))
    return hashlib.sha256(source).digest(), imported


def sources(path: Path) -> list[Path]:
    """A file, and every solver file that it imports, directly or not."""
    files = [path]
    for file in files:
        files.extend(other for other in dict.fromkeys(_read(file)[1]) if other not in files)
    return files


@functools.cache
def source_stamp(path: Path) -> bytes:
    """A digest of all of a file's `sources`."""
    return hashlib.sha256(b"".join(_read(file)[0] for file in sources(path))).digest()


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first use, with no bounds checks.

    Numba's own cache watches only the file that defines a function, so it would keep running the old
    version of a callee in another file. This one watches the file's imports too.
    """
    if function is None:
        return functools.partial(kernel, **options)
    compiled = numba.njit(function, **_DEFAULTS | options)
    if not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            cache = FunctionCache(function)
            # The version is compared before anything is unpickled, so a renamed type does no harm.
            cache._cache_file._version += source_stamp(Path(function.__code__.co_filename)).hex()
            compiled._cache = cache
    return compiled


in_place: Any = functools.partial(kernel, _nrt=False)
inlined: Any = functools.partial(in_place, forceinline=True)


def inner(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile once, where Numba would compile again for each constant passed. Python can't call it."""
    if function is None:
        return functools.partial(inner, **options)
    compiled = in_place(function, no_cpython_wrapper=True, **options)
    if compile_for := getattr(compiled, "compile", None):
        compiled.compile = lambda arguments: compile_for(tuple(map(numba.types.unliteral, arguments)))
    return compiled
