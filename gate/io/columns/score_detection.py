"""Find the columns that hold a model's scores.

Scores are in one column, or in one column per label. In the second case a pattern such as
`prob_{label}` describes the names, and the bare pattern `{label}` means that each name is just the
label. A pattern that nothing declares is accepted only if its columns hold probabilities, or if it
is conventional and a scale is declared.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from gate.dataframe import col, operations
from gate.dataframe.conversion import Row, has_fractional_part, parse_number
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError, GateError
from gate.io.columns.cell_statistics import canonicalize_cell, is_pandas_index_name
from gate.io.columns.names import (
    CONVENTIONAL_NAMES,
    LABEL_PLACEHOLDER,
    describe_header,
    find_columns_by_name,
    is_conventional_name,
    normalize_column_name,
)
from gate.io.columns.scores import ScoreColumns
from gate.io.input_spec import InputSpec
from gate.tasks.vocabulary import MAX_LABELS
from gate.text import canonicalize_literal, format_list, normalize_text, quote_value

_LIST_COLUMN_NAME_REGEX = re.compile(r".*(scores|probs|probas?|probabilit(y|ies)|logits)|")
"""The normalized name of a column that may hold lists of scores. The empty name matches too."""
_SCORE_PREFIX_REGEX = re.compile(
    r"(?i)(?:.*[\W_])?(?:prob[a-z]*|scores?|logits?|pred|p)[\W_]|p(?=\d)"
)
"""A conventional prefix before the label, as in `prob_cat` or `p0`."""
_SCORE_SUFFIX_REGEX = re.compile(r"(?i)[\W_](?:prob[a-z]*|scores?|logits?|pred)")
"""A conventional suffix after the label, as in `cat_score`."""

_SAMPLE_ROW_COUNT = 20
"""The number of rows that are parsed to recognize probabilities, or lists of labels."""
_NUMERIC_SAMPLE_ROW_COUNT = 5
"""The number of rows that show a column to be numeric although its first cell is invalid."""
_PROBABILITY_TOLERANCE = 0.05
"""How far a probability may exceed 1, and how far a row's sum may differ from 1."""
_PATTERN_LABEL_COUNT = 3
"""The number of labels that are looked for in the column names, to derive patterns."""
_MAX_PATTERNS = 20


def find_score_columns(
    table: Table, unassigned_columns: Mapping[int, str], truth_index: int | None, spec: InputSpec
) -> ScoreColumns | None:
    """Return the declared or detected score columns, or None if there are none.

    Args:
        table: The table to inspect.
        unassigned_columns: The names of the columns that have no role yet, by index.
        truth_index: The index of a column of single true labels, or None. Without a policy, its
            values are the labels to look for in the column names.
        spec: The input that the table belongs to.

    Raises:
        AmbiguousInputError: If several patterns fit, or columns are named like scores but do not
            hold probabilities.
        GateError: If a declared column or the column of a label is missing.
    """
    config = spec.config
    if config.scores and LABEL_PLACEHOLDER in config.scores:
        scores = _match_pattern(table, unassigned_columns, config.scores, spec)
        _require_all_labels(table, scores, spec)
        return scores
    if config.scores:
        return _build_list_scores(table, _locate_declared_column(table, config.scores), spec)
    if config.score:
        return ScoreColumns(
            "positive_label", config.score, (_locate_declared_column(table, config.score),)
        )
    if config.top_score:
        index = _locate_declared_column(table, config.top_score)
        return ScoreColumns("top", config.top_score, (index,))
    if config.scores == "" or not table.head:
        return None
    return _detect_undeclared_scores(table, unassigned_columns, truth_index, spec)


def _locate_declared_column(table: Table, name: str) -> int:
    matches = find_columns_by_name(list(map(normalize_text, table.header)), name)
    if not matches:
        message = f"there is no column {quote_value(name)} for the scores"
        raise GateError(message, table.name, describe_header(table.header))
    return matches[0]


