"""Every function that differs from a correct one by a single slip of the pen."""

import ast
import copy
import inspect

from tests.checks import right

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.MatMult: [ast.Mult],
}
ATTRIBUTES = {"max": "min", "min": "max", "argmax": "argmin", "sum": "mean", "zeros": "ones", "log": "log1p"}


def slips(node, names):
    """What the node might have been mistyped as."""
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right, ast.BinOp(node.right, node.op, node.left))
        yield from (ast.BinOp(node.left, other(), node.right) for other in OPERATORS.get(type(node.op), ()))
    if isinstance(node, ast.UnaryOp):
        yield node.operand
    if isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    if isinstance(node, ast.BoolOp):
        yield from (*node.values, ast.BoolOp(ast.And(), node.values))
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield from (ast.Constant(node.value + 1), ast.Constant(node.value - 1))
    if isinstance(node, ast.Attribute) and node.attr == "T":
        yield node.value
    if isinstance(node, ast.Attribute) and node.attr in ATTRIBUTES:
        yield ast.Attribute(node.value, ATTRIBUTES[node.attr], ast.Load())
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names:
        yield from (ast.Name(name, ast.Load()) for name in names if name != node.id)


def mutants(function):
    """Pairs of a mutant's source and the mutant."""
    (tree,) = ast.parse(inspect.getsource(function)).body
    tree.decorator_list = []
    names = [argument.arg for argument in tree.args.args]
    for position, node in enumerate(ast.walk(tree)):
        for slip in slips(node, names):
            mutant = copy.deepcopy(tree)
            target = list(ast.walk(mutant))[position]
            slip = copy.deepcopy(slip)
            target.__class__, target.__dict__ = type(slip), vars(slip)
            source, scope = ast.unparse(mutant), dict(vars(right))
            exec(source, scope)
            yield source, scope[function.__name__]
