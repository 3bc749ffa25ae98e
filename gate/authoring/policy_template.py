"""Render the policy that `gate init` writes.

The input is a draft policy, which has the labels, the input settings and the slice columns, but no
limits. This module adds the limits, and the comments that explain them to the user. The section
"What `gate init` writes" of docs/reference/policy.md gives the reasons for the defaults.

The text is assembled from sections, which are separated by blank lines. A function that formats a
section returns an empty string if the policy does not need it.
"""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent

from gate.authoring.minimums import compute_safe_minimum, list_metrics_with_minimum
from gate.io.metadata import InputMetadata
from gate.metrics.definitions import METRICS, OVERALL, Target
from gate.metrics.markers import UNKNOWN_PREDICTION
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import InputConfig, Policy, SliceConfig
from gate.tasks.base import Task
from gate.tasks.registry import get_task
from gate.text import format_yaml_scalar

SCHEMA_FILE = "gate.schema.json"
"""The name of the JSON Schema file that `gate init` writes beside the policy, for editors."""

_CLASS_MAX_DROP = 0.05
"""The `max_drop` on the metrics of each class and of each slice."""

_OVERALL_MAX_DROP = 0.02
"""The `max_drop` on the metrics of the whole test set."""

_CONFIDENCE = 0.975
"""The confidence level, chosen so that recall and precision share a significance level of 5%."""

_WRAP_WIDTH = 96
"""The line length at which a list in brackets is wrapped."""

_SIGNIFICANT_EVIDENCE_SECTION = f"""\
# A drop fails if it is over its limit and too large to be chance. Each such limit takes
# a 2.5% risk of a false alarm. Floors (`min`) are judged as observed.
evidence: significant
confidence: {_CONFIDENCE}"""
_OBSERVED_EVIDENCE_SECTION = """\
# Counts within groups do not pair, and a test of chance on them would forgive large drops.
evidence: observed"""
_UNKNOWN_PREDICTIONS_TEMPLATE = """\
# Some answers are no label. {}
unknown_predictions: abstain"""
_TEST_SET_COMMENT = """\
# To let pull requests add, remove and relabel examples, and still hide no regression:
# test_set: may_change"""
_ALIASES_COMMENT = "# Other names for the labels."
_DATA_COMMENT = "# Relative to this file. Flags override them."
_INPUT_COMMENT = "# What each column holds."
_SLICE_COLUMNS_COMMENT = """\
  # Each value of these columns is a slice, which must hold up by itself. They must describe the
  # example: remove any that the model writes."""
_SLICE_SEARCH_COMMENT = (
    "  # A drop in a part of these columns, such as the long texts, only draws a warning."
)
_CAPABILITY_SECTION = """\
# Losing a class always fails. One that is barely found must be lost beyond chance.
capability: {min_recall: 0.2}"""
_CLASSES_HEADER = """\
# Floors sit safely below the worst run seen, and stop small drops from adding up.
classes:"""
_COSTS_COMMENT_TEMPLATE = """\
# To weigh errors, price them here and add `mean_cost: {{max_rise: 0}}` under `overall`.
# costs:
#   default: 1
#   {}:
#     {}: 10"""

# The remaining text is for a test set that has no ground truth.
_UNLABELLED_TEST_SET_SECTION = """\
# The inputs have no labels, so the baseline's answers are the classes.
test_set: unlabelled"""
_UNLABELLED_ACCURACY_SECTION = f"""\
# Accuracy can change only where the answers do. If too many do, the check asks for their labels.
overall:
  accuracy: {{max_drop: {_OVERALL_MAX_DROP:g}}}"""
_OVERALL_AGREEMENT_LIMIT = "agreement: {min: 0.95}"
_SLICE_AGREEMENT_LIMIT = "agreement: {min: 0.95, evidence: significant}"
_CLASS_AGREEMENT_SECTION = """\
# A class fails if it keeps too few of its answers, or gains too many, beyond chance.
each_class:
  agreement: {min: 0.85, evidence: significant}"""
_PREDICTION_RISE_LIMIT = "{max_relative_rise: 0.75, evidence: significant}"
_UNLABELLED_CAPABILITY_SECTION = """\
# Losing a class always fails, unless the baseline gives it only once or twice.
capability: {min_found: 3}"""