def _detect_undeclared_scores(
    table: Table, unassigned_columns: Mapping[int, str], truth_index: int | None, spec: InputSpec
) -> ScoreColumns | None:
    """Look for an unnamed array, then for one column of lists, then for one column per label."""
    header = list(map(normalize_text, table.header))
    if len(header) > 1 and not any(header):
        return ScoreColumns("per_label", "", tuple(range(len(header))))
    if header == [""] and spec.config.positive and _has_fractional_values(table, 0):
        return ScoreColumns("positive_label", "", (0,))

    first_cells = {index: table.head[0][index].strip() for index in unassigned_columns}
    list_indices = [
        index
        for index, name in unassigned_columns.items()
        if _LIST_COLUMN_NAME_REGEX.fullmatch(normalize_column_name(name))
        and re.match(r"[\[{].*\d", first_cells[index])
    ]
    if len(list_indices) == 1:
        return _build_list_scores(table, list_indices[0], spec)

    numeric_columns = {
        index: name
        for index, name in unassigned_columns.items()
        if _is_numeric_cell(first_cells[index]) or _has_mostly_numbers(table, index)
    }
    return _detect_per_label_scores(table, numeric_columns, truth_index, spec)


def _build_list_scores(table: Table, column_index: int, spec: InputSpec) -> ScoreColumns:
    """Describe the column at `column_index`, each of whose cells holds a score for every label."""
    return ScoreColumns(
        "per_label",
        normalize_text(table.header[column_index]),
        (column_index,),
        label_column_index=_find_score_label_column(table, column_index, spec),
        is_list_column=True,
    )


def _find_score_label_column(table: Table, score_index: int, spec: InputSpec) -> int | None:
    """Return the index of the column that lists the labels of the scores, or None.

    Some tools sort each row's scores, and write their labels in the same order to another column.
    """
    score_count = len(re.findall(r"[-\d.e]+", table.head[0][score_index])) if table.head else 0
    if score_count < 2:
        return None

    def is_label_list(cell: str) -> bool:
        labels = re.findall(r"""["']([^"']*)["']""", cell) if cell.startswith("[") else []
        if len(labels) != score_count:
            return False
        return spec.vocabulary is None or all(map(spec.is_label, labels))

    header = list(map(normalize_text, table.header))
    sample_rows = table.head[:_SAMPLE_ROW_COUNT]
    matches = [
        index
        for index in range(len(header))
        if all(is_label_list(row[index]) for row in sample_rows)
    ]
    matches = [index for index in matches if header[index] == "labels"] or matches
    if len(matches) > 1:
        names = [header[index] for index in matches]
        message = f"columns {format_list(names)} could each label the scores"
        raise GateError(message, table.name, "name the one that does `labels`")
    return matches[0] if matches else None


def _detect_per_label_scores(
    table: Table, numeric_columns: Mapping[int, str], truth_index: int | None, spec: InputSpec
) -> ScoreColumns | None:
    """Return the columns that name the labels under one pattern and hold their scores, or None."""
    matches = _list_pattern_matches(table, numeric_columns, truth_index, spec)
    valid_matches = [
        scores
        for scores in matches
        if (spec.config.scale and _is_conventional_pattern(scores.name))
        or _are_probabilities(table, scores, spec)
    ]
    if valid_matches:
        best_match = _choose_best_match(table, valid_matches)
        _require_all_labels(table, best_match, spec)
        return best_match

    for scores in matches:
        if _is_conventional_pattern(scores.name):
            _require_all_labels(table, scores, spec)
            raise AmbiguousInputError(
                f"the columns {quote_value(scores.name)} are not probabilities that sum to one",
                table.name,
                "if they are logits or log probabilities, say so with --scale or `input.scale`;"
                " if they are other scores, name them with --scores or `input.scores`",
                scores=scores.name,
            )
    return None


def _list_pattern_matches(
    table: Table, numeric_columns: Mapping[int, str], truth_index: int | None, spec: InputSpec
) -> list[ScoreColumns]:
    """Return the columns of each plausible pattern, starting with the one with the most labels.

    A pattern is plausible if it matches several labels, and either matches more than half of all
    labels or has a conventional prefix.
    """
    if spec.vocabulary:
        labels = list(spec.vocabulary.labels)
    elif truth_index is not None:
        labels = sorted({normalize_text(row[truth_index]) for row in table.head})
    else:
        labels = []
    matches = []
    for pattern in _derive_patterns(numeric_columns.values(), labels):
        scores = _match_pattern(table, numeric_columns, pattern, spec)
        covers_majority = len(scores.labels) > len(labels) / 2
        if len(scores.labels) > 1 and (covers_majority or _SCORE_PREFIX_REGEX.match(pattern)):
            matches.append(scores)
    if spec.vocabulary is None and truth_index is not None and not spec.config.scale:
        matches = [_drop_non_label_columns(table, scores, truth_index, spec) for scores in matches]
    return sorted(matches, key=lambda scores: -len(scores.labels))


