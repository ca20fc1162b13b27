"""One module a subcommand. Each has `add_arguments` and `run`, and imports its libraries inside `run`."""