def render_policy_template(
    model: ModelMetrics, draft: Policy, run_metadata: Sequence[InputMetadata]
) -> str:
    """Return the YAML text of an initial policy for a test set that has ground truth.

    Args:
        model: The metrics of the model, from which the minimums are computed.
        draft: A policy that has every setting except the limits.
        run_metadata: How each run of the model was read.
    """
    task = draft.task
    # `test_set: may_change` is suggested only if ids can identify the edited examples.
    has_ids = all("id" in metadata.columns for metadata in run_metadata)
    has_grouped_counts = {"count", "group"} <= run_metadata[0].columns.keys()
    class_limits = [_format_max_drop(metric) for metric in task.class_metrics if metric != "f1"]
    slice_limits = [_format_max_drop(metric) for metric in task.leading_metrics]
    return _join_sections(
        [
            *_format_data_sections(model, draft, run_metadata),
            _TEST_SET_COMMENT if has_ids else "",
            _OBSERVED_EVIDENCE_SECTION if has_grouped_counts else _SIGNIFICANT_EVIDENCE_SECTION,
            _format_overall_section(model, draft),
            _format_block("each_class:", class_limits),
            _format_slices_section(draft.slice_config, slice_limits),
            _CAPABILITY_SECTION,
            _format_classes_section(model, task),
            _format_costs_comment(model, task),
        ]
    )


def render_unlabelled_policy_template(
    model: ModelMetrics, draft: Policy, run_metadata: Sequence[InputMetadata]
) -> str:
    """Return the YAML text of an initial policy for a test set that has no ground truth.

    Its limits are on the changes from the baseline's predictions. `model`, `draft` and
    `run_metadata` are as in `render_policy_template`.
    """
    # `draft.task` is the unlabelled variant, which supports no metric that needs ground truth.
    if get_task(draft.input_config.task).supports_metric(METRICS["accuracy"]):
        overall_section = _UNLABELLED_ACCURACY_SECTION
        frequency_metric = "predicted_rate"
        slice_limit = _format_max_drop("accuracy")
    else:
        overall_section = _format_block("overall:", [_OVERALL_AGREEMENT_LIMIT])
        frequency_metric = "span_ratio"
        slice_limit = _SLICE_AGREEMENT_LIMIT
    return _join_sections(
        [
            *_format_data_sections(model, draft, run_metadata),
            _UNLABELLED_TEST_SET_SECTION,
            overall_section,
            f"{_CLASS_AGREEMENT_SECTION}\n  {frequency_metric}: {_PREDICTION_RISE_LIMIT}",
            _format_slices_section(draft.slice_config, [slice_limit]),
            _UNLABELLED_CAPABILITY_SECTION,
        ]
    )


def _format_data_sections(
    model: ModelMetrics, draft: Policy, run_metadata: Sequence[InputMetadata]
) -> list[str]:
    """Return the sections that describe the data: the vocabulary, the input and the paths."""
    vocabulary = draft.vocabulary
    labels = _format_flow_list("labels", model.config.labels)
    sections = [f"# yaml-language-server: $schema={SCHEMA_FILE}\nversion: 1\n{labels}"]
    if abstentions := vocabulary.abstain - {UNKNOWN_PREDICTION}:
        sections.append(
            _format_flow_list("abstain", sorted(map(vocabulary.format_label, abstentions)))
        )
    if vocabulary.ignore:
        sections.append(_format_flow_list("ignore", sorted(vocabulary.ignore)))
    if _has_unknown_predictions(model) or any(
        metadata.unknown_predictions for metadata in run_metadata
    ):
        sections.append(_UNKNOWN_PREDICTIONS_TEMPLATE.format(draft.task.unknown_prediction_note))
    aliases = {format_yaml_scalar(alias): label for alias, label in vocabulary.aliases.items()}
    return [
        *sections,
        _format_mapping_section(_ALIASES_COMMENT, "aliases", aliases),
        *_format_input_sections(draft.input_config),
        _format_mapping_section(_DATA_COMMENT, "data", draft.data_paths._asdict()),
    ]


def _has_unknown_predictions(model: ModelMetrics) -> bool:
    """Return whether any run of `model` has counts for a prediction that is not a label."""
    return any(UNKNOWN_PREDICTION in run.counts.classes for run in model.runs)


def _format_input_sections(input_config: InputConfig) -> list[str]:
    """Return the top-level keys `task` and `positive`, and the `input` section with the rest."""
    settings = input_config._asdict()
    top_level_lines = []
    for key in ("task", "positive"):
        value = settings.pop(key)
        if value is not None:
            top_level_lines.append(f"{key}: {format_yaml_scalar(value)}")
    return ["\n".join(top_level_lines), _format_mapping_section(_INPUT_COMMENT, "input", settings)]