def _derive_patterns(names: Iterable[str], labels: Sequence[str]) -> list[str]:
    """Return the patterns that would make one of `names` the column of one of the first `labels`.

    If no labels are known, a name's pattern consists of its conventional prefix, if it has one.
    """
    patterns = []
    for name in names:
        for label in labels[:_PATTERN_LABEL_COUNT]:
            if name.endswith(label):
                patterns.append(name.removesuffix(label) + LABEL_PLACEHOLDER)
            elif name.startswith(label):
                patterns.append(LABEL_PLACEHOLDER + name.removeprefix(label))
        if not labels:
            prefix_match = _SCORE_PREFIX_REGEX.match(name)
            prefix = prefix_match[0] if prefix_match else ""
            patterns.append(prefix + LABEL_PLACEHOLDER)
    return list(dict.fromkeys(patterns))[:_MAX_PATTERNS]


def _match_pattern(
    table: Table, columns: Mapping[int, str], pattern: str, spec: InputSpec
) -> ScoreColumns:
    """Return those of `columns`, which are names by index, that match `pattern`.

    Without a policy, every matching column that could hold scores defines a label.
    """
    prefix, _, suffix = pattern.partition(LABEL_PLACEHOLDER)
    matched_labels = {
        index: name.removeprefix(prefix).removesuffix(suffix)
        for index, name in columns.items()
        if name.startswith(prefix) and name.endswith(suffix) and len(name) > len(prefix + suffix)
    }
    known_labels = {index: label for index, label in matched_labels.items() if spec.is_label(label)}
    unknown_labels = {
        index: label
        for index, label in matched_labels.items()
        if index not in known_labels
        and columns[index] not in spec.auxiliary_columns
        and _can_hold_scores(table, index, columns[index], is_bare=pattern == LABEL_PLACEHOLDER)
    }
    if spec.vocabulary is None:
        return ScoreColumns(
            "per_label", pattern, tuple(unknown_labels), tuple(unknown_labels.values())
        )
    return ScoreColumns(
        "per_label",
        pattern,
        tuple(known_labels),
        tuple(known_labels.values()),
        unknown_label_columns=tuple(columns[index] for index in unknown_labels),
    )


def _can_hold_scores(table: Table, column_index: int, name: str, *, is_bare: bool) -> bool:
    """Return whether a column that matches a pattern, but no known label, could hold scores."""
    has_role_name = any(is_conventional_name(name, role) for role in CONVENTIONAL_NAMES)
    if has_role_name or is_pandas_index_name(name):
        return False
    if is_bare:
        # Every name matches the bare pattern, so require fractions, or a name that is also a cell.
        return _has_fractional_values(table, column_index) or any(
            name in map(normalize_text, row) for row in table.head
        )
    return not table.head or _is_numeric_cell(table.head[0][column_index])


def _drop_non_label_columns(
    table: Table, scores: ScoreColumns, truth_index: int, spec: InputSpec
) -> ScoreColumns:
    """Restrict `scores` to the true labels' columns, if only then they are probabilities.

    Without a policy, this keeps a column such as `prob_max` from defining a label.
    """
    if _are_probabilities(table, scores, spec):
        return scores
    frame = table.read_columns({col.TRUTH: truth_index}, hash_ids=False)
    truth_values = operations.collect_distinct_values(frame, col.TRUTH, MAX_LABELS)
    true_labels = set(map(canonicalize_cell, truth_values))
    labels = {
        index: label
        for index, label in zip(scores.indices, scores.labels, strict=True)
        if canonicalize_literal(label) in true_labels
    }
    restricted_scores = scores._replace(indices=tuple(labels), labels=tuple(labels.values()))
    if len(labels) > 1 and _are_probabilities(table, restricted_scores, spec):
        return restricted_scores
    return scores


