"""The options of a check. Each is both a command-line flag and a Python keyword argument.

An option is a key of one of the TypedDicts below, annotated with its `Flag`. The argument parser
and the sign-off record are generated from these declarations.
"""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any, NamedTuple, TypedDict, get_args

from gate.errors import GateError
from gate.policy.lint import find_unsupported_settings
from gate.policy.model import COLUMN_ROLES, SCALES, InputConfig, Policy
from gate.tasks.graded import parse_pass_mark
from gate.tasks.registry import DEFAULT_TASK, GRADED, TASKS
from gate.text import format_list, quote_value

# The titles of the argument groups in --help.
TABLES_GROUP = "tables, where the policy does not say"
SCORES_GROUP = "scores, likewise"
MATRICES_GROUP = "matrices, likewise"
GRADES_GROUP = "graded evaluations, likewise"
PRE_MERGE_GROUP = "pre-merge"
ADVANCED_GROUP = "seldom needed"
GENERAL_GROUP = ""


class Flag(NamedTuple):
    """How an option appears on the command line."""

    group: str
    """The title of its argument group in --help."""
    metavar_or_choices: str | tuple[str, ...] | None
    """The metavar, or a tuple of the choices, or None for a flag that takes no value."""
    help: str
    is_repeatable: bool = False


def _build_column_flag(content: str) -> Flag:
    return Flag(TABLES_GROUP, "NAME", f"the column that holds the {content}")


class ReadOptions(TypedDict, total=False):
    """The options that determine how an input is read."""

    truth: Annotated[Any, Flag(TABLES_GROUP, "FILE", "gold labels kept apart from the predictions")]
    id_column: Annotated[str | None, _build_column_flag("id")]
    truth_column: Annotated[str | None, _build_column_flag("truth")]
    prediction_column: Annotated[str | None, _build_column_flag("prediction")]
    count_column: Annotated[str | None, _build_column_flag("count")]
    group_column: Annotated[str | None, _build_column_flag("group")]
    weight_column: Annotated[str | None, _build_column_flag("weight")]
    task: Annotated[str | None, Flag(TABLES_GROUP, tuple(TASKS), f"default: {DEFAULT_TASK.name}")]
    separator: Annotated[
        str | None, Flag(TABLES_GROUP, "TEXT", "what joins several labels in one cell")
    ]
    scores: Annotated[
        str | None,
        Flag(SCORES_GROUP, "NAME", "columns such as 'prob_{label}', or one column of lists"),
    ]
    score_column: Annotated[
        str | None, Flag(SCORES_GROUP, "NAME", "of two labels, the score of the positive one")
    ]
    top_score_column: Annotated[
        str | None, Flag(SCORES_GROUP, "NAME", "the score of the predicted label")
    ]
    scale: Annotated[
        str | None, Flag(SCORES_GROUP, SCALES, "what the scores are, if they are not probabilities")
    ]
    threshold: Annotated[
        Any, Flag(SCORES_GROUP, "T", "a probability, or a JSON or YAML file of one for each label")
    ]
    capability_column: Annotated[
        str | None,
        Flag(GRADES_GROUP, "NAME", "the column that holds each item's subject, task or test"),
    ]
    grade_column: Annotated[
        str | None,
        Flag(GRADES_GROUP, "NAME", "the column, metric or scorer that says whether it passed"),
    ]
    pass_mark: Annotated[
        Any, Flag(GRADES_GROUP, "MARK", "the least grade that passes: 0.8, or '4 of 5'")
    ]
    filter: Annotated[
        str | None,
        Flag(GRADES_GROUP, "NAME", "of lm-evaluation-harness, where a log holds several"),
    ]
    provider: Annotated[str | None, Flag(GRADES_GROUP, "NAME", "of promptfoo, likewise")]
    prompt: Annotated[str | None, Flag(GRADES_GROUP, "LABEL", "of promptfoo, likewise")]
    matrix: Annotated[
        str | None, Flag(MATRICES_GROUP, "PATH", "where it is in a JSON file that holds several")
    ]
    truth_axis: Annotated[
        str | None, Flag(MATRICES_GROUP, ("rows", "columns"), "where the file does not say")
    ]
    positive: Annotated[
        Any, Flag(MATRICES_GROUP, "LABEL", "of two labels, the one that TP and a score are about")
    ]


class EvaluationOptions(ReadOptions, total=False):
    """The options of every command that evaluates a candidate under a policy."""

    baseline_threshold: Annotated[Any, Flag(SCORES_GROUP, "T", "where it differs from --threshold")]
    allow_loosening: Annotated[
        bool,
        Flag(
            PRE_MERGE_GROUP,
            None,
            "approve a looser policy, edits that could hide a drop, or a perfect model",
        ),
    ]
    as_of: Annotated[
        date | str | None,
        Flag(ADVANCED_GROUP, "DATE", "the day for waivers; default: today in UTC"),
    ]


class CheckOptions(EvaluationOptions, total=False):
    """The keyword arguments of `gate.check`."""

    show: Annotated[
        list[str] | None,
        Flag(GENERAL_GROUP, "COLUMN", "print it beside broken examples", is_repeatable=True),
    ]
    no_baseline: Annotated[
        bool, Flag(ADVANCED_GROUP, None, "judge a first model on absolute limits")
    ]
    baseline_column: Annotated[str | None, _build_column_flag("baseline's prediction")]
    candidate_column: Annotated[str | None, _build_column_flag("candidate's prediction")]
    baseline_scores: Annotated[
        str | None, Flag(SCORES_GROUP, "NAME", "where one file holds both models' scores")
    ]


