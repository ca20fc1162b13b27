"""Prove the claims, then test the solvers against them."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="ID | TOPIC | FILE.py",
        help="a claim or property, a topic (bandits, estimation, mdp, learning, lq, pomdp), or a file of "
        "your own claims; with none, everything that comes with bellproof",
    )
    parser.add_argument(
        "--format", choices=["text", "json", "markdown", "latex"], default="text", type=str.lower
    )
    parser.add_argument("--steps", action="store_true", help="in text, show every derivation line by line")
    parser.add_argument("--claims-only", action="store_true", help="prove, and leave out the solvers' tests")
    parser.add_argument("--list", action="store_true", help="show the ids and titles, and run nothing")


def run(arguments: argparse.Namespace) -> int:
    from bellproof.report import documents, findings, overview, selection

    chosen = selection.select(arguments.targets, properties=not arguments.claims_only)
    if arguments.list:
        print(documents.listing(chosen, arguments.format))
        return 0
    found = findings.run(chosen)
    if arguments.format == "text":
        overview.show(found, steps=arguments.steps)
    else:
        print(documents.report(found, arguments.format))
    return 0 if found.ok else 1