def _choose_best_match(table: Table, matches: list[ScoreColumns]) -> ScoreColumns:
    """Return the one of `matches` with the most labels, preferring a name that contains `prob`."""
    max_label_count = max(len(scores.labels) for scores in matches)
    best_matches = [scores for scores in matches if len(scores.labels) == max_label_count]
    # If no labels are known, `logit_cat` also matches the bare pattern. Of the patterns that match
    # the same columns, keep the longest.
    best_matches.sort(key=lambda scores: len(scores.name))
    best_matches = list({scores.indices: scores for scores in best_matches}.values())
    probability_matches = [scores for scores in best_matches if "prob" in scores.name.lower()]
    best_matches = probability_matches or best_matches
    if len(best_matches) > 1:
        patterns = [scores.name for scores in best_matches]
        message = f"the columns {format_list(patterns)} could each be the scores"
        raise AmbiguousInputError(message, table.name, "choose with --scores or `input.scores`")
    return best_matches[0]


def _are_probabilities(table: Table, scores: ScoreColumns, spec: InputSpec) -> bool:
    """Return whether most of the first rows hold probabilities in the columns of `scores`.

    Unless the labels are independent, a row must sum to 1, with or without the columns of unknown
    labels. Missing and invalid cells are rejected later, with their row number.
    """
    is_conventional = _is_conventional_pattern(scores.name)
    is_independent = spec.task.score_semantics == "independent"
    if not is_conventional:
        if is_independent:
            return False
        if not any(_has_fractional_values(table, index) for index in scores.indices):
            return False

    def is_probability_row(row: Row, indices: Sequence[int]) -> bool:
        parsed_cells = [parse_number(row[index]) for index in indices]
        numbers = [float(number) for number in parsed_cells if number is not None]
        if not all(0 <= number <= 1 + _PROBABILITY_TOLERANCE for number in numbers):
            return False
        has_missing_cells = len(numbers) < len(parsed_cells)
        if is_independent or (is_conventional and has_missing_cells):
            return True
        return abs(sum(numbers) - 1) <= _PROBABILITY_TOLERANCE

    unknown_label_indices = [
        index
        for index, name in enumerate(table.header)
        if normalize_text(name) in scores.unknown_label_columns
    ]
    sample_rows = table.head[:_SAMPLE_ROW_COUNT]
    return any(
        sum(is_probability_row(row, indices) for row in sample_rows) > len(sample_rows) / 2
        for indices in (scores.indices, [*scores.indices, *unknown_label_indices])
    )


def _require_all_labels(table: Table, scores: ScoreColumns, spec: InputSpec) -> None:
    """Raise GateError if `scores` has no columns, or lacks a label that `spec` requires."""
    missing_labels = []
    if vocabulary := spec.vocabulary:
        present_labels = set(map(vocabulary.find_label, scores.labels))
        missing_labels = [label for label in vocabulary.labels if label not in present_labels]
    if scores.labels and (not missing_labels or spec.allows_missing_labels):
        return
    example_label = missing_labels[0] if missing_labels else "LABEL"
    example_name = scores.name.replace(LABEL_PLACEHOLDER, example_label)
    raise GateError(
        f"there is no score column for {format_list(missing_labels) or 'any label'}",
        table.name,
        f"add {quote_value(example_name)}, or correct --scores or `input.scores`",
    )


def _is_conventional_pattern(pattern: str) -> bool:
    """Return whether `pattern` is bare, or has a conventional prefix or suffix for scores."""
    if pattern == LABEL_PLACEHOLDER:
        return True
    prefix, _, suffix = pattern.partition(LABEL_PLACEHOLDER)
    # The label 0 is appended because the prefix `p` is conventional only before a digit.
    return bool(_SCORE_PREFIX_REGEX.match(f"{prefix}0") or _SCORE_SUFFIX_REGEX.fullmatch(suffix))


def _is_numeric_cell(cell: str) -> bool:
    """Return whether `cell` is a number, a missing value, or the logarithm of 0."""
    return parse_number(cell) is not None or cell.strip().lower() in ("", "nan", "-inf")


def _has_mostly_numbers(table: Table, column_index: int) -> bool:
    """Return whether most of the first cells at `column_index` in `table` are numbers."""
    cells = [row[column_index] for row in table.head[:_NUMERIC_SAMPLE_ROW_COUNT]]
    return sum(parse_number(cell) is not None for cell in cells) > len(cells) / 2


def _has_fractional_values(table: Table, column_index: int) -> bool:
    return any(map(has_fractional_part, {row[column_index] for row in table.head}))
