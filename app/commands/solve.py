"""Solve a .pomdp or .mdp file."""

import argparse
import importlib.util
import io
import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from bellproof.terminal import one_line

Report = dict[str, Any]
OUTPUTS = ("alpha", "pg", "plot", "graph")
MODELS = (".pomdp", ".mdp")
IMAGES = ("png", "pdf", "svg", "eps", "jpg")
USES = {
    "an MDP": {"horizon", "tol"},
    "--start-only": {"horizon", "start_only", "time_limit"},
    "a POMDP with a --horizon": {"horizon", "tol", "time_limit", "max_vectors", *OUTPUTS},
    "a POMDP without a --horizon": {"gap", "time_limit", *OUTPUTS},
}
"""The options that each kind of run takes."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a model in Cassandra's format")
    add(
        "--horizon",
        type=int,
        metavar="H",
        help="solve H decisions exactly; by default the horizon is infinite",
    )
    add(
        "--start-only",
        action="store_true",
        default=None,
        help="solve H decisions from the start belief alone",
    )
    add("--tol", type=float, help="the largest error of an exact value (default: 1e-8 of the largest value)")
    add("--gap", type=float, help="stop when the infinite horizon's bounds are this close (default: 1e-4)")
    add("--time-limit", type=float, metavar="SECONDS", help="default: 10, or 120 with a horizon")
    add("--max-vectors", type=int, metavar="N", help="the most alpha vectors in one set (default: 100000)")
    add("--alpha", type=Path, metavar="PATH", help="save the alpha vectors, as pomdp-solve does")
    add("--pg", type=Path, metavar="PATH", help="save the policy graph, as pomdp-solve does")
    add("--plot", type=Path, metavar="IMAGE", help="draw the value function of a two-state problem")
    add("--graph", type=Path, metavar="IMAGE", help="draw the policy graph")
    add("--format", choices=("text", "json", "markdown", "latex"), default="text", type=str.lower)


def run(arguments: argparse.Namespace) -> int:
    from bellproof.solvers import pomdp
    from bellproof.solvers.pomdp import files, grammar

    if arguments.horizon is not None and arguments.horizon < 1:
        raise ValueError(f"--horizon is {arguments.horizon}; expected at least 1.")
    file = grammar.Parsed(arguments.file)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = files.build(file)
    hidden = isinstance(model, pomdp.POMDP)
    _check_options(arguments, hidden)
    _check_outputs(arguments, len(file.names["state"]))
    for warning in caught:
        _tell(str(warning.message))
    report = {
        "file": str(arguments.file),
        "kind": "pomdp" if hidden else "mdp",
        **{f"{kind}s": list(file.names.get(kind, ())) for kind in ("state", "action", "observation")},
        "discount": model.discount,
        "values": "reward" if model.sense == "max" else "cost",
        "horizon": arguments.horizon,
        "start": model.start.tolist(),
    }
    try:
        found, solution = _solve_pomdp(model, arguments) if hidden else _solve_mdp(model, arguments, report)
    except pomdp.BudgetExceeded as error:
        _tell(str(error))
        return 1
    print(_document(report | found, arguments.format), flush=True)  # first, in case saving fails
    _save(solution, arguments)
    return int(arguments.gap is not None and not found["converged"])


def _tell(message: str) -> None:
    print(f"bellproof solve: {one_line(message)}", file=sys.stderr)


def _check_options(arguments: argparse.Namespace, hidden: bool) -> None:
    if arguments.start_only and arguments.horizon is None:
        raise ValueError("--start-only needs a --horizon.")
    kind = f"a POMDP {'with' if arguments.horizon else 'without'} a --horizon"
    kind = "an MDP" if not hidden else "--start-only" if arguments.start_only else kind
    for option in sorted(set().union(*USES.values()) - USES[kind]):
        if getattr(arguments, option) is not None:
            raise ValueError(f"--{option.replace('_', '-')} doesn't apply to {kind}.")


def _check_outputs(arguments: argparse.Namespace, states: int) -> None:
    """Refuse now what could not be saved after a long run, or would overwrite a model."""
    taken = []
    for option in OUTPUTS:
        if (path := getattr(arguments, option)) is None:
            continue
        target = Path(os.path.realpath(path))
        is_model = path.exists() and (path.samefile(arguments.file) or target.suffix.lower() in MODELS)
        if is_model or target in taken:
            raise ValueError(f"--{option} {path} would overwrite a model or another output.")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"--{option} {path} is not a file in a folder that exists.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"--{option} {path} can't be written to.")
        if option in ("plot", "graph") and path.suffix[1:].lower() not in IMAGES:
            raise ValueError(f"--{option} {path} must end in one of: {', '.join(IMAGES)}.")
        taken.append(target)
    if arguments.plot and states != 2:
        raise ValueError(f"--plot draws a value function over two states; this model has {states}.")
    if (arguments.plot or arguments.graph) and not importlib.util.find_spec("matplotlib"):
        raise ValueError("Plots need Matplotlib: pip install matplotlib")


def _solve_mdp(model: Any, arguments: argparse.Namespace, names: Report) -> tuple[Report, Any]:
    from bellproof.solvers import mdp

    solution = mdp.solve(model, tol=arguments.tol, horizon=arguments.horizon)
    values, policy = solution.values, solution.policy
    if arguments.horizon:
        values, policy = values[0], policy[0]
    return {
        "value": float(model.start @ values),
        "error_bound": float(solution.error_bound + len(values) * sys.float_info.epsilon * abs(values).max()),
        "by_state": dict(zip(names["states"], values.tolist(), strict=True)),
        "policy": {state: names["actions"][a] for state, a in zip(names["states"], policy, strict=True)},
    }, solution


def _solve_pomdp(model: Any, arguments: argparse.Namespace) -> tuple[Report, Any]:
    from bellproof.solvers import pomdp

    options = {name: getattr(arguments, name) for name in ("tol", "gap", "time_limit", "max_vectors")}
    options = {name: value for name, value in options.items() if value is not None}
    if arguments.start_only:
        ahead = pomdp.look_ahead(model, arguments.horizon, **options)
        action = model.actions[ahead.action]
        return {"value": ahead.value, "error_bound": ahead.error_bound, "action": action}, ahead
    solution: Any = pomdp.solve(model, arguments.horizon, **options)
    fields = ("error_bound",) if arguments.horizon else ("lower", "upper", "gap", "converged", "stopped_by")
    return {
        "value": solution.value(),
        **{name: getattr(solution, name) for name in fields},
        "action": model.actions[solution.action()],
        "vectors": len(solution.stages[0] if arguments.horizon else solution.policy),
    }, solution


def _save(solution: Any, arguments: argparse.Namespace) -> None:
    from bellproof.solvers import pomdp
    from bellproof.solvers.pomdp.paths import save

    for path, write in ((arguments.alpha, pomdp.write_alpha), (arguments.pg, pomdp.write_pg)):
        if path:
            write(solution, path)
    for path, draw in ((arguments.plot, pomdp.plot_values), (arguments.graph, pomdp.plot_policy_graph)):
        if path:
            from matplotlib.figure import Figure

            figure, image = Figure((8, 5), layout="constrained"), io.BytesIO()
            draw(solution, ax=figure.subplots())
            figure.savefig(image, format=path.suffix[1:].lower(), dpi=150)
            save(path, image.getvalue())


def _document(report: Report, format: str) -> str:
    if format == "json":
        return json.dumps(report)
    title, *lines = map(one_line, _summary(report))
    rows = [(state, f"{report['by_state'][state]:.10g}", a) for state, a in report.get("policy", {}).items()]
    if rows:
        rows.insert(0, ("State", "Value", "First action" if report["horizon"] else "Action"))
    if format == "text":
        width = max((len(row[0]) for row in rows), default=0)
        table = [f"{state:{width}}  {value:>17}  {action}" for state, value, action in rows]
        return "\n".join([title, *lines, "", *table]).rstrip()
    from bellproof.derivations.rendering import document

    blocks: list[document.Block] = [document.Heading(1, title)]
    blocks += [document.Paragraph("", [line]) for line in lines]
    blocks += [document.Table(rows)] if rows else []
    return document.to_markdown(blocks) if format == "markdown" else document.to_latex(blocks)


def _summary(report: Report) -> list[str]:
    sizes = [
        f"{len(report[kind]):,} {kind}" for kind in ("states", "actions", "observations") if report[kind]
    ]
    sizes = [size[:-1] if size.startswith("1 ") else size for size in sizes]
    lines = [
        f"{report['file']}: {', '.join(sizes)}, discount {report['discount']}",
        f"Horizon: {report['horizon'] or 'infinite'}",
    ]
    optimum = f"Optimal expected {report['values']} from the start:"
    if "lower" in report:
        lower, upper = _rounded(report["lower"], "ROUND_FLOOR"), _rounded(report["upper"], "ROUND_CEILING")
        ending = "as asked" if report["converged"] else f"limited by {report['stopped_by']}"
        lines += [f"{optimum} between {lower} and {upper}", f"Gap: {report['gap']:.3g}, {ending}"]
    else:
        shown = f"{report['value']:.12g}"
        error = _rounded(report["error_bound"] + abs(float(shown) - report["value"]), "ROUND_CEILING", 2)
        lines.append(f"{optimum} {shown} (error at most {error})")
    if "action" in report:
        lines.append(f"First action: {report['action']}")
    if "vectors" in report:
        lines.append(f"Alpha vectors: {report['vectors']:,}")
    return lines


def _rounded(bound: float, direction: str, digits: int = 9) -> str:
    """A bound in a few digits, rounded outwards so that it stays true."""
    import decimal

    return f"{float(decimal.Context(digits, direction).create_decimal(bound)):.{digits}g}"
