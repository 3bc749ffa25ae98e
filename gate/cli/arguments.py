"""Declare the commands and flags of `gate`.

Flags that exist only on the command line are declared here. Those that are also keywords of the
Python API are declared in `gate.io.options`, and are added from there.
"""

import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn, override

from gate.errors import GateError
from gate.io.options import (
    ADVANCED_GROUP,
    GENERAL_GROUP,
    GRADES_GROUP,
    MATRICES_GROUP,
    PRE_MERGE_GROUP,
    SCORES_GROUP,
    TABLES_GROUP,
    AcceptOptions,
    Flag,
    ReadOptions,
    RunOptions,
    format_flag,
    get_flags,
)
from gate.io.output import write_stdout
from gate.io.request import DEFAULT_POLICY
from gate.io.sources import list_part_files
from gate.render import FORMATS
from gate.version import __version__

_SCORE_FORMATS = ("text", "json", "markdown", "html")

_DESCRIPTION = "Fail the build when a classifier loses a class, even if its accuracy rises."
_EXIT_CODES_HELP = "exit codes: 0 pass, 1 fail, 2 could not judge, 3 too little evidence to tell"
_COMPARISON_USAGE = "[-p POLICY] [-b BASELINE...] [-c CANDIDATE...] [options]"

_OPTION_GROUP_TITLES = (
    GENERAL_GROUP,
    PRE_MERGE_GROUP,
    ADVANCED_GROUP,
    TABLES_GROUP,
    SCORES_GROUP,
    GRADES_GROUP,
    MATRICES_GROUP,
)
"""The sections of `--help`, in order. `GENERAL_GROUP` is empty: it is argparse's default one."""


class _GateArgumentParser(ArgumentParser):
    """A parser that raises GateError for invalid usage, or if it cannot print its help."""

    @override
    def _print_message(self, message: str, file: object = None) -> None:
        # Only the help and the version are printed, so `file` is always standard output.
        write_stdout(message)

    @override
    def error(self, message: str) -> NoReturn:
        raise GateError(message, hint=f"see `{self.prog} --help` for its usage")


class _StoreOnceAction(Action):
    """Store the value of a flag, and reject a second occurrence of the flag.

    argparse's default is that the last occurrence wins. A script could then evaluate a different
    file from the one that its reader expects.
    """

    @override
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None
    ) -> None:
        seen_destinations = vars(namespace).setdefault("_seen_destinations", set())
        if self.dest in seen_destinations:
            parser.error(f"{'/'.join(self.option_strings)} is given twice")
        seen_destinations.add(self.dest)
        setattr(namespace, self.dest, values)


class _Command(NamedTuple):
    """The declaration of a subcommand."""

    add_arguments: Callable[[ArgumentParser], None]
    usage: str
    """The part of the usage line that follows the name of the command."""
    description: str


def build_parser(command_name: str = "") -> ArgumentParser:
    """Return the parser of the `gate` command line.

    If `command_name` is a command, the other commands are omitted, which saves start-up time.
    """
    parser = _GateArgumentParser(prog="gate", description=_DESCRIPTION, epilog=_EXIT_CODES_HELP)
    parser.add_argument("--version", action="version", version=f"capability-gate {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    names = [command_name] if command_name in _COMMANDS else list(_COMMANDS)
    for name in names:
        command = _COMMANDS[name]
        subparser = subparsers.add_parser(
            name,
            help=command.description,
            description=command.description,
            usage=f"gate {name} {command.usage}",
            allow_abbrev=False,
        )
        subparser.register("action", None, _StoreOnceAction)  # None is the default action.
        command.add_arguments(subparser)
    return parser


def parse_flags_separately(argv: Sequence[str]) -> list[Namespace]:
    """Parse each flag of an invalid command line by itself, and return a result for each valid one.

    `argv` starts with the name of a command. argparse stops at the first error, so parsing all of
    `argv` at once would hide the other flags.
    """
    command_name = argv[0]
    parser = build_parser(command_name)
    flag_indices = [index for index, argument in enumerate(argv) if argument.startswith("-")]
    namespaces = []
    for start, end in pairwise([*flag_indices, len(argv)]):
        if argv[start].startswith(("-h", "--help")):
            continue  # It would print the help and exit with 0.
        with suppress(GateError):
            namespaces.append(parser.parse_known_args([command_name, *argv[start:end]])[0])
    return namespaces


def reject_ambiguous_wildcards(arguments: Namespace) -> None:
    """Raise GateError if a predictions path in `arguments` is a glob that matches several files.

    Call it on Windows only. Its shells do not expand wildcards, so a glob could mean either
    several runs (one for each training seed) or the part files (shards) of one run.
    """
    for name in ("files", "baseline", "candidate"):
        paths = getattr(arguments, name, None)
        # The value is None if the flag is absent. For `init --baseline`, it is one output path.
        if not isinstance(paths, list):
            continue
        for path in paths:
            if not os.path.exists(path) and len(list_part_files(path) or ()) > 1:
                hint = (
                    "for several runs, name each file; for the parts of one run, name their folder,"
                    " or write the wildcard under `data` in the policy"
                )
                raise GateError("on Windows, a wildcard could mean two things", path, hint)


def _add_init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="the model's predictions; several are several runs"
    )
    parser.add_argument(
        "-b", "--baseline", metavar="FILE", help="where to store them: .csv, .parquet or .json"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", default=DEFAULT_POLICY, help="default: %(default)s"
    )
    parser.add_argument("--force", action="store_true", help="replace these files if they exist")
    parser.add_argument(
        "--no-truth", action="store_true", help="the inputs have no labels: compare the answers"
    )
    label_group = parser.add_argument_group("labels, and answers that are none")
    label_group.add_argument(
        "--abstain", metavar="TEXT", action="append", default=[], help='one that means "no answer"'
    )
    label_group.add_argument(
        "--ignore",
        metavar="TEXT",
        action="append",
        default=[],
        help="a truth whose rows to leave out",
    )
    label_group.add_argument(
        "--id2label",
        metavar="FILE",
        help="a model's config.json, whose names the numbered labels get",
    )
    _add_api_options(parser, ReadOptions)


