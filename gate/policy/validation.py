"""Build a `Policy` from a parsed tree, with the checks that a JSON Schema cannot express.

The functions that read a section record their errors in the document and continue, so that one
run reports every error. Their results are discarded if there is any.
"""

import re
from collections.abc import Container

from gate.errors import GateError
from gate.policy.costs import read_costs
from gate.policy.document import Document
from gate.policy.limits import read_confusions, read_rules, read_slice_min_support
from gate.policy.lint import find_unsupported_settings
from gate.policy.model import (
    DEFAULT_CONFIDENCE,
    DEFAULT_SLICE_MIN_SUPPORT,
    CapabilityConfig,
    DataPaths,
    InputConfig,
    Limit,
    Policy,
    SliceConfig,
    SliceSearchConfig,
)
from gate.policy.parser import Node
from gate.policy.reader import DocumentReader
from gate.policy.schema import POLICY_SCHEMA
from gate.policy.waivers import read_waivers
from gate.tasks.vocabulary import Vocabulary
from gate.text import NUMBER_PATTERN, quote_value

_CUT_POINT = re.compile(rf"\d{{4}}-\d\d-\d\d|{NUMBER_PATTERN}")
"""A value at which a slice starts: an ISO date or a number."""


def build_policy(root: Node) -> Policy:
    """Validate the tree under `root`, and return its policy.

    Raises:
        GateError: If the policy is invalid. It has a diagnostic for each problem.
    """
    document = Document(root, POLICY_SCHEMA)
    policy = _read_policy(DocumentReader(document), root.location.file)
    diagnostics = document.diagnostics
    # If the policy names no task, `--task` still can, so this check waits for the options.
    if not diagnostics and (policy.input_config.task or policy.is_unlabelled):
        diagnostics = list(find_unsupported_settings(policy))
    if diagnostics:
        raise GateError.from_diagnostics(diagnostics)
    return policy


def _read_policy(reader: DocumentReader, name: str) -> Policy:
    """Read every section, and return the policy called `name`."""
    # The vocabulary comes first, because it can add an abstention that other sections refer to.
    vocabulary = _read_vocabulary(reader)
    slice_config = _read_slice_config(reader)
    test_set = reader.get_value(("test_set",), "same")
    is_unlabelled = test_set == "unlabelled"
    return Policy(
        name=name,
        vocabulary=vocabulary,
        rules=read_rules(reader, ())._replace(confusions=read_confusions(reader)),
        slice_config=slice_config,
        show=tuple(reader.read_unique_names(("show",))),
        data_paths=_read_data_paths(reader),
        capability=_read_capability_config(reader),
        costs=read_costs(reader),
        average_without=_read_average_without(reader),
        test_set="same" if is_unlabelled else test_set,
        is_unlabelled=is_unlabelled,
        input_config=_read_input_config(reader),
        confidence=reader.get_value(("confidence",), DEFAULT_CONFIDENCE),
        waivers=read_waivers(reader, slice_config),
        settings=reader.document.values,
        label_paths=reader.label_paths,
    )


def _read_vocabulary(reader: DocumentReader) -> Vocabulary:
    """Return the vocabulary, and report each name that has two conflicting meanings.

    If `input.fallback` is not a label, it is added to `reader.abstentions`.
    """
    if "" in reader.labels:
        hint = 'for "no answer", use `abstain: [""]`'
        reader.report_error(reader.labels[""], "a label is empty", hint)
    for name in reader.abstentions.keys() & reader.labels:
        other_meaning = "retired" if name in reader.retired_labels else "an abstention"
        message = f"{quote_value(name)} is both a label and {other_meaning}"
        reader.report_error(reader.abstentions[name], message)

    aliases = _read_aliases(reader)
    reader.validate_label(reader.get_value(("positive",)), ("positive",))

    fallback_path = ("input", "fallback")
    fallback = reader.get_value(fallback_path)
    if fallback is not None and fallback not in reader.labels:
        reader.abstentions.setdefault(reader.resolve_prediction(fallback), fallback_path)
    reader.validate_label(fallback, fallback_path, allow_abstention=True)

    ignored_labels = reader.read_unique_names(("ignore",))
    for name in ignored_labels.keys() & {*reader.labels, *aliases}:
        message = f"{quote_value(name)} is both a label and ignored"
        reader.report_error(ignored_labels[name], message)

    return Vocabulary(
        reader.labels,
        reader.abstentions,
        aliases,
        ignore=[*ignored_labels, *reader.retired_labels],
        allows_unknown_predictions=reader.allows_unknown_predictions,
    )


