"""A pytest plugin that collects the tests once, and then forks a process for each mutant.

The mutant's code is swapped into the live functions of that process, so no file changes. It meets only the
tests that reach it, those that caught its neighbours first.
"""

import ast
import builtins
import contextlib
import functools
import gc
import importlib
import signal
import sys
import time
import types
from collections import Counter, defaultdict
from pathlib import Path

import hypothesis
import pytest
from _pytest.runner import runtestprotocol

from benchmarks.isolation import in_child
from tests.mutation.mutants import PROBE, mutated, probed

COMPILE_SECONDS = 90


def codes(code):
    yield (code.co_qualname, code.co_firstlineno), code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes(constant)


def shut_kernel_cache(stale):
    """Store no compiled code, and load none that was compiled from the file `stale`."""
    if (compiled := sys.modules.get("bellproof.solvers.common.compiled")) is None:
        return
    load = compiled.FunctionCache.load_overload

    def load_unless_stale(cache, *arguments):
        source = Path(cache._py_func.__code__.co_filename)
        return None if stale in compiled.sources(source) else load(cache, *arguments)

    compiled.FunctionCache.load_overload = load_unless_stale
    compiled.FunctionCache.save_overload = lambda *_: None


class Trial:
    """Calls `report(path, mutant, outcome)` with "caught", "survived" or "unreached" for each mutant."""

    def __init__(self, trees, mutants, seconds, compiles, report):
        self.trees, self.mutants, self.seconds, self.report = trees, mutants, seconds, report
        self.is_kernel = lambda path, mutant: compiles and mutant.decorated and "solvers" in path.parts
        self.catches = defaultdict(Counter)

    def pytest_collection(self):
        phases = [hypothesis.Phase.explicit, hypothesis.Phase.generate]
        hypothesis.settings.register_profile("unshrunk", hypothesis.settings.default, phases=phases)
        hypothesis.settings.load_profile("unshrunk")

    def pytest_runtestloop(self, session):
        if session.testsfailed or not session.items:
            pytest.exit("The tests could not be collected.", 2)
        self.items = session.items
        self.find_functions()
        self.reached, self.cost, modules, failed = in_child(self.survey) or (None, None, None, "A crash")
        if failed:
            pytest.exit(f"{failed} fails the tests before any change.", 2)
        for module in modules:
            with contextlib.suppress(Exception):
                importlib.import_module(module)
        gc.freeze()
        for path, mutant in self.mutants:
            self.report(path, mutant, self.judge(path, mutant))
        return True

    def find_functions(self):
        root = Path(__file__).parents[2]
        for path in self.trees:
            parts = path.relative_to(root).with_suffix("").parts
            importlib.import_module(".".join(("bellproof", *parts[parts[0] == "app" :])))
        self.functions, self.caches = defaultdict(list), []
        for each in gc.get_objects():
            if type(each) is types.FunctionType and "<lambda>" not in each.__qualname__:
                self.functions[each.__code__.co_filename].append(each)
            elif type(each) is functools._lru_cache_wrapper and "bellproof" in str(each.__module__):
                self.caches.append(each)

    def install(self, path, tree):
        new = dict(codes(compile(ast.fix_missing_locations(tree), str(path), "exec")))
        for function in self.functions[str(path)]:
            old = function.__code__
            function.__code__ = new.get((old.co_qualname, old.co_firstlineno), old)

    def passes(self, number):
        for cache in self.caches:
            cache.cache_clear()
        return not any(report.failed for report in runtestprotocol(self.items[number], log=False))

    def survey(self):
        """Which tests reach each probe with which truth value, and what each test costs."""
        hits, reached, cost = set(), defaultdict(list), []

        def probe(place, value):
            hits.add((place, bool(value)))
            return value

        setattr(builtins, PROBE, probe)
        for path, tree in self.trees.items():
            plain = [m for where, m in self.mutants if where == path and not self.is_kernel(path, m)]
            self.install(path, probed(tree, {id(mutant.probed) for mutant in plain}))
        for number, item in enumerate(self.items):
            began = time.process_time()
            if not self.passes(number):
                return None, None, None, item.nodeid
            cost.append(time.process_time() - began)
            for hit in hits:
                reached[hit].append(number)
            hits.clear()
        return reached, cost, [name for name in sys.modules if "__main__" not in name], None

    def judge(self, path, mutant):
        kernel = self.is_kernel(path, mutant)
        tests = range(len(self.items)) if kernel else self.reached[id(mutant.probed), mutant.truth]
        if not tests:
            return "unreached"
        near, far = self.catches[path, mutant.function], self.catches[path]
        tests = sorted(tests, key=lambda n: (self.cost[n] + 0.01) / (1 + 30 * near[n] + 3 * far[n]))

        def first_failure():
            shut_kernel_cache(path if kernel else None)
            self.install(path, mutated(self.trees[path], mutant))
            for number in tests:
                limit = 3 + 5 * self.cost[number] + COMPILE_SECONDS * kernel
                signal.setitimer(signal.ITIMER_PROF, limit)  # a hang or a crash is a catch
                signal.alarm(int(20 * limit))
                if not self.passes(number):
                    return [number]
                if time.process_time() > self.seconds:
                    break
            return []

        if (failures := in_child(first_failure)) == []:
            return "survived"
        near.update(failures)
        far.update(failures)
        return "caught"
