"""Infer, from all the inputs together, the labels and the spelling of each slice value.

A slice is the set of examples that have one value in a slice column, such as `language`.
"""

from collections.abc import Iterable, Iterator, Sequence

from gate.dataframe import col
from gate.dataframe.conversion import has_fractional_part
from gate.errors import GateError
from gate.io.baseline.snapshot_file import RawSnapshot, find_set_marker
from gate.io.input_spec import InputSpec
from gate.io.matrix.model import RawMatrix
from gate.io.validation import ParsedInput, ParsedTable
from gate.metrics.markers import UNKNOWN_PREDICTION, is_marker, resolve_abstention
from gate.policy.model import SliceConfig
from gate.tasks.labels import infer_vocabulary
from gate.tasks.registry import GRADED
from gate.tasks.vocabulary import Vocabulary
from gate.text import quote_value
lazy from gate.io.baseline.snapshot import SliceValueMappings
lazy from gate.io.scores.label_order import infer_labels_from_scores
lazy from gate.io.slice_values import (
    map_to_canonical_spellings,
    map_to_ranges,
    normalize_slice_numbers,
)


def build_slice_value_mappings(
    inputs: Sequence[ParsedInput], slice_config: SliceConfig
) -> SliceValueMappings:
    """Return, for each column of `slice_config`, the slice that each value in `inputs` maps to.

    Raises:
        GateError: If two values of a declared column differ only in letter case, and the policy
            does not set `letter_case`.
    """
    mappings = {}
    for column in slice_config.columns:
        values = (value for parsed in inputs for value in _iterate_slice_values(parsed, column))
        if cuts := slice_config.cuts.get(column):
            # A table's numbers are normalized when it is parsed, but a snapshot's are not.
            numbers = {value: value for value in values} | _normalize_snapshots(inputs, column)
            ranges = map_to_ranges(numbers.values(), cuts, by_word_count=False)
            mappings[column] = {value: ranges[number] for value, number in numbers.items()}
            continue
        if lengths := slice_config.lengths.get(column):
            mappings[column] = map_to_ranges(values, lengths, by_word_count=True)
            continue
        letter_case = slice_config.letter_case
        if letter_case is None and column not in slice_config.declared_columns:
            letter_case = "keep"
        mappings[column] = map_to_canonical_spellings(values, column, letter_case)
    return mappings


def _normalize_snapshots(inputs: Sequence[ParsedInput], column: str) -> dict[str, str]:
    """Return `normalize_slice_numbers` of `column` for all the snapshots in `inputs`."""
    numbers: dict[str, str] = {}
    for parsed in inputs:
        if isinstance(parsed, RawSnapshot):
            values = list(_iterate_slice_values(parsed, column))
            numbers |= normalize_slice_numbers(parsed.matrix.name, column, values)
    return numbers


def _iterate_slice_values(parsed: ParsedInput, column: str) -> Iterator[str]:
    if isinstance(parsed, RawSnapshot):
        yield from (slice_.value for slice_ in parsed.slices if slice_.column == column)
    elif isinstance(parsed, ParsedTable):
        role = next(role for role, name in parsed.columns.slices.items() if name == column)
        yield from parsed.distinct_values.get(role, ())


def infer_shared_vocabulary(inputs: Sequence[ParsedInput], spec: InputSpec) -> Vocabulary:
    """Infer the vocabulary from the labels in `inputs`, when there is no policy to declare it.

    `spec` supplies the task and the part of the vocabulary that is already known.

    Raises:
        GateError: If the values in `inputs` cannot be a set of labels.
    """
    sources = [parsed.matrix if isinstance(parsed, RawSnapshot) else parsed for parsed in inputs]
    true_labels, predicted_labels = _collect_labels(inputs, spec)
    first_source = sources[0]
    if spec.is_unlabelled:
        assert isinstance(first_source, ParsedTable)
        labels = true_labels | _drop_built_in_abstentions(predicted_labels, spec)
        true_labels = _infer_unlabelled_classes(first_source, labels, spec)
    name = first_source.name if isinstance(first_source, RawMatrix) else first_source.table.name
    known_vocabulary = _add_snapshot_abstentions(spec.known_vocabulary, inputs)
    vocabulary = infer_vocabulary(true_labels, predicted_labels, known_vocabulary, name)

    # An array of scores probably has the order of the truth's indicator columns, so use that order.
    for source in sources:
        if isinstance(source, ParsedTable) and col.TRUTH in source.columns.indicators:
            column_labels = map(vocabulary.find_label, source.distinct_values[col.TRUTH])
            ordered_labels = dict.fromkeys([*filter(None, column_labels), *vocabulary.labels])
            vocabulary = vocabulary.replace_labels(ordered_labels)
    return vocabulary