def _add_check_arguments(parser: ArgumentParser) -> None:
    parser.epilog = _EXIT_CODES_HELP
    _add_comparison_inputs(parser)
    _add_report_arguments(parser, tuple(FORMATS))
    parser.add_argument(
        "--flips",
        metavar="FILE",
        help="write every broken or fixed example (.csv .tsv .jsonl .parquet)",
    )
    sign_off_group = parser.add_argument_group("sign-off")
    sign_off_group.add_argument(
        "--record", metavar="FILE", help="write an in-toto Statement of the verdict"
    )
    sign_off_group.add_argument("--approver", metavar="NAME", help="who signs off")
    sign_off_group.add_argument(
        "--artifact",
        metavar="MODEL",
        action="append",
        default=[],
        help="a file or folder that the record vouches for",
    )
    _add_api_options(parser, RunOptions)


def _add_accept_arguments(parser: ArgumentParser) -> None:
    _add_comparison_inputs(parser)
    parser.add_argument(
        "--raise-floors", action="store_true", help="also raise the policy's floors, in place"
    )
    parser.add_argument("--force", action="store_true", help="write it even if it does not pass")
    _add_api_options(parser, AcceptOptions)


def _add_score_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("-p", "--policy", metavar="FILE", help="default: take labels from the data")
    _add_report_arguments(parser, _SCORE_FORMATS)
    _add_api_options(parser, ReadOptions)


def _add_lint_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policies", metavar="POLICY", nargs="+")


def _add_schema_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", choices=("policy", "report"))


def _add_verify_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("record", metavar="RECORD")


def _add_comparison_inputs(parser: ArgumentParser) -> None:
    """Add the flags that name the policy, the baseline and the candidate."""
    parser.add_argument(
        "-p", "--policy", metavar="FILE", default=DEFAULT_POLICY, help="default: %(default)s"
    )
    parser.add_argument(
        "-b", "--baseline", metavar="FILE", nargs="+", help="default: the policy's data.baseline"
    )
    parser.add_argument(
        "-c",
        "--candidate",
        metavar="FILE",
        nargs="+",
        help="one for each run; default: data.candidate",
    )


def _add_report_arguments(parser: ArgumentParser, format_names: tuple[str, ...]) -> None:
    """Add `--format` and `--output`, for the report formats in `format_names`."""
    # The explicit "store" bypasses `_StoreOnceAction`, so the last --format wins. A caller can
    # therefore override the format in a stored command line, such as that of a hook.
    parser.add_argument(
        "--format", action="store", choices=format_names, default="text", help="of standard output"
    )
    suffixes = " ".join(FORMATS[name].suffix for name in format_names)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        action="append",
        default=[],
        help=f"also write the format that the suffix names ({suffixes}); repeatable",
    )


def _add_api_options(parser: ArgumentParser, options_type: type) -> None:
    """Add a flag for each key of `options_type`, which is a TypedDict from `gate.io.options`."""
    flags = get_flags(options_type)
    for title in _OPTION_GROUP_TITLES:
        group = parser.add_argument_group(title) if title else parser
        for name, flag in flags.items():
            if flag.group == title:
                group.add_argument(format_flag(name), help=flag.help, **_build_value_keywords(flag))


def _build_value_keywords(flag: Flag) -> dict[str, Any]:
    """Return the keywords of `add_argument` that make `flag` a switch, a choice or a free value."""
    if flag.metavar_or_choices is None:
        return {"action": "store_true"}
    if isinstance(flag.metavar_or_choices, tuple):
        return {"choices": flag.metavar_or_choices}
    return {"metavar": flag.metavar_or_choices, "action": "append" if flag.is_repeatable else None}


_COMMANDS = {
    "init": _Command(
        _add_init_arguments,
        usage="FILE... [-b BASELINE] [options]",
        description="write a policy, and store the baseline",
    ),
    "check": _Command(
        _add_check_arguments,
        usage=_COMPARISON_USAGE,
        description="judge a candidate against a policy and a baseline",
    ),
    "accept": _Command(
        _add_accept_arguments,
        usage=_COMPARISON_USAGE,
        description="make the candidate the baseline, if it passes",
    ),
    "score": _Command(
        _add_score_arguments,
        usage="FILE [options]",
        description="report on one model; its JSON serves as a baseline",
    ),
    "lint": _Command(_add_lint_arguments, usage="POLICY...", description="validate policies"),
    "schema": _Command(
        _add_schema_arguments, usage="{policy,report}", description="print a JSON Schema"
    ),
    "verify": _Command(
        _add_verify_arguments, usage="RECORD", description="re-check a sign-off record"
    ),
}
"""The subcommands, in the order in which `gate --help` lists them."""