def _read_aliases(reader: DocumentReader) -> dict[str, str]:
    """Return `aliases`, which maps other spellings to a label or an abstention."""
    aliases: dict[str, str] = reader.get_value(("aliases",), {})
    for alias, label in aliases.items():
        path = ("aliases", alias)
        reader.validate_label(label, path, allow_abstention=True)
        if alias != label and (alias in reader.labels or alias in reader.abstentions):
            message = f"the alias {quote_value(alias)} is itself a label or an abstention"
            reader.report_error(path, message, "to merge two classes, list only one of them")
    return {alias: reader.resolve_prediction(label) for alias, label in aliases.items()}


def _read_slice_config(reader: DocumentReader) -> SliceConfig:
    column_paths = reader.read_unique_names(("slices", "columns"))
    locations = {column: reader.document.locations[path] for column, path in column_paths.items()}
    return SliceConfig(
        declared_columns=locations,
        min_support=read_slice_min_support(reader),
        rules=read_rules(reader, ("slices",)),
        letter_case=reader.get_value(("slices", "letter_case")),
        cuts=_read_cut_points(reader, "cuts", locations),
        lengths=_read_cut_points(reader, "lengths", locations),
        search=_read_slice_search_config(reader),
    )


def _read_cut_points(
    reader: DocumentReader, key: str, declared_columns: Container[str]
) -> dict[str, list[str]]:
    """Return the cut points under `slices.<key>`, by column. `key` is "cuts" or "lengths"."""
    points_by_column: dict[str, list[str]] = reader.get_value(("slices", key), {})
    for column, points in points_by_column.items():
        # An entry that violated the schema is None, so each point is converted to text.
        are_points_valid = all(_CUT_POINT.fullmatch(str(point)) for point in points)
        if column not in declared_columns or not are_points_valid:
            message = "cut points are numbers or dates, for a column listed under 'columns'"
            reader.report_error(("slices", key, column), message)
    return points_by_column


def _read_slice_search_config(reader: DocumentReader) -> SliceSearchConfig:
    """Read `slices.search`, which is a boolean or an object. The search is enabled by default."""
    path = ("slices", "search")
    settings = reader.get_value(path, True)
    if isinstance(settings, bool):
        return SliceSearchConfig(is_enabled=settings)
    limit = None
    if settings.get("max_drop") is not None:
        limit = Limit(
            metric="accuracy",
            name="max_drop",
            threshold=settings["max_drop"],
            severity="fail",
            evidence="significant",
            location=reader.document.locations[*path, "max_drop"],
            key_path=path,
            min_support=DEFAULT_SLICE_MIN_SUPPORT,
        )
    return SliceSearchConfig(
        is_enabled=True,
        columns=tuple(reader.read_unique_names((*path, "columns"))),
        excluded_columns=frozenset(reader.read_unique_names((*path, "without"))),
        limit=limit,
    )


def _read_data_paths(reader: DocumentReader) -> DataPaths:
    """Read `data`. An empty value is treated as absent."""
    paths = {key: path or None for key, path in reader.get_value(("data",), {}).items()}
    if isinstance(paths.get("candidate"), list):
        paths["candidate"] = tuple(reader.read_unique_names(("data", "candidate")))
    return DataPaths(**paths)


def _read_input_config(reader: DocumentReader) -> InputConfig:
    return InputConfig(
        **reader.get_value(("input",), {}),
        positive=reader.get_value(("positive",)),
        task=reader.get_value(("task",)),
    )


def _read_capability_config(reader: DocumentReader) -> CapabilityConfig:
    exempt_labels = frozenset(reader.read_labels(("capability", "exempt")))
    settings = reader.get_value(("capability",), {}) | {"exempt": exempt_labels}
    return CapabilityConfig(**settings, location=reader.document.locations.get(("capability",)))


def _read_average_without(reader: DocumentReader) -> frozenset[str]:
    path = ("average_without",)
    excluded_labels = reader.read_labels(path)
    if reader.labels and excluded_labels.keys() >= reader.labels.keys():
        reader.report_error(path, "'average_without' leaves no label to average")
    return frozenset(excluded_labels)
