"""The `gate` command line, and the entry point of the GitHub Action.

Start at `main.py`, which parses the flags that `arguments.py` declares, dispatches to a command
and turns errors into exit codes. Each command has a module of its own name, with a function
`run_<name>_command` that takes the parsed arguments and returns the exit code. `check.py` is the
one to read first. `github_action.py` runs that command inside a workflow.

A command raises `GateError` for invalid usage, an invalid policy or input, or a failed write.
"""
