"""Diagnostics for values that are not labels, and inference of labels where there is no policy.

The `role` of a value is the column that it occurs in: "truth" or "prediction".
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from gate.dataframe import col
from gate.dataframe.conversion import parse_number
from gate.errors import Diagnostic, GateError
from gate.tasks.vocabulary import MAX_LABELS, Vocabulary, sort_like_sklearn
from gate.text import (
    canonicalize_literal,
    find_closest_match,
    format_list,
    normalize_text,
    quote_value,
)

MAX_UNKNOWN_VALUES = 50
"""More distinct unknown values than this indicate a wrong column rather than misspelled labels."""

_CONVENTIONAL_POSITIVE_LABELS = ("positive", "1", "true")

_LIST_PUNCTUATION_PATTERN = r"[\s,;|\[\](){}'\"]+"
"""The characters that surround and separate the elements of a list in a cell."""

_POSSIBLE_LIST_PATTERN = r"[|;,]|^\[.*[ '].*\]$"
"""Text that may list several labels. A space alone is not enough: a label may well consist of two
other labels and a space, but hardly of two others and a `|`."""

_ABSTAIN_ADVICE = (
    "To count such answers as misses, list them under `abstain`, or set"
    " `unknown_predictions: abstain`"
)


def describe_unknown_label(
    text: str, role: str, vocabulary: Vocabulary, location: str, advice: str = ""
) -> Diagnostic:
    """Return a diagnostic that explains why a value is not a valid label.

    Args:
        text: The value.
        role: The column that it occurs in.
        vocabulary: The valid values.
        location: Where it occurs.
        advice: Replaces the default advice for a value that has no more specific diagnosis.
    """
    text = normalize_text(text)
    is_prediction = role == col.PREDICTION
    if not text:
        abstain_hint = 'if it means "no answer", add `abstain: [""]` to the policy'
        hint = abstain_hint if is_prediction else "fill in its label"
        return Diagnostic(f"empty {role}", location, hint)
    if vocabulary.find_label(text) in vocabulary.abstain:
        message = f"the abstention {quote_value(text)} is given as a truth"
        return Diagnostic(message, location, "only a prediction can abstain")
    if (diagnostic := _describe_structured_value(text, role, vocabulary)) is not None:
        return diagnostic._replace(location=location)

    closest_label = None if text.isdigit() else find_closest_match(text, vocabulary.labels)
    if closest_label:
        suggestion = f"did you mean {quote_value(closest_label)}?"
    else:
        suggestion = f"the labels are {format_list(vocabulary.labels)}."
    if not advice:
        ignore_advice = "To leave such rows out, list it under `ignore`"
        advice = "Fix it where it is written, or declare it under `aliases` or `labels`. "
        advice += _ABSTAIN_ADVICE if is_prediction else ignore_advice
    message = f"unknown label {quote_value(text)} as {role}"
    return Diagnostic(message, location, f"{suggestion} {advice}")


def describe_wrong_column(
    values: Collection[str], role: str, vocabulary: Vocabulary, location: str
) -> Diagnostic:
    """Return a diagnostic at `location` for a column with too many unknown values.

    `values` are more than `MAX_UNKNOWN_VALUES` values of the column `role` that `vocabulary` lacks.
    """
    # The example is the first value in sort order, preferring one that is not blank.
    example = min(values, key=lambda text: (not text.strip(), text))
    diagnostic = _describe_structured_value(normalize_text(example), role, vocabulary)
    if diagnostic is not None:
        return diagnostic._replace(location=location)
    message = (
        f"the {role} column holds more than {MAX_UNKNOWN_VALUES} different values that are not"
        f" labels, such as {quote_value(example)}"
    )
    hint = f"is it free text, or another vocabulary? Choose the column with --{role}-column"
    if role == col.PREDICTION:
        hint += f". {_ABSTAIN_ADVICE}"
    return Diagnostic(message, location, hint)


def _describe_structured_value(text: str, role: str, vocabulary: Vocabulary) -> Diagnostic | None:
    """Return a diagnostic if `text` looks like scores, a record or a list, and otherwise None.

    The diagnostic has no location.
    """
    elements = [element for element in re.split(_LIST_PUNCTUATION_PATTERN, text) if element]
    numbers = [parse_number(element) for element in elements]
    has_fraction = any(number is not None and number != int(number) for number in numbers)
    if has_fraction and None not in numbers:
        return Diagnostic(
            f"{quote_value(text)} is a score, where a {role} label is due",
            hint="name it with --score-column, or with --scores if there is one for each label",
        )

    if text.startswith('{"') and (string_field := re.search(r'"([^"]+)": ?"', text)):
        return Diagnostic(
            f"{quote_value(text)} is a record, where a {role} label is due",
            hint=f"name its field with a dot, as in --{role}-column COLUMN.{string_field[1]}",
        )

    is_bracketed = text.startswith("[") and text.endswith("]")
    is_list = is_bracketed and ("," in text or "'" in text or '"' in text)
    if is_list and len(elements) == 1 and role == col.PREDICTION:
        return Diagnostic(
            f"{quote_value(text)} is a list, where a label is due",
            hint="if each list holds one answer, name it as in --prediction-column COLUMN.0;"
            " if not, give --task multi_label",
        )
    if is_list or (len(elements) > 1 and all(map(vocabulary.find_label, elements))):
        return Diagnostic(
            f"{quote_value(text)} is a list of several labels in one cell",
            hint="for several labels on each example, give --task multi_label or set `task`, and"
            " name what joins them with --separator",
        )
    return None


def resolve_positive_label(
    vocabulary: Vocabulary, declared_label: str | None, location: str
) -> str:
    """Return the positive label of a binary `vocabulary`, to which TP and a single score refer.

    It is `declared_label` if the user gave one, and otherwise the conventional positive label.

    Raises:
        GateError: At `location`, if there are not exactly two labels, or neither is identified.
    """
    labels = list(vocabulary.labels)
    if len(labels) != 2:
        message = f"this form describes two classes, but the labels are {format_list(labels)}"
        raise GateError(message, location, "give the predictions, or a score for each label")
    if declared_label:
        label = vocabulary.find_label(declared_label)
    else:
        label = find_conventional_positive_label(vocabulary)
    if label is None or label not in labels:
        raise GateError(
            f"cannot tell which of {format_list(labels)} is the positive class",
            location,
            "name it with `positive` in the policy, or with --positive",
        )
    return label


def find_conventional_positive_label(vocabulary: Vocabulary) -> str | None:
    """Return the first label of `vocabulary` that reads as "positive", "1" or "true", or None."""
    for label in vocabulary.labels:
        if canonicalize_literal(label).lower() in _CONVENTIONAL_POSITIVE_LABELS:
            return label
    return None


def infer_vocabulary(
    truths: set[str], predictions: set[str], declared: Vocabulary, location: str
) -> Vocabulary:
    """Return the vocabulary `declared`, extended by the labels that occur in the data.

    Each of `truths` becomes a label unless it looks like a list of labels. So does each of
    `predictions` that looks like a label, unless unknown predictions count as abstentions. A value
    that is left out here is rejected later, with its row number, when the labels are validated.

    Raises:
        GateError: At `location`, if there are too many labels or too many unknown predictions.
    """

    def add_labels(labels: Iterable[str]) -> Vocabulary:
        all_labels = dict.fromkeys([*declared.labels, *sort_like_sklearn(labels)])
        return declared.replace_labels(all_labels)

    _reject_too_many_labels(len(truths), location)
    labels = {
        text for text in _canonicalize_spellings(truths) if text and not declared.is_declared(text)
    }
    provisional_vocabulary = add_labels(labels)
    labels -= {
        text
        for text in labels
        if re.search(_POSSIBLE_LIST_PATTERN, text)
        and _describe_structured_value(text, col.TRUTH, provisional_vocabulary)
    }
    truth_vocabulary = add_labels(labels)
    if declared.allows_unknown_predictions:
        return truth_vocabulary

    _reject_too_many_labels(len(predictions), location)
    predicted_values = _canonicalize_spellings(predictions)
    unknown_values = {
        text for text in predicted_values if text and not truth_vocabulary.is_known(text)
    }
    if len(unknown_values) > max(MAX_UNKNOWN_VALUES, len(labels)):
        raise GateError(
            *describe_wrong_column(unknown_values, col.PREDICTION, truth_vocabulary, location)
        )
    prediction_only_labels = {
        text
        for text in unknown_values
        if _describe_structured_value(text, col.PREDICTION, truth_vocabulary) is None
    }
    if labels and prediction_only_labels == predicted_values:
        # No prediction matches any truth, so the predictions probably use other names.
        return truth_vocabulary
    return add_labels(labels | prediction_only_labels)


def _reject_too_many_labels(label_count: int, location: str) -> None:
    if label_count > MAX_LABELS:
        raise GateError(
            f"there are more than the limit of {MAX_LABELS:,} labels",
            location,
            "is a column free text, or an id? Name the right ones with the --*-column flags",
        )


def _canonicalize_spellings(texts: Iterable[str]) -> set[str]:
    """Return `texts` in canonical spelling, such as `1` for `1.0`, unless two would then merge."""
    canonical_spellings = {text: canonicalize_literal(text) for text in map(normalize_text, texts)}
    spelling_counts = Counter(canonical_spellings.values())
    return {
        canonical if spelling_counts[canonical] == 1 else text
        for text, canonical in canonical_spellings.items()
    }