def _add_snapshot_abstentions(vocabulary: Vocabulary, inputs: Sequence[ParsedInput]) -> Vocabulary:
    """Return `vocabulary` with the built-in abstentions that the snapshots in `inputs` contain."""
    predictions = {
        resolve_abstention(name, snapshot.labels)
        for snapshot in inputs
        if isinstance(snapshot, RawSnapshot)
        for name in snapshot.matrix.column_names or ()
    }
    if UNKNOWN_PREDICTION not in predictions:  # Every vocabulary accepts the other abstention.
        return vocabulary
    return Vocabulary(
        vocabulary.labels,
        [*vocabulary.abstain, UNKNOWN_PREDICTION],
        vocabulary.aliases,
        ignore=vocabulary.ignore,
        allows_unknown_predictions=vocabulary.allows_unknown_predictions,
    )


def _drop_built_in_abstentions(names: Iterable[str], spec: InputSpec) -> set[str]:
    """Return `names` without those that the known vocabulary of `spec` reads as a marker."""
    return {name for name in names if not is_marker(spec.known_vocabulary.find_label(name) or "")}


def _collect_labels(inputs: Sequence[ParsedInput], spec: InputSpec) -> tuple[set[str], set[str]]:
    """Return the true and the predicted labels. A label with a score column counts as true."""
    true_labels: set[str] = set()
    predicted_labels: set[str] = set()
    for source in inputs:
        if isinstance(source, RawSnapshot):
            row_names, column_names = source.matrix.get_axis_labels(spec.config, None)
            for labels, names in ((true_labels, row_names), (predicted_labels, column_names)):
                labels.update(
                    name
                    for name in names
                    if spec.task.has_confusion_matrix or not find_set_marker(name, source.labels)
                )
            continue
        if isinstance(source, RawMatrix):
            truth_axis_labels, prediction_axis_labels = source.get_axis_labels(spec.config, None)
            class_names = _drop_built_in_abstentions(truth_axis_labels, spec)
            if len(class_names) < len(truth_axis_labels):
                # The row of an abstention is empty, so a row that has examples is a class.
                class_names |= source.find_names_with_examples(spec.config)
            true_labels.update(class_names)
            predicted_labels.update(prediction_axis_labels)
            continue
        true_labels.update(source.distinct_values.get(col.TRUTH, ()))
        predicted_labels.update(source.distinct_values.get(col.PREDICTION, ()))
        if source.columns.scores:
            true_labels.update(source.columns.scores.labels)
    return true_labels, predicted_labels


def _infer_unlabelled_classes(parsed: ParsedTable, labels: set[str], spec: InputSpec) -> set[str]:
    """Return the classes of an unlabelled test set: `labels`, or else those that have scores."""
    source_name = parsed.table.name
    if spec.task is GRADED:
        raise GateError("a grade needs a truth", source_name, "leave out --no-truth")
    for label in sorted(labels):
        if not spec.known_vocabulary.is_known(label) and has_fractional_part(label):
            raise GateError(
                f"{quote_value(label)} is a score, where a label is due",
                source_name,
                "see --score-column and --prediction-column; if it is a label, list it in"
                " --id2label",
            )
    if labels or spec.known_vocabulary.labels:
        return labels
    if parsed.columns.scores:
        labels = set(infer_labels_from_scores(parsed.table, parsed.columns.scores))
    if not labels:
        hint = "for entities, give --task spans; else name the classes with --id2label"
        raise GateError("the answers name no class", source_name, hint)
    return labels