def _format_overall_section(model: ModelMetrics, draft: Policy) -> str:
    """Return `overall`, with a minimum and a `max_drop` on each of the task's main metrics."""
    task = draft.task
    metrics = [*task.leading_metrics, "macro_f1"]
    if _has_unknown_predictions(model) or draft.vocabulary.abstain - {UNKNOWN_PREDICTION}:
        metrics.append("coverage")  # The model can abstain.
    lines = []
    for metric in metrics:
        if task.supports_metric(METRICS[metric]):
            minimum = compute_safe_minimum(model, metric, OVERALL, _OVERALL_MAX_DROP)
            lines.append(f"{metric}: {{min: {minimum:g}, max_drop: {_OVERALL_MAX_DROP:g}}}")
    return _format_block("overall:", lines)


def _format_classes_section(model: ModelMetrics, task: Task) -> str:
    """Return `classes`, with the minimums of each class of `model`."""
    lines = [
        f"{format_yaml_scalar(label)}: {_format_class_limits(model, task, label)}"
        for label in model.config.labels
    ]
    return _format_block(_CLASSES_HEADER, lines)


def _format_class_limits(model: ModelMetrics, task: Task, label: str) -> str:
    """Return the minimums of the class `label`, or a limit that allows it to have no examples."""
    if not model.get_class_counts(label).support:
        return "{support: {min: 0}}  # has no examples"
    limits = []
    for metric in list_metrics_with_minimum(task):
        minimum = compute_safe_minimum(model, metric, Target(label), _CLASS_MAX_DROP)
        limits.append(f"{metric}: {{min: {minimum:g}}}")
    return "{" + ", ".join(limits) + "}"


def _format_slices_section(slice_config: SliceConfig, overall_limits: Sequence[str]) -> str:
    """Return `slices`. `overall_limits` are the formatted limits that each slice must meet."""
    lines = []
    if slice_config.declared_columns:
        lines += [_SLICE_COLUMNS_COMMENT, "  columns:"]
        lines += [f"    - {format_yaml_scalar(column)}" for column in slice_config.declared_columns]
        lines.append(f"  min_support: {slice_config.min_support}")
        if slice_config.letter_case:
            lines.append(f"  letter_case: {slice_config.letter_case}")
        lines.append("  overall:")
        lines += [f"    {limit}" for limit in overall_limits]
    if slice_config.search.columns:
        search_columns = _format_flow_list("columns", slice_config.search.columns)
        lines += [_SLICE_SEARCH_COMMENT, "  search:", indent(search_columns, "    ")]
    return "\n".join(["slices:", *lines]) if lines else ""


def _format_costs_comment(model: ModelMetrics, task: Task) -> str:
    """Return a commented-out example of `costs` for the rarest class that has examples."""
    supports = {label: model.get_class_counts(label).support for label in model.config.labels}
    present_labels = [label for label, support in supports.items() if support]
    rarest_label = min(present_labels, key=lambda label: supports[label])
    return _COSTS_COMMENT_TEMPLATE.format(task.cost_keys[0], format_yaml_scalar(rarest_label))


def _format_max_drop(metric: str) -> str:
    """Return the `max_drop` limit on `metric` for a class or a slice."""
    return f"{metric}: {{max_drop: {_CLASS_MAX_DROP:g}}}"


def _format_mapping_section(
    comment: str, name: str, values: Mapping[str, str | Sequence[str] | None]
) -> str:
    """Return the section `name` below `comment`, with each of `values` that is not None.

    The keys of `values` are written as they are, so they must be valid YAML scalars.
    """
    lines = []
    for key, value in values.items():
        if isinstance(value, str):
            lines.append(f"  {key}: {format_yaml_scalar(value)}")
        elif value is not None:
            lines.append(indent(_format_flow_list(key, value), "  "))
    return "\n".join([comment, f"{name}:", *lines]) if lines else ""


def _format_block(header: str, lines: Iterable[str]) -> str:
    """Return `header`, followed by `lines` indented by one level."""
    return "\n".join([header, *(f"  {line}" for line in lines)])


def _format_flow_list(key: str, items: Iterable[str]) -> str:
    """Return `key` and its `items` as `key: [a, b]`, wrapped at `_WRAP_WIDTH`."""
    lines = [f"{key}: ["]
    for item in map(format_yaml_scalar, items):
        if len(lines[-1]) + len(item) > _WRAP_WIDTH:
            lines[-1] = lines[-1].rstrip()
            lines.append("  ")
        lines[-1] += f"{item}, "
    return "\n".join(lines).removesuffix(", ") + "]"


def _join_sections(sections: Iterable[str]) -> str:
    return "\n\n".join(section for section in sections if section) + "\n"
