"""Every public solver function, with one argument at a time in an unusual form, or spoiled.

A call may answer, or refuse in its own words. It may not crash, hang, return NaN, leak another library's
error or NumPy's warnings, or change its arguments.
"""

import copy
import dataclasses
import functools
import importlib
import inspect
import signal
import traceback
import warnings

import numpy as np
import pytest
from scipy import sparse

from benchmarks.isolation import in_child
from benchmarks.workloads import TOPICS, workloads

SOLVERS = TOPICS[3:]
SECONDS = 20
NUMBERS = [np.nan, np.inf, -np.inf, -1, 0, 1, 0.5, 1e-300, 1e300, 10**18, 10**30, 1j, "1", None, []]
INFINITE = {"lq.identify", "bandits.ucb1_index", "lq.kalman_filter", "lq.kalman_smoother", "lq.KalmanFilter"}
"""Functions for which infinity is a right answer to finite arguments."""


def with_entry(array, value):
    changed = array.astype(np.result_type(array, value))
    changed.flat[-1] = value
    return changed


def same_values(value):
    """(description, two forms of one value), which must give one answer."""
    if type(value) in (int, float):
        yield "NumPy scalar", np.array(value)[()], value
    if not isinstance(value, np.ndarray) or not value.ndim:
        return
    frozen = value.copy()
    frozen.flags.writeable = False
    yield "list", value.tolist(), value
    yield "read-only", frozen, value
    yield "Fortran order", np.asfortranarray(value), value
    yield "strided", np.repeat(value[..., ::-1], 2, axis=-1)[..., ::-2], value
    yield "big-endian", value.astype(value.dtype.newbyteorder(">")), value
    for kind in (np.float32, np.int32, np.uint8):
        source = value if kind is np.float32 else np.nan_to_num(value)  # no integer stands for "missing"
        narrow = (np.abs(source).round() if kind is np.uint8 else source).astype(kind)
        yield kind.__name__, narrow, narrow.astype(value.dtype)


def spoiled(value):
    """(description, a value that may be refused)."""
    if isinstance(value, int | float):
        yield from ((repr(number), number) for number in NUMBERS)
        return
    yield from ((repr(other), other) for other in (None, "text", 3))
    if not isinstance(value, np.ndarray) or not value.ndim:
        return
    for entry in (np.nan, np.inf, -np.inf, -1, 1j, 10**9, 1e300):
        yield f"an entry {entry}", with_entry(value, entry)
    for scale in (0, -1, 1e-300, 1e-150, 1e150, 1e300):
        yield f"times {scale}", value * scale
    yield "empty", value[:0]
    yield "no columns", value[..., :0]
    yield "one row", value[:1]
    yield "a row short", value[:-1]
    yield "a column short", value[..., :-1]
    yield "another axis", value[None]
    yield "ragged", [value.tolist(), 0]
    yield "absurdly long", np.broadcast_to(value[:1], (10**11, *value.shape[1:]))


def numbers(result):
    """Every number that a result holds in its public fields, flattened."""
    if dataclasses.is_dataclass(result):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    if isinstance(result, dict):
        result = [value for name, value in result.items() if not str(name).startswith("_")]
    if isinstance(result, list | tuple):
        return np.concatenate([[], *map(numbers, result)])
    if sparse.issparse(result):
        result = result.data
    if isinstance(result, np.ndarray | np.number | int | float) and np.asarray(result).dtype.kind in "biuf":
        return np.ravel(result).astype(float)
    return np.empty(0)


def outcome(workload, name=None, value=None):
    """The result's numbers, None for a refusal, or the description of a fault."""
    arguments = workload.arguments(workload.small) | ({name: value} if name else {})
    arrays = {k: v for k, v in arguments.items() if isinstance(v, np.ndarray) and v.size < 10**8}
    before = copy.deepcopy(arrays)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", RuntimeWarning)
            result = numbers(workload.function(**arguments))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        ours = "site-packages" not in frame.filename and frame.line.startswith("raise")
        if (ours and isinstance(error, ValueError)) or "bellproof" in type(error).__module__:
            return None
        return f"{type(error).__name__} in {frame.name}: {str(error)[:100]}"
    if changed := [k for k in arrays if arrays[k].tobytes() != before[k].tobytes()]:
        return f"changed {changed[0]}"
    return result


def faults_of_value(workload, usual, name, value):
    result = outcome(workload, name, value)
    if not isinstance(result, np.ndarray):
        return result
    if np.isnan(result).any() and not np.isnan(usual).any():
        return "returned NaN"
    finite = np.isfinite(usual).all() and np.isfinite(numbers(value)).all()
    if finite and np.isinf(result).any() and workload.name.split(",")[0] not in INFINITE:
        return "returned infinity"
    return None


def faults_of_form(workload, repeatable, name, unusual, plain):
    one, other = outcome(workload, name, unusual), outcome(workload, name, plain)
    if isinstance(one, str) or isinstance(other, str):
        return one if isinstance(one, str) else other
    if (one is None) != (other is None):
        return "refused in one form only"
    if one is not None and repeatable and not np.array_equal(one, other, equal_nan=True):
        return "gave another answer"
    return None


def run(trials):
    """The faults of these (description, call) pairs. After a death, each call gets a process of its own."""

    def work():
        found = []
        for description, call in trials:
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            if fault := call():
                found.append(f"{description}: {fault}")
        return found

    if (found := in_child(work)) is not None:
        return found
    if len(trials) == 1:
        return [f"{trials[0][0]}: crashed or hung"]
    return [fault for trial in trials for fault in run([trial])]


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload",
    [pytest.param(each, id=f"{topic}-{each.name}") for topic in SOLVERS for each in workloads(topic)],
)
def test_an_answer_or_a_clear_refusal(workload):
    usual = outcome(workload)
    assert isinstance(usual, np.ndarray), usual
    repeatable = np.array_equal(usual, outcome(workload), equal_nan=True)  # not under a time limit
    faults = []
    for name, value in workload.arguments(workload.small).items():
        forms = [
            (f"{name} as {how}", functools.partial(faults_of_form, workload, repeatable, name, *pair))
            for how, *pair in same_values(value)
        ]
        values = [
            (f"{name} = {how}", functools.partial(faults_of_value, workload, usual, name, bad))
            for how, bad in spoiled(value)
        ]
        faults += run(forms + values)
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.mark.parametrize(
    "package", ["derivations", "checks", *(f"solvers.{topic}" for topic in SOLVERS if topic != "kalman")]
)
def test_every_public_function_has_a_workload(package):
    module = importlib.import_module(f"bellproof.{package}")
    covered = {
        name.split(",")[0]
        for topic in TOPICS
        for each in workloads(topic)
        for name in (each.name, *each.covers)
    }
    public = {name for name in module.__all__ if inspect.isfunction(getattr(module, name))}
    assert {f"{package.split('.')[-1]}.{name}" for name in public} - covered == set()
