"""`python -m bellproof` is the `bellproof` command."""

import sys

from bellproof.cli import main

if __name__ == "__main__":
    sys.exit(main())
