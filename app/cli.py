"""The `bellproof` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from bellproof import __version__
from bellproof.commands import check, solve, verify
from bellproof.terminal import one_line, write_utf8

COMMANDS = {"verify": verify, "check": check, "solve": solve}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="bellproof",
        description="Is this formula, number or code right? For stochastic control and RL.",
        epilog="Exit status: 0 all is as claimed, 1 something isn't or is undecided, 2 bad usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"bellproof {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        summary = (command.__doc__ or "").partition("\n")[0]
        command.add_arguments(subparsers.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(argv)
    write_utf8()
    try:
        status = COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as after `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print(f"bellproof {arguments.command}: {one_line(str(error))}", file=sys.stderr)
        return 2
    except MemoryError:
        print(f"bellproof {arguments.command}: there isn't enough memory for this input.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
