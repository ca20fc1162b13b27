"""The small changes that can be made to a source file's functions."""

import ast
import copy
import hashlib
from collections import Counter
from dataclasses import dataclass

OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult}
OPERATORS |= {ast.FloorDiv: ast.Mult, ast.BitOr: ast.BitAnd, ast.BitAnd: ast.BitOr}
BOUNDARIES = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
NAMES = {"min": "max", "minimum": "maximum", "argmin": "argmax", "any": "all", "floor": "ceil"}
NAMES |= {b: a for a, b in NAMES.items()}
PLAIN_DECORATORS = ("cache", "property", "method", "contextmanager", "wraps")
PROBE = "mutation_probe"


@dataclass
class Mutant:
    """`new` in place of `node`. A test can notice only if it runs `probed` with this truth value."""

    name: str
    function: str
    digest: str
    decorated: bool
    node: ast.AST
    new: ast.AST
    probed: ast.AST
    truth: bool = True


def changed(node, **fields):
    new = copy.copy(node)
    vars(new).update(fields)
    return new


def forced(condition, value):
    """The condition is still evaluated, since it may bind a name."""
    pair = ast.Tuple([condition, ast.Constant(value)], ast.Load())
    return ast.Subscript(pair, ast.Constant(1), ast.Load())


def outcomes(condition, values=(True, False)):
    """(part, value) for each way to fix a condition, or to drop one of its parts."""
    if isinstance(condition, ast.BoolOp):
        neutral = isinstance(condition.op, ast.And)
        if (not neutral) in values:
            yield condition, not neutral
        if neutral in values:
            for part in condition.values:
                yield from outcomes(part, (neutral,))
    elif not isinstance(condition, ast.Constant):
        yield from ((condition, value) for value in values)


def conditions(node, returns_bool):
    """The ways to force whatever this node uses as a condition."""
    match node:
        case ast.If(test) | ast.IfExp(test):
            yield from outcomes(test)
        case ast.While(test):
            yield from outcomes(test, (False,))
        case ast.comprehension(ifs=tests):
            for test in tests:
                yield from outcomes(test, (True,))
        case ast.Return(value) if returns_bool and value:
            yield from outcomes(value)
        case ast.Call(ast.Name("all" | "any"), [ast.GeneratorExp(ast.BoolOp() as test)]):
            yield from outcomes(test)
        case ast.Assign(value=ast.BoolOp(values=parts) as test) if any(
            isinstance(part, ast.Compare | ast.UnaryOp) for part in parts
        ):
            yield from outcomes(test)


def replacements(node):
    """What may stand in for one operator, constant, call or statement."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in OPERATORS:
            yield changed(node, op=OPERATORS[type(op)]())
        case ast.Compare(ops=ops):
            for i, op in enumerate(ops):
                if type(op) in BOUNDARIES:
                    yield changed(node, ops=[*ops[:i], BOUNDARIES[type(op)](), *ops[i + 1 :]])
        case ast.UnaryOp(ast.USub(), operand) | ast.Call(
            ast.Name("abs") | ast.Attribute(attr="abs"), [operand]
        ):
            yield operand
        case ast.Call(ast.Name(name)) if name in NAMES:
            yield changed(node, func=ast.Name(NAMES[name], ast.Load()))
        case ast.Call(ast.Attribute(attr=name)) if name in NAMES:
            yield changed(node, func=changed(node.func, attr=NAMES[name]))
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(float(value)):
            yield ast.Constant(0.0 if value else 1.0)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        yield node.left
    match node:
        case ast.Expr(ast.Call()) | ast.AugAssign() | ast.Assign([ast.Subscript()]):
            yield ast.If(ast.Constant(False), [node], [])


def children(node):
    """The parts that compute something: no messages, annotations, fixed subscripts or counting of work."""
    match node:
        case ast.Raise() | ast.JoinedStr() | ast.Assert() | ast.FunctionDef() | ast.pattern():
            return []
        case ast.Subscript(value, ast.Constant() | ast.UnaryOp(operand=ast.Constant())):
            return [value]
        case ast.AnnAssign(value=value):
            return [value] if value else []
    return [
        child
        for child in ast.iter_child_nodes(node)
        if not (isinstance(child, ast.Expr) and ast.unparse(child).startswith(("tick(", "progress.")))
        and not (isinstance(child, ast.keyword) and child.arg == "strict")
    ]


def walk(node, statement=None):
    """Each node, with the statement that it is part of."""
    statement = node if isinstance(node, ast.stmt) else statement
    yield node, statement
    for child in children(node):
        yield from walk(child, statement)


def functions(node, prefix="", decorated=False):
    """(name, definition, whether it is in something that a decorator may compile) of every function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            texts = map(ast.unparse, child.decorator_list)
            here = decorated or any(not any(word in text for word in PLAIN_DECORATORS) for text in texts)
            yield prefix + child.name, child, here
            yield from functions(child, f"{prefix}{child.name}.", here)
        else:
            inside = f"{child.name}." if isinstance(child, ast.ClassDef) else ""
            yield from functions(child, prefix + inside, decorated)


def shown(node):
    text = " ".join(ast.unparse(node).split())
    return text if len(text) <= 50 else f"{text[:28]}..{text[-20:]}"


def mutants(tree, label):
    """Every mutant. Its name doesn't depend on line numbers."""
    seen = Counter()
    for function, definition, decorated in functions(tree):
        digest = hashlib.sha256(ast.dump(definition).encode()).hexdigest()[:12]
        returns_bool = definition.returns is not None and ast.unparse(definition.returns) == "bool"
        for node, statement in (pair for line in definition.body for pair in walk(line)):
            found = [
                (part, forced(part, value), str(value), part, not value)
                for part, value in conditions(node, returns_bool)
            ]
            for new in replacements(node):
                found.append(
                    (node, new, "nothing" if isinstance(new, ast.If) else shown(new), statement, True)
                )
            for old, new, text, probed, truth in found:
                name = f"{label}:{function}: {shown(old)} => {text}"
                seen[name] += 1
                name += f" #{seen[name]}" * (seen[name] > 1)
                yield Mutant(name, function, digest, decorated, old, new, probed, truth)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, rewrite):
        self.rewrite = rewrite

    def visit(self, node):
        return self.rewrite(self.generic_visit(node))


def mutated(tree, mutant):
    """The tree, changed in place."""
    return _Rewriter(lambda node: mutant.new if node is mutant.node else node).visit(tree)


def probed(tree, watched):
    """The tree, changed in place to call PROBE(id of node, value) at each watched node."""

    def rewrite(node):
        if id(node) not in watched:
            return node
        value = ast.Constant(True) if isinstance(node, ast.stmt) else node
        call = ast.Call(ast.Name(PROBE, ast.Load()), [ast.Constant(id(node)), value], [])
        return [ast.Expr(call), node] if isinstance(node, ast.stmt) else call

    return _Rewriter(rewrite).visit(tree)
