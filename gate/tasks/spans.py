"""The task in which each example is a text with labelled spans, as in named-entity recognition.

An item is the string "<start> <end> <label>". A predicted span is correct only if all three match.
"""

import json
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, permutations
from typing import TypedDict, override

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.errors import GateError
from gate.metrics.markers import SENTENCE
from gate.tasks.base import LabelColumn, NormalizedColumn, ParsedColumn, SpanError
from gate.tasks.set_cells import EMPTY_SET, split_items
from gate.tasks.sets import SetTask
from gate.tasks.vocabulary import Vocabulary
from gate.text import format_count
lazy from gate.tasks.span_cells import parse_spans


class Spans(SetTask):
    """Span labelling, in which an item is a labelled range of tokens or characters."""

    name = "spans"
    unsupported_inputs = frozenset({"matrix", "sets", "negatives", "scores", "grades"})
    score_semantics = None
    has_tags = True
    repeats_labels = True
    error_kinds = "missed", "wrong type", "wrong boundary", "spurious"
    exact_match_label = SENTENCE
    item_prefix_pattern = r"^[0-9]+ [0-9]+ "

    @override
    def get_item_label(self, item: str) -> str:
        return item.split(" ", 2)[-1]

    @override
    def parse_column(
        self, column: LabelColumn, separator: str | None, vocabulary: Vocabulary | None
    ) -> ParsedColumn:
        return parse_spans(column)

    @override
    def finalize_predictions(
        self, source_name: str, frame: Frame, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        """Require that the offsets of the truth and of the prediction are comparable."""
        if col.TRUTH in frame.collect_schema():
            _require_equal_tag_counts(source_name, frame)
            _require_spans_within_tags(source_name, frame)
        return NormalizedColumn(frame)

    @override
    def serialize_label(self, cell: str, vocabulary: Vocabulary) -> str:
        """Return the spans of `cell` as a JSON list of records, sorted by their starts."""
        records = sorted(map(_to_record, split_items(cell)), key=lambda record: record["start"])
        for record in records:
            record["label"] = vocabulary.format_label(record["label"])
        return json.dumps(records, ensure_ascii=False)

    @override
    def impute_worst_predictions(self, frame: Frame, labels: Collection[str]) -> Frame:
        """Predict no spans.

        False positives have no upper bound, so removing rows also needs the user's approval.
        """
        return frame.with_columns(prediction=nw.lit(EMPTY_SET))

    @override
    def classify_errors(self, truth: str, prediction: str) -> Mapping[str, SpanError]:
        """Classify the false negatives, and the false positives that overlap none of them.

        A false negative has the "wrong type" if a false positive has the same offsets, has a "wrong
        boundary" if one overlaps it, and is otherwise "missed". A false positive that overlaps no
        false negative is "spurious".
        """
        true_items = set(split_items(truth))
        predicted_items = set(split_items(prediction))
        false_negatives = list(map(_to_unclassified_error, true_items - predicted_items))
        false_positives = list(map(_to_unclassified_error, predicted_items - true_items))
        false_negative_index = _SpanIndex(false_negatives)
        false_positive_index = _SpanIndex(false_positives)
        false_positives_by_offsets = {
            (span.start, span.end): span for span in sorted(false_positives)
        }

        errors = {
            span.item: span._replace(kind="spurious")
            for span in false_positives
            if false_negative_index.find_overlap(span) is None
        }
        for span in false_negatives:
            if match := false_positives_by_offsets.get((span.start, span.end)):
                errors[span.item] = span._replace(kind="wrong type", predicted_span=match)
            elif match := false_positive_index.find_overlap(span):
                errors[span.item] = span._replace(kind="wrong boundary", predicted_span=match)
            else:
                errors[span.item] = span._replace(kind="missed")
        return errors

    @override
    def build_flip_columns(self, errors: list[str], items: list[str]) -> dict[str, Sequence[str]]:
        records = list(map(_to_record, items))
        offsets = {
            "start": [str(record["start"]) for record in records],
            "end": [str(record["end"]) for record in records],
        }
        return super().build_flip_columns(errors, items) | offsets


class _SpanRecord(TypedDict):
    """A span as a stored baseline and a report write it in JSON."""

    start: int
    end: int
    label: str


def _to_record(item: str) -> _SpanRecord:
    start, end, label = item.split(" ", 2)
    return {"start": int(start), "end": int(end), "label": label}


def _to_unclassified_error(item: str) -> SpanError:
    start, end, label = item.split(" ", 2)
    return SpanError(kind="", label=label, start=int(start), end=int(end), item=item)


def _select_later_end(first: SpanError, second: SpanError) -> SpanError:
    return second if second.end > first.end else first


class _SpanIndex:
    """A collection of spans in which an overlapping one is found by binary search."""

    def __init__(self, spans: Iterable[SpanError]) -> None:
        sorted_spans = sorted(spans, key=lambda span: (span.start, span.end, span.label))
        self._starts = [span.start for span in sorted_spans]
        # Element i is the span that ends last among the first i + 1.
        self._last_ending_spans = list(accumulate(sorted_spans, _select_later_end))

    def find_overlap(self, span: SpanError) -> SpanError | None:
        """Return the span that ends last among those that overlap `span`, or None if none does."""
        earlier_start_count = bisect_left(self._starts, span.end)
        if earlier_start_count == 0:
            return None
        last_ending_span = self._last_ending_spans[earlier_start_count - 1]
        return last_ending_span if last_ending_span.end > span.start else None


def _require_equal_tag_counts(source_name: str, frame: Frame) -> None:
    """Raise GateError if a row has more or fewer predicted tags than true tags.

    Tags are matched by their index in the sentence, so the spans would be misaligned.
    """
    is_mismatched = nw.col("truth_tags") != nw.col("prediction_tags")
    mismatched_rows = operations.collect_first_rows(
        frame.filter(is_mismatched), col.ROW, "truth_tags", "prediction_tags", max_count=1
    )
    if mismatched_rows:
        _, true_count, predicted_count = mismatched_rows[0]
        raise GateError(
            f"the sentences do not line up: {format_count(predicted_count, 'predicted tag')}"
            f" for {true_count:,} true ones",
            operations.format_row_location(source_name, frame, is_mismatched),
            "give one tag for each token of the gold labels, and break sentences where they do",
        )


def _require_spans_within_tags(source_name: str, frame: Frame) -> None:
    """Raise GateError if a record in one column ends after the last tag in the other.

    That suggests that the records count characters, whereas tags count tokens.
    """
    for record_role, tag_role in permutations((col.TRUTH, col.PREDICTION)):
        is_out_of_range = nw.col(f"{record_role}_end") > nw.col(f"{tag_role}_tags")
        if operations.count_rows(frame.filter(is_out_of_range)):
            raise GateError(
                f"a span of the {record_role} ends after the last tag of the {tag_role}",
                operations.format_row_location(source_name, frame, is_out_of_range),
                "tags count tokens; if the spans count characters, give both sides as spans",
            )
