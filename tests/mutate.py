"""Show that tests can fail: change one operator or constant at a time, and see whether they notice.

    python -m tests.mutate solvers/lq/certificate.py tests/lq/test_certificate.py

No file is modified. For a file of kernels, set NUMBA_DISABLE_JIT=1, or the cached code would run instead.
"""

import argparse
import ast
import os
import random
import signal
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pytest

PAIRS = [
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Eq, ast.NotEq),
    (ast.In, ast.NotIn),
    (ast.And, ast.Or),
    (ast.USub, ast.UAdd),
]
OPPOSITE = dict(PAIRS) | {b: a for a, b in PAIRS}


def places(tree):
    """Every node that `mutate` can change, inside a function."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    nodes = dict.fromkeys(node for each in functions for line in each.body for node in ast.walk(line))
    return [
        node
        for node in nodes
        if type(node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None)) in OPPOSITE
        or (isinstance(node, ast.Constant) and type(node.value) is int)
    ]


def mutate(node):
    if isinstance(node, ast.Constant):
        node.value += 1
    elif isinstance(node, ast.Compare):
        node.ops[0] = OPPOSITE[type(node.ops[0])]()
    else:
        node.op = OPPOSITE[type(node.op)]()


def passes(source, tree, tests, seconds):
    """Whether the tests pass, in a child process that imports this tree in place of the source file."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    original = SourceFileLoader.get_code
    code = compile(tree, str(source), "exec")
    SourceFileLoader.get_code = lambda self, name: code if Path(self.path) == source else original(self, name)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.alarm(seconds)
    os._exit(pytest.main(["-x", "-q", "--tb=no", "-p", "no:cacheprovider", *tests]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("tests", nargs="+")
    parser.add_argument("--most", type=int, default=1000, help="try a seeded sample of this many mutants")
    parser.add_argument("--seconds", type=int, default=120, help="a run that takes longer counts as caught")
    arguments = parser.parse_args()
    source = arguments.source.resolve()
    text = source.read_text("utf-8")
    if not passes(source, ast.parse(text), arguments.tests, arguments.seconds):
        raise SystemExit("The tests fail before any change.")
    count = len(places(ast.parse(text)))
    chosen = sorted(random.Random(0).sample(range(count), min(count, arguments.most)))
    survivors = 0
    for number in chosen:
        tree = ast.parse(text)
        node = places(tree)[number]
        before = ast.unparse(node)
        mutate(node)
        if passes(source, tree, arguments.tests, arguments.seconds):
            survivors += 1
            print(f"survived, line {node.lineno}: {before}  ->  {ast.unparse(node)}", flush=True)
    print(f"{arguments.source}: {len(chosen) - survivors} of {len(chosen)} caught, out of {count} possible")


if __name__ == "__main__":
    main()