class AcceptOptions(EvaluationOptions, total=False):
    """The options of `gate accept`."""

    base_ref: Annotated[
        str | None, Flag(PRE_MERGE_GROUP, "REF", "judge against the baseline at this git ref")
    ]


class RunOptions(CheckOptions, total=False):
    """The options of the command `gate check`, which adds those that involve git."""

    base_ref: Annotated[
        str | None,
        Flag(
            PRE_MERGE_GROUP, "REF", "fail if the policy or baseline is looser than at this git ref"
        ),
    ]
    new_baseline: Annotated[
        bool, Flag(PRE_MERGE_GROUP, None, "judge against the working tree's baseline")
    ]


def get_flags(options_type: type) -> dict[str, Flag]:
    """Return the `Flag` of each option in the TypedDict `options_type`, by option name."""
    flags = {}
    for name, annotation in options_type.__annotations__.items():
        _, flag = get_args(annotation)
        flags[name] = flag
    return flags


def format_flag(option: str) -> str:
    """Return the command-line flag for `option`, such as `--id-column` for `id_column`."""
    return f"--{option.replace('_', '-')}"


def select_options(arguments: Mapping[str, Any], options_type: type) -> Any:
    """Return the entries of a command's parsed `arguments` that `options_type` declares."""
    return {name: arguments[name] for name in options_type.__annotations__}


def reject_unknown_options(options: Mapping[str, Any], options_type: type) -> None:
    """Raise TypeError if `options` has a key that `options_type` lacks, such as a misspelt one."""
    if unknown_names := options.keys() - options_type.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown_names)!r}")


def get_column_option(options: Mapping[str, Any], role: str) -> str | None:
    """Return the column that `options` names for `role`, or None if it names none.

    The name is converted to a string, since a dataframe's columns may be integers.
    """
    column = options.get(f"{role}_column")
    return None if column is None else str(column)


def build_input_config(policy: Policy | None, options: Mapping[str, Any]) -> InputConfig:
    """Return the `input` section of `policy`, or the defaults, overridden by `options`.

    A grade, a capability or a pass mark selects the graded task.

    Raises:
        GateError: If an option is not one of its choices, the pass mark differs from the policy's,
            or a setting of the graded task is combined with another task.
    """
    overrides = _collect_config_overrides(options)
    config = policy.input_config if policy else InputConfig()
    _require_same_pass_mark(config.pass_mark, overrides["pass_mark"])
    if overrides["scores"] or overrides["score"] or overrides["top_score"]:
        # These three are alternatives, so an option for any of them replaces all of the policy's.
        config = config._replace(scores=None, score=None, top_score=None)
    config = config._replace(
        **{key: value for key, value in overrides.items() if value is not None}
    )
    if not (config.grade or config.capability or config.pass_mark):
        return config
    if config.task not in (None, GRADED.name):
        raise GateError(f"a grade and a capability have no meaning where the task is {config.task}")
    return config._replace(task=GRADED.name)


def _collect_config_overrides(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the string that `options` sets for each `InputConfig` field, or None if unset."""
    overrides = {
        role: get_column_option(options, role)
        for role in (*COLUMN_ROLES, "score", "top_score", "capability", "grade")
    }
    # The option `truth` is the ground truth's file, whereas the field `truth` is a column name.
    for key in (ReadOptions.__annotations__.keys() & InputConfig._fields) - {"truth"}:
        value = options.get(key)
        overrides[key] = None if value is None else str(value)
    for key, flag in get_flags(ReadOptions).items():
        if isinstance(flag.metavar_or_choices, tuple) and overrides[key] not in (
            None,
            *flag.metavar_or_choices,
        ):
            raise GateError(f"{key} must be one of {format_list(flag.metavar_or_choices)}")
    return overrides


def _require_same_pass_mark(policy_mark: str | None, option_mark: str | None) -> None:
    """Raise GateError if either pass mark is invalid, or if both are set and they differ."""
    marks = {parse_pass_mark(mark) for mark in (policy_mark, option_mark) if mark is not None}
    if len(marks) > 1:
        raise GateError(
            f"the policy's pass mark is {policy_mark}, not {quote_value(option_mark)}",
            hint="a stored baseline was graded at the policy's, so change it there",
        )


def apply_task_option(policy: Policy, options: Mapping[str, Any]) -> Policy:
    """Return `policy` with the task that `options` select, if they select one.

    Raises:
        GateError: If `options` are invalid, or the policy has settings that the task does not
            support.
    """
    task = build_input_config(policy, options).task
    policy = policy._replace(input_config=policy.input_config._replace(task=task))
    if diagnostics := list(find_unsupported_settings(policy)):
        raise GateError.from_diagnostics(diagnostics)
    return policy


def get_utc_date() -> date:
    """Return today's date in UTC."""
    return datetime.now(UTC).date()


def parse_date(value: date | str | None, location: str = "--as-of") -> date:
    """Return `value`, a date or an ISO 8601 string, as a date. None means today in UTC.

    Raises:
        GateError: At `location`, if `value` is not a date.
    """
    if value is None:
        return get_utc_date()
    try:
        return datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise GateError(f"'{value}' is not a date", location, "write it as YYYY-MM-DD") from None
